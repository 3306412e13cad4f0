package gemm_test

import (
	"fmt"
	"testing"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/gemm"
	"github.com/skiff/skiff/internal/base/generic"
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

// Every kernel in the list is held to the definition, on all the products here that it takes.
func TestEveryKernelMatchesTheDefinition(t *testing.T) {
	for _, kernel := range gemm.All().Usable().Describe() {
		t.Run(fmt.Sprint(kernel.Input, " by ", kernel.Weights), func(t *testing.T) {
			taken := 0
			for _, stored := range storedTypes {
				for seed := range uint64(8) {
					if checkProduct(t, kernel, stored, seed) {
						taken++
					}
				}
			}
			if taken == 0 {
				t.Error("it takes none of the products")
			}
		})
	}
}

// checkProduct reports whether the kernel took the product.
func checkProduct(t *testing.T, kernel backend.ProductKernel, stored tensor.DType, seed uint64) bool {
	const depth, block = 192, 32
	c := parity.NewCase(seed)
	rows, outputs := []int{1, 2, 7, 50}[seed%4], []int{96, 131}[c.IntN(2)]
	core := ops.MatMul{TransposeB: seed >= 4}
	shape := func(along int) []int {
		return generic.Pick(core.TransposeB, []int{outputs, along}, []int{along, outputs})
	}

	p := ops.EncodedProduct{Core: core, Arithmetic: kernel.Arithmetic, FewRows: true, SharesWeights: true}
	p.Weights.DType = stored
	values := graph.Values[float64](c.Weights(shape(depth)...).Data)
	if stored.IsInteger() {
		low, high := ops.Limits(stored)
		for i := range values {
			values[i] = low + float64(c.IntN(int(high-low)+1))
		}
		p.Weights.Block = block
		p.Weights.Scales = c.Weights(shape(depth / block)...)
		p.Weights.Zeros = c.Weights(shape(depth / block)...)
	}
	if !kernel.Takes(p, shape(depth)) {
		return false
	}
	x, w := c.Input(rows, depth), ops.Filled(stored, values, shape(depth)...)
	operands := ops.Operands[*graph.Value]{X: x, W: w, Bias: c.Weights(outputs)}
	c.Output(c.Fuse(ops.Fused{Core: p, Activation: ops.Relu}, operands))

	in, _ := c.Data(0)
	got, name := compute(t, c.Graph(), device.CPU, in)
	want, _ := compute(t, c.Graph(), device.Reference, in)
	if name == "decomposed" {
		t.Fatalf("it says that it takes %v, but gives no kernel", w.Type)
	}
	// Rounding either side to 8 bits, or to 8 of mantissa, costs about a hundredth.
	exact := kernel.Input == tensor.Float32 && (kernel.Weights == stored || stored.IsInteger())
	testenv.Near(t, fmt.Sprint(x.Type, " by ", w.Type), got, want, generic.Pick(exact, 1e-5, 2e-2))
	return true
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
	return f.Out[0].Tensor(), plan.Steps()[0].Kernel
}
