package gemm

import (
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

var (
	pairArithmetic  = ops.Arithmetic{Input: tensor.BFloat16, Weights: tensor.BFloat16, Sums: tensor.Float32}
	blockArithmetic = ops.Arithmetic{Input: tensor.Int8, Weights: tensor.Int8, Sums: tensor.Float32}
)

// tilePairKernel leaves a decoder to bytes, since reading the weights is then the whole cost.
var tilePairKernel = roundedKernel(pairArithmetic, simd.AMX,
	func(p ops.EncodedProduct, f filterShape) bool {
		return !p.FewRows && f.taps*f.channels >= groupChannels && f.outputs >= simd.TileSide
	},
	func(ops.EncodedProduct, filterShape) method { return &tilePairs })

// blockKernel is four times as fast as float32 with a dot product of bytes, and otherwise
// twice, which Winograd beats.
func blockKernel(dotProduct simd.Features) Kernel {
	takes := func(p ops.EncodedProduct, f filterShape) bool {
		gains := f.channels >= maxBlockLength && f.size() >= minNarrowWeights && f.taps*f.outputs >= minBlockOutputs
		return gains && (dotProduct != 0 || !suitsWinograd(p.Core, f))
	}
	choose := func(_ ops.EncodedProduct, f filterShape) method { return blocksFor(f.channels) }
	return roundedKernel(blockArithmetic, dotProduct, takes, choose)
}

// minBlockOutputs are the fewest uses of an input that repay finding its block's range.
const minBlockOutputs = 48

// vectorPairKernel is twice as fast as float32 at most, which Winograd beats.
func vectorPairKernel(needs simd.Features) Kernel {
	takes := func(p ops.EncodedProduct, f filterShape) bool {
		return f.channels >= simd.GroupPairs && f.outputs >= simd.GroupPairs && !suitsWinograd(p.Core, f)
	}
	methodFor := func(ops.EncodedProduct, filterShape) method { return &vectorPairs }
	return roundedKernel(pairArithmetic, needs, takes, methodFor)
}

// splitKernel takes no convolutions: a deep network of them with seeded weights magnifies
// its error of about 1e-5 past 1e-4. Nor does it take float16, which would double in size.
var splitKernel = roundedKernel(
	ops.Arithmetic{Input: tensor.BFloat16, Weights: tensor.BFloat16, Sums: tensor.Float32, Split: true}, simd.AMX,
	func(p ops.EncodedProduct, f filterShape) bool {
		_, multiplies := p.Core.(ops.MatMul)
		fills := f.channels >= groupChannels && f.outputs >= simd.TileSide && (p.Rows == 0 || p.Rows >= simd.TileSide)
		isTied := p.FewRows && p.SharesWeights // which it could not give back
		return multiplies && p.Weights.DType != tensor.Float16 && fills && !isTied && f.size() >= minNarrowWeights
	},
	func(p ops.EncodedProduct, _ filterShape) method {
		if p.Weights.DType == tensor.BFloat16 {
			return &splitByPairs
		}
		return &splitPairs
	})

// roundedKernel returns one for float weights, of a MatMul or of a convolution with one group.
func roundedKernel(
	arithmetic ops.Arithmetic, needs simd.Features,
	gains func(ops.EncodedProduct, filterShape) bool, choose func(ops.EncodedProduct, filterShape) method,
) Kernel {
	takes := func(p ops.EncodedProduct, dims []int) bool {
		return isOneProduct(p, dims) && p.Weights.DType.IsFloat() && gains(p, filterShapeOf(p.Core, dims))
	}
	newKernel := func(op ops.Fused, p ops.EncodedProduct, w *graph.Value, s *backend.Setup) *backend.Kernel {
		weights := packRounded(s, choose(p, filterShapeOf(p.Core, ops.MustBeKnown(w.Type))), p.Core, w)
		return &backend.Kernel{
			Name:   work.KernelName(weights.method.name() + " gemm"),
			Reads:  FusedReads(op, ops.Pitched, ops.Packed),
			Writes: ops.Pitched,
			New:    func() backend.Runner { return &rounded{op: op, core: p.Core, weights: weights} },
		}
	}
	return Kernel{Arithmetic: arithmetic, Needs: needs, Takes: takes, New: newKernel}
}
