package paddle

import (
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

func init() {
	for name, log := range map[string]bool{"softmax": false, "log_softmax": true} {
		define(name, "X -> Out", func(n *node) []value {
			return n.alongAxis(ops.Softmax{Axis: n.int("axis"), Log: log}, n.in("X"))
		}, attr("axis", -1)).keepsLoD("X")
	}
	epsilon := attr("epsilon", 1e-5).within(0, float64(float32(1e-3))) // as a file holds it
	const statistics = "MeanOut? VarianceOut? SavedMean~ SavedVariance~"
	define("batch_norm", "X Scale? Bias? Mean Variance -> Y "+statistics+" ReserveSpace~", batchNorm,
		epsilon, attr("momentum", 0.9), layout("data_layout"),
		attr("is_test", false), attr("use_global_stats", false), attr("trainable_statistics", false)).keepsLoD("X")
	define("layer_norm", "X Scale? Bias? -> Y Mean? Variance?", layerNorm,
		epsilon, attr("begin_norm_axis", 1)).keepsLoD("X")
	define("group_norm", "X Scale? Bias? -> Y Mean~ Variance~", groupNorm,
		attr("epsilon", 1e-5).within(0, 1), attr("groups", 1).atLeast(1).required(),
		layout("data_layout")).keepsLoD("X")
	define("instance_norm", "X Scale? Bias? -> Y SavedMean~ SavedVariance~", instanceNorm, epsilon).keepsLoD("X")
}

// perChannel shapes a list, which has a number for each channel of x, to broadcast.
func (n *node) perChannel(list, x value, last bool) value {
	axis := graph.Axis(generic.Pick(last, -1, 1), x.KnownRank())
	if list.Size().Differs(x.Dims[axis]) {
		graph.Failf("%v does not have a number for each of the %v channels", list.Type, x.Dims[axis])
	}
	return n.align(n.flat(list), axis, x.Rank())
}

// moments returns the mean and the variance over some axes, which they keep.
func (n *node) moments(x value, axes ...int) (mean, variance value) {
	mean = n.Reduce(ops.Mean, x, axes...)
	squares := n.Apply(ops.Square, n.Sub(x, mean))
	return mean, n.Reduce(ops.Mean, squares, axes...)
}

func batchNorm(n *node) []value {
	running := []value{n.in("Mean"), n.in("Variance")}
	format.MarkStatistics(running...)
	x := n.Cast(n.in("X"), running[0].DType) // half floats have statistics in float32
	parameter := func(slot string, fallback float64) value {
		if n.in(slot) == nil {
			return ops.Like(x, fallback)
		}
		return n.perChannel(n.in(slot), x, n.isChannelsLast())
	}
	mean := parameter("Mean", 0)
	variance := parameter("Variance", 1)
	usesStored := n.flag("use_global_stats") || n.flag("is_test") && !n.flag("trainable_statistics")
	if !usesStored {
		channels := generic.Pick(n.isChannelsLast(), x.Rank()-1, 1)
		others := slices.Delete(ops.Sequence(x.Rank()), channels, channels+1)
		mean, variance = n.moments(x, others...)
		momentum := n.float("momentum")
		for i, ofBatch := range []value{mean, variance} {
			kept := n.Scale(running[i], momentum)
			running[i] = n.Add(kept, n.Scale(n.flat(ofBatch), 1-momentum))
		}
	}
	gain := parameter("Scale", 1)
	epsilon := ops.Like(x, n.float("epsilon"))
	deviation := n.Apply(ops.Sqrt, n.Add(variance, epsilon))
	factor := n.Div(gain, deviation)
	scaled := n.Mul(x, factor)
	shift := n.Sub(parameter("Bias", 0), n.Mul(mean, factor))
	y := n.Cast(n.Add(scaled, shift), n.in("X").DType)
	return []value{y, running[0], running[1]}
}

func layerNorm(n *node) []value {
	x := n.in("X")
	first := graph.Axis(n.int("begin_norm_axis"), x.KnownRank())
	axes := ops.Sequence(x.Rank())[first:]
	in := []value{x}
	for _, slot := range []string{"Scale", "Bias"} {
		if v := n.in(slot); v != nil {
			in = append(in, n.ReshapeTo(n.Cast(v, x.DType), n.Dims(x, first, toEnd)))
		} else if slot == "Scale" && n.in("Bias") != nil {
			in = append(in, ops.Like(x, 1))
		}
	}
	mean, variance := n.moments(x, axes...)
	y := n.Op(ops.Norm{Axes: len(axes), Epsilon: n.float("epsilon")}, in...)
	return []value{y, n.Squeeze(mean, axes...), n.Squeeze(variance, axes...)}
}

func groupNorm(n *node) value { return n.normalizeGroups(ops.Ints(n.int("groups"))) }

func instanceNorm(n *node) value { return n.normalizeGroups(n.Dim(n.in("X"), 1)) }

func (n *node) normalizeGroups(groups value) value {
	x, last := n.in("X"), n.isChannelsLast()
	channels := generic.Pick(last, -1, 1)
	y := n.MoveAxis(x, x.KnownRank(), channels, 1)
	batch := n.Dim(y, 0)
	sampleSize := n.ProductOf(n.Dims(y, 1, toEnd))
	grouped := n.ReshapeTo(y, batch, groups, n.Div(sampleSize, groups))
	normalized := n.Op(ops.Norm{Axes: 1, Epsilon: n.float("epsilon")}, grouped)
	y = n.ReshapeTo(normalized, n.Shape(y))
	y = n.MoveAxis(y, x.Rank(), 1, channels)
	if scale := n.in("Scale"); scale != nil {
		y = n.Mul(y, n.perChannel(n.Cast(scale, x.DType), x, last))
	}
	if bias := n.in("Bias"); bias != nil {
		y = n.Add(y, n.perChannel(n.Cast(bias, x.DType), x, last))
	}
	return y
}
