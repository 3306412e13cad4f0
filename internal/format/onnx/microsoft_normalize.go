package onnx

import (
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	// ONNX Runtime's optimiser writes this one into the standard's own domain.
	register("", define("SimplifiedLayerNormalization", 1, simplifiedLayerNorm))
	register("com.microsoft",
		define("SkipLayerNormalization", 1, skipLayerNorm),
		define("SkipSimplifiedLayerNormalization", 1, skipRMSNorm),
		define("EmbedLayerNormalization", 1, embedAndNorm),
		define("GroupNorm", 1, func(n *node) value { return n.imageNorm(n.in(0)) }),
		define("SkipGroupNorm", 1, skipGroupNorm),
	)
}

func simplifiedLayerNorm(n *node) []value {
	x := n.in(0)
	_, inverse := n.statistics(x, ops.Norm{Axes: n.lastAxes(x), Epsilon: n.epsilon(), RMS: true})
	return []value{rmsNorm(n), inverse}
}

// statistics returns the mean that a norm takes away, and the factor that it
// then applies.
func (n *node) statistics(x value, op ops.Norm) (mean, inverse value) {
	x = n.Cast(x, n.dtype("stash_type", tensor.Float32))
	axes := n.axesFromEnd(op.Axes)
	mean, variance := n.moments(x, axes)
	if op.RMS {
		mean = n.expand(ops.Like(x, 0), n.Shape(mean))
		variance = n.Op(ops.Reduce{Fn: ops.Mean, Keep: true}, n.Apply(ops.Square, x), axes)
	}
	deviation := n.Apply(ops.Sqrt, n.Add(variance, ops.Like(x, op.Epsilon)))
	return mean, n.Apply(ops.Reciprocal, deviation)
}

// lastAxisNorm is the norm of BERT's layers, whose shift may be nil.
func (n *node) lastAxisNorm(x, scale, shift value, rms bool) (value, ops.Norm) {
	op := ops.Norm{Axes: 1, Epsilon: n.float("epsilon", 1e-12), RMS: rms}
	if shift == nil {
		return n.Op(op, x, scale), op
	}
	return n.Op(op, x, scale, shift), op
}

func skipLayerNorm(n *node) []value { return n.skipNorm(false, n.optional(3), n.optional(4)) }

func skipRMSNorm(n *node) []value { return n.skipNorm(true, nil, n.optional(3)) }

func (n *node) skipNorm(rms bool, shift, bias value) []value {
	sum := n.Add(n.Plus(n.in(0), bias), n.in(1))
	y, op := n.lastAxisNorm(sum, n.in(2), shift, rms)
	mean, inverse := n.statistics(sum, op)
	return []value{y, mean, inverse, sum}
}

func embedAndNorm(n *node) []value {
	ids := n.Ranked(n.in(0), 2)
	embed := func(table int, indices value) value { return n.take(n.Ranked(n.in(table), 2), indices) }
	words := embed(2, ids)
	positions := n.inOr(8, n.UpTo(n.Dim(ids, 1)))
	sum := n.Add(words, embed(3, positions))
	if segments := n.optional(1); segments != nil {
		sum = n.Add(sum, embed(4, segments))
	}
	lengths := n.expand(ops.Zero(tensor.Int32), n.Dim(ids, 0))
	if mask := n.optional(7); mask != nil {
		counted := n.Op(ops.Equal, n.Ranked(mask, 2), ops.Like(mask, 1))
		counts := n.Reduce(ops.Sum, n.Cast(counted, tensor.Int32), 1)
		lengths = n.Squeeze(counts, 1)
	}
	y, _ := n.lastAxisNorm(sum, n.in(5), n.in(6), false)
	return []value{y, lengths, sum}
}

func (n *node) hasChannelsLast() bool { return n.int("channels_last", 1) != 0 }

// imageNorm is GroupNorm, whose scale and shift may be wider than its image.
func (n *node) imageNorm(image value) value {
	x := n.widen(n.Ranked(image, 4))
	groups := n.count("groups")
	if n.hasChannelsLast() {
		x = n.channelsFirst(x)
	}
	if x.Dims[1].IsConst() && x.Dims[1].Int()%groups != 0 {
		graph.Failf("cannot cut %v channels into %d groups", x.Dims[1], groups)
	}
	parameter := func(i int) value { return n.along(n.Cast(n.in(i), x.DType), x, 1) }
	y := n.normalizeGroups(x, ops.Ints(groups))
	y = n.ReshapeTo(y, n.Shape(x))
	y = n.Add(n.Mul(y, parameter(1)), parameter(2))
	if n.flag("activation") {
		y = n.Apply(ops.Silu, y)
	}
	if n.hasChannelsLast() {
		y = n.channelsLast(y, 4)
	}
	return n.Cast(y, image.DType)
}

func skipGroupNorm(n *node) []value {
	sum := n.Ranked(n.in(0), 4)
	skip := n.in(3)
	if bias := n.optional(4); bias != nil {
		channelsAxis := generic.Pick(n.hasChannelsLast(), 3, 1)
		sum = n.Add(sum, n.along(bias, sum, channelsAxis))
	}
	if skip.KnownRank() == 2 { // [batch, channels]
		skip = n.Unsqueeze(skip, generic.Pick(n.hasChannelsLast(), 1, 3), 2)
	}
	sum = n.Add(sum, skip)
	return []value{n.imageNorm(sum), sum}
}
