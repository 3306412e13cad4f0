package paddle

import (
	"math"
	"slices"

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
	sides := make([]int, len(amounts))
	for i, amount := range amounts {
		sides[i%2*x.Rank()+i/2] = amount
	}
	filling := n.number(x.DType, "pad_value", "")
	axes := ops.Sequence(x.Rank())
	return n.Op(ops.Pad{}, x, ops.Ints(sides...), filling, ops.Ints(axes...))
}

func triangle(n *node) value {
	x := n.in("X")
	if x.KnownRank() < 2 {
		graph.Failf("want at least 2 dimensions, got %v", x.Type)
	}
	columns := n.UpTo(n.Dim(x, -1))
	rows := n.Unsqueeze(n.UpTo(n.Dim(x, -2)), 1)
	pair := []value{n.Sub(columns, rows), ops.Int(n.int("diagonal"))}
	if !n.flag("lower") {
		slices.Reverse(pair)
	}
	return n.Where(n.Op(ops.LessOrEqual, pair...), x, ops.Like(x, 0))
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

func channelShuffle(n *node) value {
	x, _ := n.image("X")
	axis := generic.Pick(n.isChannelsLast(), 3, 1)
	groups := ops.Ints(n.int("groups"))
	grouped := n.ReshapeTo(x, n.Dims(x, 0, axis), groups, n.Div(n.Dim(x, axis), groups), n.Dims(x, axis+1, toEnd))
	return n.ReshapeTo(n.MoveAxis(grouped, 5, axis, axis+1), n.Shape(x))
}
