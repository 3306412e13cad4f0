package compile

import (
	"iter"
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// A language model's last product may have inputs hundreds of times their neighbours, in channels
// whose weights are nearly the same for every token. Rounded with the others, those cost GPT-2 up to 8% of
// its perplexity. So they are multiplied apart, in float32, as in "LLM.int8()" (Dettmers et al., 2022).
// They are found with no calibration: all their weights have one sign.

const (
	// minOutputsPerChannel marks a product by a vocabulary.
	minOutputsPerChannel = 8
	// Of so many channels, one at most may be taken apart.
	channelsPerOutlier = 8
)

// outliers are such channels of one matrix.
type outliers struct {
	// others is 0 for each of them, and 1 for the rest. weights has a row for each.
	channels, others, weights value
}

type outliersKey struct {
	weights    *graph.Constant
	outputAxis int
}

// outliersOf returns nil unless a product by a vocabulary rounds its input, and has such channels.
func (c *Compiler) outliersOf(fused ops.Fused, x, w value) *outliers {
	p := fused.Core.(ops.EncodedProduct)
	_, multiplies := p.Core.(ops.MatMul)
	rounds := p.Weights.Block == 0 && p.Arithmetic.Input != tensor.Float32 && !p.Arithmetic.Split
	if !multiplies || !rounds || fused.Residual || !x.Ranked {
		return nil
	}
	axis := ops.OutputAxis(p.Core)
	outputs, channels := w.Dims[axis].Int(), w.Dims[1-axis].Int()
	if format := p.Weights.Format; format != 0 {
		channels = channels / format.Layout().Bytes * format.Layout().Weights
	}
	if outputs < minOutputsPerChannel*channels {
		return nil
	}
	key := outliersKey{w.Constant, axis}
	if _, known := c.outliers[key]; !known {
		c.outliers[key] = newOutliers(oneSided(c.weightRows(p.Weights, w), axis, channels), channels)
	}
	return c.outliers[key]
}

// takeApart gives a product the share of the outliers as its residual.
func (o *outliers) takeApart(b *ops.Builder, in *ops.Operands[value]) {
	large := b.Op(ops.Gather{Axis: -1}, in.X, o.channels)
	in.Residual = b.Op(ops.MatMul{}, large, o.weights)
	in.X = b.Mul(in.X, o.others)
}

// channelWeights are those of one channel.
type channelWeights struct {
	channel int
	weights []float32
}

func newOutliers(found []channelWeights, channels int) *outliers {
	if len(found) == 0 || len(found) > channels/channelsPerOutlier {
		return nil
	}
	var list []int
	var weights []float32
	others := slices.Repeat([]float32{1}, channels)
	for _, c := range found {
		list = append(list, c.channel)
		weights = append(weights, c.weights...)
		others[c.channel] = 0
	}
	return &outliers{
		channels: ops.Ints(list...), others: graph.Const(graph.ArrayOf(others, channels)),
		weights: graph.Const(graph.ArrayOf(weights, len(found), len(found[0].weights))),
	}
}

// oneSided returns the channels whose weights all have one sign. It mostly needs only the first few rows.
func oneSided(rows iter.Seq2[int, []float32], outputAxis, channels int) (found []channelWeights) {
	agree := func(a, b float32) bool { return a > 0 && b > 0 || a < 0 && b < 0 }
	if outputAxis == 1 {
		for channel, row := range rows {
			if !slices.ContainsFunc(row, func(weight float32) bool { return !agree(weight, row[0]) }) {
				found = append(found, channelWeights{channel, slices.Clone(row)})
			}
			if len(found) > channels/channelsPerOutlier {
				break
			}
		}
		return found
	}
	for channel := range channels {
		found = append(found, channelWeights{channel: channel})
	}
	for output, row := range rows {
		for i, c := range found {
			found[i].weights = append(c.weights, row[c.channel])
		}
		found = slices.DeleteFunc(found, func(c channelWeights) bool { return !agree(c.weights[0], c.weights[output]) })
		if len(found) == 0 || output > channels && len(found) > channels/channelsPerOutlier {
			break
		}
	}
	return found
}

// weightRows yields those of some weights as float32, in memory that the next reuses.
func (c *Compiler) weightRows(e ops.Encoding, w value) iter.Seq2[int, []float32] {
	return func(yield func(int, []float32) bool) {
		dims, bands := ops.MustBeKnown(w.Type), w.Constant.Bands(c.budget)
		rowBytes := graph.ByteSize(w.DType, dims[1:], c.budget)
		row, widen := make([]float32, dims[1]), func(dst []float32, src []byte) { graph.WidenFloats(dst, w.DType, src) }
		if layout := e.Format.Layout(); e.Format != 0 {
			row, widen = make([]float32, rowBytes/layout.Bytes*layout.Weights), layout.Decode
		}
		var buffer, band []byte
		for i := range dims[0] {
			if i%graph.BandRows == 0 {
				band = bands(&buffer, i, min(graph.BandRows, dims[0]-i))
			}
			widen(row, band[i%graph.BandRows*rowBytes:][:rowBytes])
			if !yield(i, row) {
				return
			}
		}
	}
}
