package cpu_test

import (
	"fmt"
	"iter"
	"math"
	"slices"
	"testing"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/compile"
	"github.com/skiff/skiff/internal/exec"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/internal/testing/parity"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
)

var storedTypes = []tensor.DType{
	tensor.Float32, tensor.Float16, tensor.BFloat16, tensor.Int8, tensor.Uint8, tensor.Int4, tensor.Uint4, tensor.Int2,
}

var padded = ops.Window{Pads: []int{1, 1, 1, 1}}

// A sample is a product, and the dimensions of its two sides.
type sample struct {
	ops.EncodedProduct
	x, w []int
}

func shaped(core graph.Op, x, w []int) sample { return sample{ops.EncodedProduct{Core: core}, x, w} }

var shapes = []sample{
	shaped(ops.MatMul{}, []int{1, 192}, []int{192, 131}),
	shaped(ops.MatMul{}, []int{50, 192}, []int{192, 96}),
	shaped(ops.MatMul{TransposeB: true}, []int{2, 192}, []int{96, 192}),
	shaped(ops.MatMul{TransposeB: true}, []int{7, 192}, []int{131, 192}),
	shaped(ops.MatMul{}, []int{20, 32}, []int{32, 40}),
	shaped(ops.Conv{Groups: 1}, []int{2, 3, 3, 192}, []int{96, 192, 1, 1}),
	shaped(ops.Conv{Groups: 1, Window: padded}, []int{1, 4, 5, 64}, []int{35, 64, 3, 3}),
	shaped(ops.Conv{Groups: 32, Window: padded}, []int{1, 4, 5, 32}, []int{32, 1, 3, 3}),
}

// samples yields each shape, in each way that it can be stored and used.
func samples() iter.Seq[sample] {
	return func(yield func(sample) bool) {
		for _, s := range shapes {
			for _, stored := range storedTypes {
				s.Weights.DType = stored
				ofDecoder, quantized := s, s
				ofDecoder.FewRows = true
				ofDecoder.SharesWeights = true
				quantized.Input = &ops.QuantizedInput{DType: tensor.Uint8, Zero: 128}
				_, multiplies := s.Core.(ops.MatMul)
				if (multiplies || stored.IsFloat()) && (!yield(s) || !yield(ofDecoder)) {
					return
				}
				if ops.IsByte(stored) && !yield(quantized) {
					return
				}
			}
		}
	}
}

// encode returns random weights, and gives the sample their scales.
func (s *sample) encode(c *parity.Case) *graph.Value {
	stored := s.Weights.DType
	values := graph.Values[float64](c.Weights(s.w...).Data)
	if stored.IsFloat() {
		return ops.Filled(stored, values, s.w...)
	}
	low, high := ops.Limits(stored)
	for i := range values {
		values[i] = low + float64(c.IntN(int(high-low)+1))
	}
	axis := ops.OutputAxis(s.Core)
	outputs := s.w[axis]
	s.Weights.Block = generic.Pick(s.Input == nil, 32, len(values)/outputs)
	blocks := slices.Insert([]int{len(values) / outputs / s.Weights.Block}, axis, outputs)
	s.Weights.Scales = c.Weights(blocks...)
	s.Weights.Zeros = c.Weights(blocks...)
	if s.Input != nil {
		s.Weights.Zeros = ops.Filled(tensor.Float32, slices.Repeat([]int64{3}, outputs), blocks...)
		s.Input.Offsets = slices.Repeat([]int64{-1000}, outputs)
	}
	return ops.Filled(stored, values, s.w...)
}

// build returns a case that has the product in a kernel's arithmetic, or nil if the kernel does not take it.
func (s sample) build(kernel backend.ProductKernel) *parity.Case {
	c := parity.NewCase(1)
	s.Arithmetic = kernel.Arithmetic
	w := s.encode(c)
	if kernel.Sums.IsInteger() != (s.Input != nil) || !kernel.Takes(s.EncodedProduct, s.w) {
		return nil
	}
	x := c.Input(generic.Map(s.x, func(n int) any { return n })...)
	if s.Input != nil {
		x = c.Op(ops.Quantize{}, x, ops.Scalar(tensor.Float32, 1.0/128), ops.Scalar(tensor.Uint8, 128))
	}
	operands := ops.Operands[*graph.Value]{X: x, W: w, Bias: c.Weights(s.w[ops.OutputAxis(s.Core)])}
	c.Output(c.Fuse(ops.Fused{Core: s.EncodedProduct, Activation: ops.Relu}, operands))
	return c
}

// tolerance is a share of the largest result.
func (s sample) tolerance(a ops.Arithmetic) float64 {
	stored := s.Weights.DType
	switch {
	case a.Split:
		return 2e-5
	case s.Input != nil, a.Input == tensor.Float32 && (a.Weights == stored || stored.IsInteger()):
		return 1e-5
	}
	return 2e-2 // rounding either side to 8 bits, or to 8 of mantissa, costs about a hundredth
}

func eachKernel(t *testing.T, test func(*testing.T, backend.ProductKernel)) {
	for _, kernel := range cpu.Backend().Products {
		t.Run(fmt.Sprint(kernel.Arithmetic), func(t *testing.T) { test(t, kernel) })
	}
}

func TestEveryKernelMatchesTheDefinition(t *testing.T) {
	eachKernel(t, func(t *testing.T, kernel backend.ProductKernel) {
		taken := 0
		for s := range samples() {
			c := s.build(kernel)
			if c == nil {
				continue
			}
			taken++
			what := fmt.Sprint(s.x, " by ", s.Weights.DType, s.w)
			in, _ := c.Data(0)
			got, name := compute(t, c.Graph(), device.CPU, in)
			want, _ := compute(t, c.Graph(), device.Reference, in)
			if name == "decomposed" {
				t.Fatalf("it says that it takes %s, but gives no kernel", what)
			}
			testenv.Near(t, what, got, want, s.tolerance(kernel.Arithmetic))
		}
		if taken == 0 {
			t.Error("it takes none of the samples")
		}
	})
}

func TestTheCompilerReachesEveryKernel(t *testing.T) {
	eachKernel(t, func(t *testing.T, kernel backend.ProductKernel) {
		for s := range samples() {
			c := s.build(kernel)
			for _, precision := range []device.Precision{device.High, device.Normal, device.Low} {
				if c != nil && chosen(t, c.Graph(), precision, s.FewRows) == kernel.Arithmetic {
					return
				}
			}
		}
		t.Error("no precision gives it any of the samples")
	})
}

func chosen(t *testing.T, g *graph.Graph, precision device.Precision, fewRows bool) ops.Arithmetic {
	config := parity.Config(t, device.CPU, 1)
	config.Precision = precision
	compiler := compile.New(config)
	compiler.FewRows = fewRows
	fused, _ := ops.AsFused(compiler.Optimize(g).Results()[0].Node.Op)
	product, _ := fused.Core.(ops.EncodedProduct)
	return product.Arithmetic
}

func compute(t *testing.T, g *graph.Graph, place device.Place, in []graph.Array) (y *tensor.Tensor, kernel string) {
	plan, err := exec.NewPlan(g, parity.Config(t, place, 2))
	if err != nil {
		t.Fatal(err)
	}
	f := plan.Acquire()
	copy(f.In, in)
	if err := f.Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	steps := plan.Steps()
	return f.Out[0].Tensor(), steps[len(steps)-1].Kernel
}

// Where the processor splits floats, the rest of an infinity must not become NaN, nor the largest floats infinite.
func TestProductsKeepInfinitiesAndNaN(t *testing.T) {
	const rows, depth, outputs = 40, 128, 160
	inf := float32(math.Inf(1))
	for _, special := range []float32{inf, -inf, float32(math.NaN()), math.MaxFloat32} {
		for _, stored := range []tensor.DType{tensor.Float32, tensor.BFloat16, tensor.Invalid} {
			for side := range 2 {
				c := parity.NewCase(1)
				x, w := c.Weights(rows, depth).Data, c.Weights(depth, outputs).Data
				[]*graph.Array{x, w}[side].Floats()[5] = special
				in := []graph.Array{*x}
				left := c.Input(rows, depth)
				var right *graph.Value
				if stored == tensor.Invalid { // not a constant
					in = append(in, *w)
					right = c.Input(depth, outputs)
				} else {
					right = c.Cast(ops.Filled(stored, graph.Values[float64](w), depth, outputs), tensor.Float32)
				}
				c.Output(c.Op(ops.MatMul{}, left, right))
				got, _ := compute(t, compile.Optimize(c.Graph(), parity.Config(t, device.CPU, 1)), device.CPU, in)
				want, _ := compute(t, c.Graph(), device.Reference, in)
				testenv.Near(t, fmt.Sprint(special, " on side ", side, " by ", stored), got, want, 1e-4)
			}
		}
	}
}
