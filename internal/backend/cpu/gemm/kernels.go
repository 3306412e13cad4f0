package gemm

import (
	"slices"

	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Kernel describes one way to multiply by constant weights. It has its own tile and its own packing.
type Kernel struct {
	ops.Arithmetic
	// Needs are the features without which another kernel is faster.
	Needs simd.Features
	// Takes is that of [backend.ProductKernel].
	Takes func(p ops.EncodedProduct, dims []int) bool
	// New packs the weights w.
	New func(op ops.Fused, p ops.EncodedProduct, w *graph.Value, s *backend.Setup) *backend.Kernel
	// Columns, if set, reads what New packs of a matrix whose outputs are first,
	// so that a tied embedding needs no copy.
	Columns func(p ops.EncodedProduct, w *graph.Value, s *backend.Setup) ColumnReader
}

// Kernels are the fastest first. The compiler gives a product the first that
// takes it, of those that its precision allows.
type Kernels []Kernel

// All returns this package's kernels.
func All() Kernels {
	return Kernels{
		integerKernel,
		quantizedKernel,
		tilePairKernel,
		blockKernel(simd.AVX512VNNI),
		blockKernel(simd.AVXVNNI),
		blockKernel(simd.NEONDot),
		blockKernel(0),
		vectorPairKernel(simd.AVX512 | simd.AVX512VNNI | simd.AVX512BF16),
		vectorPairKernel(simd.NEONDot | simd.NEONI8MM | simd.NEONBF16),
		tiedKernel,
		splitKernel,
		weightOnlyKernel(tensor.Uint4, simd.Uint4),
		weightOnlyKernel(tensor.Uint8, simd.Uint8),
		halfKernel(tensor.Float16),
		halfKernel(tensor.BFloat16),
	}
}

// For returns those that suit a processor with some features.
func (list Kernels) For(features simd.Features) Kernels {
	return slices.DeleteFunc(slices.Clone(list), func(k Kernel) bool { return !features.Has(k.Needs) })
}

// Describe returns what the compiler needs to know.
func (list Kernels) Describe() []backend.ProductKernel {
	describe := func(k Kernel) backend.ProductKernel {
		return backend.ProductKernel{Arithmetic: k.Arithmetic, Takes: k.Takes, ServesRows: k.Columns != nil}
	}
	return generic.Map(list, describe)
}

// Find returns the kernel of a product by w in the arithmetic that was chosen for it, or nil.
func (list Kernels) Find(p ops.EncodedProduct, w *graph.Value) *Kernel {
	for i, k := range list {
		if w.Constant != nil && k.Arithmetic == p.Arithmetic && k.Takes(p, ops.MustBeKnown(w.Type)) {
			return &list[i]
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

// isOneProduct reports whether a product is linear, or a convolution with one group that is not empty.
func isOneProduct(p ops.EncodedProduct, dims []int) bool {
	conv, convolves := p.Core.(ops.Conv)
	return convolves && conv.Groups == 1 && graph.Size(dims) > 0 || isLinear(p, dims)
}

// suitsWinograd reports whether a product is by 3×3 filters that move a pixel at a time.
func suitsWinograd(core graph.Op, f filterShape) bool {
	conv, _ := core.(ops.Conv)
	steps := slices.Concat(conv.Strides, conv.Dilations)
	return f.taps == 3*3 && !slices.ContainsFunc(steps, func(n int) bool { return n > 1 })
}

// filterShape says where the weight of an output, a channel and a tap is.
type filterShape struct{ outputs, channels, taps, outputStride, channelStride int }

func (f filterShape) size() int { return f.outputs * f.channels * f.taps }

func filterShapeOf(core graph.Op, dims []int) filterShape {
	if ops.OutputAxis(core) == 1 {
		return filterShape{outputs: dims[1], channels: dims[0], taps: 1, outputStride: 1, channelStride: dims[1]}
	}
	taps := graph.Size(dims[2:])
	return filterShape{
		outputs: dims[0], channels: dims[1], taps: taps, outputStride: dims[1] * taps, channelStride: taps,
	}
}
