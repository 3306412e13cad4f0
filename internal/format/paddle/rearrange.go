package paddle

import (
	"math"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// maxParts bounds the tensors in a list.
const maxParts = 1 << 16

func init() {
	define("unbind", "X -> Out*", unbind, attr("axis", 0)).keepsLoD("X")
	define("unstack", "X -> Y*", unbind, attr("axis", 0), attr("num", 0))
	define("meshgrid", "X* -> Out*", func(n *node) []value { return n.grid(generic.Map(n.inputs["X"], n.flat)...) })
	define("flip", "X -> Out", flip, ints("axis").required()).keepsLoD("X")
	define("roll", "X ShiftsTensor@? -> Out", roll, ints("shifts"), ints("axis")).keepsLoD("X")
	define("pad", "X -> Out", padAll, ints("paddings").required(), attr("pad_value", 0.0).computed()).keepsLoD("X")
	define("tril_triu", "X -> Out", triangle, attr("diagonal", 0), attr("lower", true).required()).keepsLoD("X")
	define("pixel_shuffle", "X -> Out", pixelShuffle, attr("upscale_factor", 1).atLeast(1), layout("data_format"))
	defineForModels("pixel_unshuffle", "X -> Out", pixelUnshuffle,
		attr("downscale_factor", 1).atLeast(1), layout("data_format"))
	defineForModels("temporal_shift", "X -> Out", temporalShift,
		attr("seg_num", 1).atLeast(1).required(), attr("shift_ratio", 0.25).within(0, 0.5), layout("data_format"))
	defineForModels("broadcast_tensors", "X* -> Out*", broadcastTogether)
	defineForModels("crop_tensor", "X Shape@? ShapeTensor@*? Offsets@? OffsetsTensor@*? -> Out", cropTensor,
		ints("shape"), ints("offsets"))
	defineForModels("repeat_interleave", "X RepeatsTensor? -> Out", repeatInterleave,
		attr("Repeats", 0).atLeast(0), attr("dim", 0))
	define("channel_shuffle", "X -> Out", channelShuffle, attr("groups", 1).atLeast(1), layout("data_format"))
}

func unbind(n *node) []value {
	x := n.in("X")
	axis := graph.Axis(n.int("axis"), x.KnownRank())
	count, _ := n.attrs["num"].(int)
	if x.Dims[axis].IsConst() {
		count = x.Dims[axis].Int()
	}
	if count < 1 || count > maxParts {
		graph.Failf("axis %d of %v must have a fixed length of 1 to %d", axis, x.Type, maxParts)
	}
	parts := n.Node(ops.Split{Axis: axis, Parts: count}, x)
	return generic.Map(parts, func(part value) value { return n.Squeeze(part, axis) })
}

// grid spreads each list along its own axis of a shape that has one for each.
func (n *node) grid(lists ...value) []value {
	if len(lists) > tensor.MaxRank {
		graph.Failf("a grid has at most %d axes, got %d", tensor.MaxRank, len(lists))
	}
	shape := n.Concat(0, generic.Map(lists, n.Shape)...)
	spread := make([]value, len(lists))
	for axis, list := range lists {
		spread[axis] = n.Op(ops.Expand{}, n.align(list, axis, len(lists)), shape)
	}
	return spread
}

func flip(n *node) value {
	count := len(n.ints("axis"))
	starts := repeat(-1, count)
	ends := repeat(math.MinInt, count)
	return n.Op(ops.Slice{}, n.in("X"), starts, ends, n.integers("axis"), repeat(-1, count))
}

// roll takes x as a list if no axes are given.
func roll(n *node) value {
	x := n.in("X")
	axes := n.ints("axis")
	shifts := n.integers("shifts", "ShiftsTensor")
	if len(axes) == 0 {
		x = n.flat(x)
		axes = []int{0}
	}
	if lengthOf(shifts) != len(axes) {
		graph.Failf("want a shift for each of %d axes, got %d", len(axes), lengthOf(shifts))
	}
	for i, axis := range axes {
		length := n.Dim(x, axis)
		shift := n.Slice(shifts, 0, i, i+1)
		shift = n.Op(ops.Mod, shift, n.Op(ops.Max, length, ops.Int(1)))
		cut := n.Sub(length, shift)
		wrapped := n.Op(ops.Slice{}, x, cut, length, ops.Ints(axis), ops.Ints(1))
		rest := n.Op(ops.Slice{}, x, ops.Ints(0), cut, ops.Ints(axis), ops.Ints(1))
		x = n.Concat(axis, wrapped, rest)
	}
	return n.ReshapeTo(x, n.Shape(n.in("X")))
}

// padAll has the amounts before and after each axis in turn.
func padAll(n *node) value {
	x, amounts := n.in("X"), n.ints("paddings")
	if len(amounts) != 2*x.KnownRank() {
		graph.Failf("want two paddings for each dimension of %v, got %v", x.Type, amounts)
	}
	sides := beforeThenAfter(amounts)
	filling := n.number(x.DType, "pad_value", "")
	axes := ops.Sequence(x.Rank())
	return n.Op(ops.Pad{}, x, ops.Ints(sides...), filling, ops.Ints(axes...))
}

func triangle(n *node) value {
	x := n.in("X")
	if x.KnownRank() < 2 {
		graph.Failf("want at least 2 dimensions, got %v", x.Type)
	}
	return n.Triangle(x, ops.Int(n.int("diagonal")), !n.flag("lower"))
}

func pixelShuffle(n *node) value {
	factor := ops.Ints(n.int("upscale_factor"))
	return n.channelsLast("X", func(x value) value {
		channels := n.Div(n.Div(n.Dim(x, 3), factor), factor)
		blocks := n.ReshapeTo(x, n.Dims(x, 0, 3), channels, factor, factor)
		blocks = n.Transpose(blocks, 0, 1, 4, 2, 5, 3)
		return n.ReshapeTo(blocks, n.Dim(x, 0), n.Mul(n.Dims(x, 1, 3), factor), channels)
	})
}

func pixelUnshuffle(n *node) value {
	factor := n.integers("downscale_factor")
	return n.channelsLast("X", func(x value) value {
		batch, channels := n.Dim(x, 0), n.Dim(x, 3)
		rows := n.Div(n.Dim(x, 1), factor)
		columns := n.Div(n.Dim(x, 2), factor)
		blocks := n.ReshapeTo(x, batch, rows, factor, columns, factor, channels)
		blocks = n.Transpose(blocks, 0, 1, 3, 5, 2, 4)
		return n.ReshapeTo(blocks, batch, rows, columns, n.Mul(channels, n.Mul(factor, factor)))
	})
}

// temporalShift takes a batch of clips, frame after frame. A share of the channels comes from
// the frame before, and the next share from the frame after.
func temporalShift(n *node) value {
	return n.channelsLast("X", func(x value) value {
		frames := n.integers("seg_num")
		clips := n.ReshapeTo(x, n.Div(n.Dim(x, 0), frames), frames, n.Dims(x, 1, toEnd))
		channels := n.Dim(x, 3)
		share := n.Scale(n.Cast(channels, tensor.Float32), n.float("shift_ratio"))
		firstCut := n.Cast(share, tensor.Int64)
		secondCut := n.Cast(n.Scale(share, 2), tensor.Int64)
		delayed := func(start, end value, by int) value {
			return n.Op(ops.Pad{}, n.span(clips, 4, start, end), ops.Ints(by, -by), ops.Like(x, 0), ops.Ints(1))
		}
		earlier := delayed(ops.Ints(0), firstCut, 1)
		later := delayed(firstCut, secondCut, -1)
		rest := n.span(clips, 4, secondCut, channels)
		return n.ReshapeTo(n.Concat(4, earlier, later, rest), n.Shape(x))
	})
}

func broadcastTogether(n *node) []value { return n.together(n.inputs["X"]) }

// together broadcasts some values to one shape.
func (n *node) together(values []value) []value {
	whole := values[0]
	for _, x := range values[1:] {
		whole = n.Op(ops.Expand{}, whole, n.Shape(x))
	}
	return generic.Map(values, func(x value) value { return n.Op(ops.Expand{}, x, n.Shape(whole)) })
}

// cropTensor keeps the rest of an axis whose size is -1.
func cropTensor(n *node) value {
	x := n.in("X")
	rank := x.KnownRank()
	size := n.integers("shape", "ShapeTensor", "Shape")
	starts := n.integers("offsets", "OffsetsTensor", "Offsets")
	if lengthOf(size) != rank || lengthOf(starts) != rank {
		graph.Failf("want a size and an offset for each dimension of %v", x.Type)
	}
	size = n.Where(n.equals(size, -1), n.Sub(n.Shape(x), starts), size)
	ends := n.Add(starts, size)
	isOutside := n.Op(ops.Or, n.below(starts, 0), n.Op(ops.Less, n.Shape(x), ends))
	starts = n.unless(isOutside, "the crop goes past the edge of its input", starts)
	part := n.Op(ops.Slice{}, x, starts, ends, ops.Ints(ops.Sequence(rank)...), repeat(1, rank))
	return n.ReshapeTo(part, size)
}

func repeatInterleave(n *node) value {
	x := n.in("X")
	axis := graph.Axis(n.int("dim"), x.KnownRank())
	length := n.Dim(x, axis)
	if n.in("RepeatsTensor") == nil {
		count := n.integers("Repeats")
		before, after := n.Dims(x, 0, axis), n.Dims(x, axis+1, toEnd)
		copies := n.Op(ops.Expand{}, n.Unsqueeze(x, axis+1), n.Concat(0, before, length, count, after))
		return n.ReshapeTo(copies, before, n.Mul(length, count), after)
	}
	counts := n.broadcast(n.integers("", "RepeatsTensor"), length)
	counts = n.unless(n.below(counts, 0), "a count of repeats is negative", counts)
	ends := n.Op(ops.CumSum{}, counts, ops.Int(0))
	total := n.Op(ops.Reduce{Fn: ops.Sum}, counts)
	sources := n.insertionPoints(ends, n.UpTo(total), ops.LessOrEqual)
	return n.Op(ops.Gather{Axis: axis}, x, sources)
}

func channelShuffle(n *node) value {
	x, _ := n.image("X")
	axis := generic.Pick(n.isChannelsLast(), 3, 1)
	groups := ops.Ints(n.int("groups"))
	grouped := n.ReshapeTo(x, n.Dims(x, 0, axis), groups, n.Div(n.Dim(x, axis), groups), n.Dims(x, axis+1, toEnd))
	return n.ReshapeTo(n.MoveAxis(grouped, 5, axis, axis+1), n.Shape(x))
}
