package cpu_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff/device"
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
	"WeightOnly": {"uint4 gemm", "int4 gemm", "int8 gemm", "int2 gemm", "float16 gemm", "bfloat16 gemm"},
}

// The purego build tag turns this on the portable kernels.
func TestKernels(t *testing.T) {
	for _, family := range slices.Sorted(maps.Keys(parity.Kernels)) {
		t.Run(family, func(t *testing.T) {
			ran := parity.Sweep(t, device.CPU, 60, parity.Kernels[family])
			for _, want := range reached[family] {
				if !slices.ContainsFunc(ran, func(name string) bool { return strings.HasPrefix(name, want) }) {
					t.Errorf("no case ran %q, only %q", want, ran)
				}
			}
		})
	}
}
