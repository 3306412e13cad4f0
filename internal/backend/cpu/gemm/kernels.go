package gemm

import (
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Kernel describes one way to multiply by constant weights.
type Kernel struct {
	ops.Arithmetic
	Tile simd.Tile
	// Needs are the features without which another kernel is faster.
	Needs simd.Features
	// Takes is that of [backend.ProductKernel].
	Takes func(p ops.EncodedProduct, dims []int) bool
	// New packs the weights w.
	New func(k Kernel, op ops.Fused, p ops.EncodedProduct, w *graph.Value, s *backend.Setup) *backend.Kernel
}

// kernels are the fastest first. The compiler gives a product the first that
// takes it, of those that its precision allows.
var kernels = []Kernel{
	integerKernel,
	weightOnlyKernel(tensor.Uint4, simd.Uint4),
	weightOnlyKernel(tensor.Uint8, simd.Uint8),
	weightOnlyKernel(tensor.Float16, simd.Float16),
	weightOnlyKernel(tensor.BFloat16, simd.BFloat16),
	inPlaceKernel,
}

// Offered describes the kernels that this processor has the features for.
func Offered() (offered []backend.ProductKernel) {
	for _, k := range kernels {
		if simd.Available().Has(k.Needs) {
			offered = append(offered, backend.ProductKernel{Arithmetic: k.Arithmetic, Takes: k.Takes})
		}
	}
	return offered
}

// Encoded is the kernel of a product in the arithmetic that was chosen for it, or nil if there is none.
func Encoded(op ops.Fused, p ops.EncodedProduct, w *graph.Value, s *backend.Setup) *backend.Kernel {
	if w.Constant == nil {
		return nil
	}
	for _, k := range kernels {
		if k.Arithmetic == p.Arithmetic && simd.Available().Has(k.Needs) && k.Takes(p, ops.MustBeKnown(w.Type)) {
			return k.New(k, op, p, w, s)
		}
	}
	return nil
}

// minNarrowWeights is the size from which a matrix gains by having fewer bits. A product
// with one row is then as fast as the weights can be read.
const minNarrowWeights = 16 << 10

// isLinear reports whether a product is by one matrix that is not empty.
func isLinear(p ops.EncodedProduct, dims []int) bool {
	_, multiplies := p.Core.(ops.MatMul)
	return multiplies && len(dims) == 2 && graph.Size(dims) > 0
}

// filterShape says where the weight of an output, a channel and a tap is.
type filterShape struct{ outputs, channels, taps, outputStride, channelStride int }

func filterShapeOf(core graph.Op, dims []int) filterShape {
	if ops.OutputAxis(core) == 1 {
		return filterShape{outputs: dims[1], channels: dims[0], taps: 1, outputStride: 1, channelStride: dims[1]}
	}
	taps := graph.Size(dims[2:])
	return filterShape{
		outputs: dims[0], channels: dims[1], taps: taps, outputStride: dims[1] * taps, channelStride: taps,
	}
}
