package compile

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// A language model's last product has inputs hundreds of times their neighbours, in channels whose
// weights are nearly the same for every token. Rounded as they are, those cost GPT-2 up to 8% of
// its perplexity. So each channel's weights are brought to the range from -1 to 1 first:
//
//	x·W = (x∘radii)·((W - centres)/radii) + x·centres

// minOutputsPerChannel marks a product by a vocabulary, beside which the extra steps cost nothing.
const minOutputsPerChannel = 8

// normalized is weights whose channels all have one range.
type normalized struct{ weights, centres, radii value }

type normalizedKey struct {
	weights    *graph.Constant
	outputAxis int
}

// roundsVocabulary reports whether a product by a vocabulary loses bits of both its sides.
func roundsVocabulary(fused ops.Fused, p ops.EncodedProduct, w value) bool {
	_, multiplies := p.Core.(ops.MatMul)
	rounds := p.Weights.DType.IsFloat() && p.Arithmetic.Input != tensor.Float32 && !p.Arithmetic.Split
	onlyAdds := fused.Activation.Fn == ops.Same && fused.Then.Fn == ops.Same && fused.Output == ops.Quantization{}
	if !multiplies || !rounds || !onlyAdds {
		return false
	}
	axis := ops.OutputAxis(p.Core)
	return w.Dims[axis].Int() >= minOutputsPerChannel*w.Dims[1-axis].Int()
}

// normalizedProduct is the formula above.
func (c *Compiler) normalizedProduct(b *ops.Builder, fused ops.Fused, in ops.Operands[value]) value {
	p := fused.Core.(ops.EncodedProduct)
	key := normalizedKey{in.W.Constant, ops.OutputAxis(p.Core)}
	if _, known := c.normalized[key]; !known {
		c.normalized[key] = c.normalize(in.W, key.outputAxis)
	}
	n := c.normalized[key]
	common := b.Op(ops.MatMul{TransposeB: true}, in.X, n.centres)
	in.X = b.Mul(in.X, n.radii)
	in.W = n.weights
	p.Weights.DType = tensor.Float32
	fused.Core = p
	return b.Add(b.Fuse(fused, in), common)
}

func (c *Compiler) normalize(w value, outputAxis int) normalized {
	channels := w.Dims[1-outputAxis].Int()
	lows, highs := c.channelRanges(w, outputAxis)
	centres, radii := make([]float32, channels), slices.Repeat([]float32{1}, channels)
	inverses := slices.Clone(radii)
	for i := range channels {
		if radius := highs[i]/2 - lows[i]/2; radius <= math.MaxFloat32 { // other channels stay as they are
			centres[i] = lows[i] + radius
			radii[i] = max(radius, 0x1p-100)
			inverses[i] = 1 / radii[i]
		}
	}
	weights := w.Constant.MapRows(c.budget, func(index int, row []float32) {
		for i, weight := range row {
			channel := generic.Pick(outputAxis == 0, i, index)
			row[i] = (weight - centres[channel]) * inverses[channel]
		}
	})
	return normalized{weights, graph.Const(graph.ArrayOf(centres, 1, channels)), graph.Const(graph.ArrayOf(radii, channels))}
}

// channelRanges returns the least and the greatest weight of each channel. They leave out NaN.
func (c *Compiler) channelRanges(w value, outputAxis int) (lows, highs []float32) {
	channels := w.Dims[1-outputAxis].Int()
	lows = slices.Repeat([]float32{math.MaxFloat32}, channels)
	highs = slices.Repeat([]float32{-math.MaxFloat32}, channels)
	w.Constant.EachRow(c.budget, func(index int, row []float32) {
		for i, weight := range row {
			channel := generic.Pick(outputAxis == 0, i, index)
			if weight < lows[channel] {
				lows[channel] = weight
			}
			if weight > highs[channel] {
				highs[channel] = weight
			}
		}
	})
	return lows, highs
}
