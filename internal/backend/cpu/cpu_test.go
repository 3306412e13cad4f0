package cpu_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/testing/parity"
)

// reached are the kernels that each family's cases must run, to count as their test.
var reached = map[string][]string{
	"MatMul": {"gemm", "packed gemm"}, "Conv": {"convolution"}, "Depthwise": {"depthwise"},
	"Winograd": {"winograd F(2,3)", "winograd F(4,3)"}, "Pointwise": {"convolution"},
	"ConvTranspose": {"transposed convolution"}, "Pool": {"pool"}, "Chain": {"element-wise"}, "Softmax": {"softmax"},
	"Norm": {"norm"}, "Reduce": {"reduce"}, "Attention": {"tiled attention"}, "Recurrent": {"recurrent"},
	"Resize": {"resize"}, "Copy": {"copy"}, "Integer": {"int8 gemm"}, "Conversion": {"element-wise"},
	"FilterGradient": {"filter gradient"}, "Unpool": {"pool gradient"}, "NormGradient": {"norm gradient"},
	"AttentionGradient": {"tiled attention gradient"},
	"PackedAttention":   {"sequence attention"}, "PagedAttention": {"sequence attention"}, "Rotary": {"rotary"},
	"ByteLayer": {"int8 gemm", "int8 depthwise", "int8 pool"}, "LowMatMul": {lowKernel()}, "LowConv": {lowKernel()},
	"Blocks": {"Q4_0 gemm", "Q6_K gemm", "tied embedding"}, "LowNibbles": {"Q4_0 gemm", "Q4_1 gemm"},
	"TypedChain": {"element-wise"}, "TypedFunction": {"element-wise"}, "TypedReduce": {"reduce"},
	"TypedMatMul": {"float64 gemm", "int32 gemm", "int64 gemm"}, "ArgMax": {"arg-max"}, "CumSum": {"cumulative sum"},
	"Sort": {"sort"}, "TopK": {"top-k"}, "Gather": {"gather"}, "Scatter": {"scatter"}, "OneHot": {"one-hot"},
	"NonZero": {"non-zero"}, "Fourier": {"FFT"}, "Suppress": {"suppression"},
	"SequenceConv": {"sequence convolution"}, "DeltaRule": {"delta rule"},
	"HalfPages":  {"sequence attention", "write pages"},
	"Expanded":   {"expansion and depthwise"},
	"WeightOnly": {"uint4 gemm", "int4 gemm", "int8 gemm", "int2 gemm", "float16 gemm", "bfloat16 gemm"},
}

func lowKernel() string {
	return generic.Pick(simd.Available().Has(simd.AMX), "bfloat16×bfloat16 gemm", "int8 block gemm")
}

// The purego build tag turns this on the portable kernels.
func TestKernels(t *testing.T) { sweep(t, parity.Kernels, 60) }

func TestTypedKernels(t *testing.T) { sweep(t, parity.TypedKernels, 60) }

func TestCarriedKernels(t *testing.T) { sweep(t, parity.CarriedKernels, 30) }

func TestRoundedKernels(t *testing.T) { sweep(t, parity.RoundedKernels, 30) }

func sweep(t *testing.T, families map[string]func(*parity.Case), cases int) {
	for _, family := range slices.Sorted(maps.Keys(families)) {
		t.Run(family, func(t *testing.T) {
			ran := parity.Sweep(t, device.CPU, cases, families[family])
			for _, want := range reached[family] {
				if !slices.ContainsFunc(ran, func(name string) bool { return strings.HasPrefix(name, want) }) {
					t.Errorf("no case ran %q, only %q", want, ran)
				}
			}
		})
	}
}
