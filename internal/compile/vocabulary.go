package compile

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// A language model's last product may have inputs hundreds of times their neighbours, in channels
// whose weights are nearly the same for every token. Rounded as they are, those cost GPT-2 up to 8% of
// its perplexity. So the common part of such a channel is multiplied apart, and what is left is
// stretched to the weights' former size, which shrinks the input by as much:
//
//	x·W = (x∘factors)·((W - centres)/factors) + x·centres

// minOutputsPerChannel marks a product by a vocabulary, beside which the extra steps cost nothing.
const minOutputsPerChannel = 8

// centred is the terms of that formula.
type centred struct{ weights, centres, factors value }

type centredKey struct {
	weights    *graph.Constant
	outputAxis int
}

// centredVocabulary returns nil unless a product by a vocabulary rounds both its sides, and has such channels.
func (c *Compiler) centredVocabulary(fused ops.Fused, w value) *centred {
	p := fused.Core.(ops.EncodedProduct)
	_, multiplies := p.Core.(ops.MatMul)
	rounds := p.Weights.IsPlain() && p.Arithmetic.Input != tensor.Float32 && !p.Arithmetic.Split
	onlyAdds := fused.Activation.Fn == ops.Same && fused.Then.Fn == ops.Same && fused.Output == ops.Quantization{}
	axis := ops.OutputAxis(p.Core)
	if !multiplies || !rounds || !onlyAdds || w.Dims[axis].Int() < minOutputsPerChannel*w.Dims[1-axis].Int() {
		return nil
	}
	key := centredKey{w.Constant, axis}
	if _, known := c.centred[key]; !known {
		c.centred[key] = c.centre(w, axis)
	}
	return c.centred[key]
}

// product is the formula above.
func (v *centred) product(b *ops.Builder, fused ops.Fused, in ops.Operands[value]) value {
	common := b.Op(ops.MatMul{TransposeB: true}, in.X, v.centres)
	in.X = b.Mul(in.X, v.factors)
	in.W = v.weights
	return b.Add(b.Fuse(fused, in), common)
}

func (c *Compiler) centre(w value, outputAxis int) *centred {
	ranges := c.oneSidedRanges(w, outputAxis)
	if len(ranges) == 0 {
		return nil
	}
	channels := w.Dims[1-outputAxis].Int()
	centres, factors := make([]float32, channels), slices.Repeat([]float32{1}, channels)
	for _, r := range ranges {
		radius := r.high/2 - r.low/2
		centres[r.channel] = r.low + radius
		factors[r.channel] = max(radius/centres[r.channel], radius/-centres[r.channel], 0x1p-24)
	}
	weights := w.Constant.MapRows(c.budget, func(index int, row []float32) {
		for _, r := range ranges {
			part := r.within(row, index, outputAxis)
			for i, weight := range part {
				part[i] = (weight - centres[r.channel]) / factors[r.channel]
			}
		}
	})
	return &centred{
		weights: weights,
		centres: graph.Const(graph.ArrayOf(centres, 1, channels)), factors: graph.Const(graph.ArrayOf(factors, channels)),
	}
}

// channelRange is the least and the greatest weight of a channel.
type channelRange struct {
	channel   int
	low, high float32
}

// within returns the channel's weights in one row of the matrix.
func (r channelRange) within(row []float32, index, outputAxis int) []float32 {
	if outputAxis == 0 {
		return row[r.channel:][:1]
	}
	return generic.Pick(index == r.channel, row, nil)
}

// oneSidedRanges returns those of the channels whose weights are finite and all have one sign.
func (c *Compiler) oneSidedRanges(w value, outputAxis int) []channelRange {
	ranges := make([]channelRange, w.Dims[1-outputAxis].Int())
	for i := range ranges {
		ranges[i] = channelRange{i, math.MaxFloat32, -math.MaxFloat32}
	}
	isRuledOut := func(r channelRange) bool {
		return !(r.low > 0 && r.high <= math.MaxFloat32 || r.high < 0 && r.low >= -math.MaxFloat32)
	}
	for index, row := range w.Constant.Rows(c.budget) {
		for i := range ranges {
			r := &ranges[i]
			for _, weight := range r.within(row, index, outputAxis) {
				r.low, r.high = min(r.low, weight), max(r.high, weight)
			}
		}
		ranges = slices.DeleteFunc(ranges, isRuledOut)
		if len(ranges) == 0 {
			break
		}
	}
	return ranges
}
