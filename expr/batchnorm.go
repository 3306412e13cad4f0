package expr

import (
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// BatchNormTraining is [BatchNorm] by the batch's own mean and variance for each
// channel, which it also returns. The variance has no correction for bias.
func BatchNormTraining(x, scale, bias *Var, epsilon float64) (y, mean, variance *Var) {
	n := batchNorm{x, epsilon}
	o := operation{name: "BatchNormTraining", in: []*Var{x, scale, bias}, build: n.forward, pull: n.backward}
	o.label = func(i int, result *Var) {
		if i > 0 { // a list for the channels, even if there are as many rows
			result.lod = nil
		}
	}
	out := o.along().keepingAxes().results()
	return out[0], out[1], out[2]
}

type batchNorm struct {
	x       *Var
	epsilon float64
}

func (n batchNorm) moveChannels(b *ops.Builder, v value, from, to int) value {
	if n.x.layout == tensor.NHWC {
		return v
	}
	return b.MoveAxis(v, rankOf(v), from, to)
}

func (batchNorm) perChannel(b *ops.Builder, fn ops.Reduction, v value) value {
	axes := ops.Sequence(v.Rank() - 1)
	return b.Op(ops.Reduce{Fn: fn}, v, ops.Ints(axes...))
}

func (n batchNorm) deviation(b *ops.Builder, variance value) value {
	return b.Apply(ops.Sqrt, b.Add(variance, ops.Like(variance, n.epsilon)))
}

func (n batchNorm) forward(b *ops.Builder, in []value) []value {
	if rankOf(in[0]) < 2 || rankOf(in[1]) != 1 || !graph.EqualDims(in[1].Dims, in[2].Dims) {
		graph.Failf("want a batch with channels and two lists, got %v, %v and %v", in[0].Type, in[1].Type, in[2].Type)
	}
	x := n.moveChannels(b, in[0], 1, -1)
	if channels := x.Dims[x.Rank()-1]; channels.Differs(in[1].Dims[0]) {
		graph.Failf("the scale is %v, but there are %v channels", in[1].Type, channels)
	}
	mean := n.perChannel(b, ops.Mean, x)
	centred := b.Sub(x, mean)
	variance := n.perChannel(b, ops.Mean, b.Apply(ops.Square, centred))
	gain := b.Div(in[1], n.deviation(b, variance))
	y := b.Add(b.Mul(centred, gain), in[2])
	return []value{n.moveChannels(b, y, -1, 1), mean, variance}
}

// backward needs two sums and one pass, where the formula's own gradient has many.
func (n batchNorm) backward(b *ops.Builder, in, out, given []value, wanted []bool) []value {
	if given[1] != nil || given[2] != nil {
		return nil
	}
	g := n.moveChannels(b, given[0], 1, -1)
	centred := b.Sub(n.moveChannels(b, in[0], 1, -1), out[1])
	deviation := n.deviation(b, out[2])
	count := b.Cast(b.Op(ops.Reduce{Fn: ops.Product}, b.Dims(g, 0, -1)), g.DType)
	ofBias := n.perChannel(b, ops.Sum, g)
	ofScale := b.Div(n.perChannel(b, ops.Sum, b.Mul(g, centred)), deviation)
	along := b.Div(ofScale, b.Mul(deviation, count))
	drift := b.Div(ofBias, count)
	gain := b.Div(in[1], deviation)
	residual := b.Sub(b.Sub(g, drift), b.Mul(centred, along))
	ofInput := n.moveChannels(b, b.Mul(residual, gain), -1, 1)
	parts := []value{ofInput, ofScale, ofBias}
	for i := range parts {
		if !wanted[i] {
			parts[i] = nil
		}
	}
	return parts
}
