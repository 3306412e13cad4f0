package compile_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/gemm"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/compile"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/internal/testing/parity"
	"github.com/skiff/skiff/tensor"
)

// productExample is an example, with the types of the input and the weights that its product gets, or "" for floats.
type productExample struct {
	name       string
	build      func(n net) value
	steps      string
	arithmetic string
}

// withProducts returns a back end that offers the product kernels of a processor with some features.
func withProducts(b *backend.Backend, features simd.Features) *backend.Backend {
	other := *b
	other.Products = gemm.All().For(features).Describe()
	return &other
}

func checkProducts(t *testing.T, precision device.Precision, fewRows bool, examples []productExample) {
	checkProductsOn(t, simd.AVX2, precision, fewRows, examples)
}

func checkProductsOn(
	t *testing.T, features simd.Features, precision device.Precision, fewRows bool, examples []productExample,
) {
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			n := net{parity.NewCase(1)}
			n.Output(e.build(n))
			config := parity.Config(t, device.CPU, 1)
			config.Precision = precision
			config.Backend = withProducts(config.Backend, features)
			compiler := compile.New(config)
			compiler.FewRows = fewRows
			var steps []string
			arithmetic := ""
			for _, node := range compiler.Optimize(n.Graph()).Nodes {
				steps = append(steps, graph.OpName(node.Op))
				fused, _ := ops.AsFused(node.Op)
				if p, ok := fused.Core.(ops.EncodedProduct); ok {
					a := p.Arithmetic
					arithmetic = fmt.Sprint(generic.Pick(a.Split, "split ", ""), a.Input, "×", a.Weights)
				}
			}
			if got := strings.Join(steps, " "); got != e.steps || arithmetic != e.arithmetic {
				t.Errorf("the steps are %q in %q, want %q in %q", got, arithmetic, e.steps, e.arithmetic)
			}
			n.Check(t, device.CPU)
		})
	}
}

// linear multiplies by square weights that are stored in some type.
func linear(stored tensor.DType, width int) func(net) value {
	return func(n net) value {
		w := ops.Filled(stored, graph.Values[float64](n.Weights(width, width).Data), width, width)
		return n.matMul(n.Input(20, width), n.Cast(w, tensor.Float32))
	}
}

func tied(n net) value {
	table := n.Weights(128, 128)
	ids := n.Cast(n.Apply(ops.Abs, n.Input(3)), tensor.Int64)
	rows := n.Add(n.Op(ops.Gather{IDs: true}, table, ids), n.Input(3, 128))
	return n.Op(ops.MatMul{TransposeB: true}, rows, table)
}

func scaledLogits(n net) value { return n.Scale(tied(n), 0.25) }

func gated(n net) value {
	x := n.Mul(n.Input(1, 2, 2, 128), n.Input(1, 1, 1, 128))
	return n.Op(ops.Conv{Groups: 1}, x, n.Weights(128, 128, 1, 1))
}

func TestNormalPrecisionRoundsNothing(t *testing.T) {
	checkProducts(t, device.Normal, false, []productExample{
		{"float32", linear(tensor.Float32, 128), "MatMul", ""},
		{"float16", linear(tensor.Float16, 128), "MatMul", "float32×float16"},
		{"bfloat16", linear(tensor.BFloat16, 128), "MatMul", "float32×bfloat16"},
		{"few halves", linear(tensor.Float16, 32), "MatMul", ""},
		{"a tied table", tied, "Abs Cast Gather Add MatMul", ""},
	})
}

func convolution(channels, size, stride int) func(net) value {
	return func(n net) value {
		op := ops.Conv{Groups: 1, Window: ops.Window{Strides: []int{stride, stride}}}
		return n.Op(op, n.Input(1, 6, 6, channels), n.Weights(channels, channels, size, size))
	}
}

func TestLowPrecision(t *testing.T) {
	const blocks, pairs = "int8×int8", "bfloat16×bfloat16"
	checkProductsOn(t, simd.AVX2, device.Low, false, []productExample{
		{"float32", linear(tensor.Float32, 128), "MatMul", blocks},
		{"few floats", linear(tensor.Float32, 32), "MatMul", ""},
		{"bfloat16", linear(tensor.BFloat16, 128), "MatMul", blocks},
		{"a gate", gated, "Gate+Conv", blocks},
		{"a convolution that Winograd does faster", convolution(64, 3, 1), "Conv", ""},
	})
	checkProductsOn(t, simd.AVX512|simd.AVX512VNNI|simd.AVX512BF16, device.Low, false, []productExample{
		{"a wide convolution", convolution(64, 3, 1), "Conv", blocks},
		{"many floats", linear(tensor.Float32, 128), "MatMul", blocks},
		{"few floats in pairs", linear(tensor.Float32, 32), "MatMul", pairs},
		{"a convolution that Winograd takes", convolution(32, 3, 1), "Conv", ""},
		{"a strided convolution", convolution(32, 3, 2), "Conv", pairs},
	})
	checkProductsOn(t, simd.AMX, device.Low, false, []productExample{
		{"floats on tiles", linear(tensor.Float32, 128), "MatMul", pairs},
		{"a convolution on tiles", convolution(32, 3, 1), "Conv", pairs},
	})
	checkProductsOn(t, simd.AMX, device.Low, true, []productExample{
		{"a decoder beside tiles", linear(tensor.Float32, 128), "MatMul", blocks},
	})
}

func TestTilesSplitFloats(t *testing.T) {
	const split = "split bfloat16×bfloat16"
	checkProductsOn(t, simd.AMX, device.Normal, false, []productExample{
		{"float32", linear(tensor.Float32, 128), "MatMul", split},
		{"bfloat16", linear(tensor.BFloat16, 128), "MatMul", split},
		{"float16", linear(tensor.Float16, 128), "MatMul", "float32×float16"},
		{"a convolution", convolution(128, 1, 1), "Conv", ""},
	})
	checkProductsOn(t, simd.AMX, device.High, false, []productExample{
		{"high precision", linear(tensor.Float32, 128), "MatMul", ""},
	})
}

func TestArithmeticOfDecoders(t *testing.T) {
	checkProducts(t, device.Normal, true, []productExample{
		{"few halves", linear(tensor.Float16, 32), "MatMul", "float32×float16"},
		{"a tied table", tied, "Abs Cast TiedRows Add MatMul", "float32×float32"},
		{"a tied table with scaled logits", scaledLogits, "Abs Cast TiedRows Add MatMul Mul", "float32×float32"},
	})
	checkProducts(t, device.Low, true, []productExample{
		{"a tied table at low precision", tied, "Abs Cast TiedRows Add MatMul", "int8×int8"},
		{"float32 at low precision", linear(tensor.Float32, 128), "MatMul", "int8×int8"},
	})
}
