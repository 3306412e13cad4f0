package paddle

import (
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

func init() {
	define("assign", "X -> Out", func(n *node) value { return n.in("X") }).keepsLoD("X")
	define("reshape2", "X Shape@? ShapeTensor@*? -> Out XShape~", func(n *node) value {
		return n.Op(ops.Reshape{ZeroCopies: true}, n.in("X"), n.integers("shape", "ShapeTensor", "Shape"))
	}, ints("shape").atLeast(-1)).keepsLoD("X")
	define("transpose2", "X -> Out XShape~", func(n *node) value {
		return n.Op(ops.Transpose{Perm: append([]int{}, n.ints("axis")...)}, n.in("X"))
	}, ints("axis").required())
	define("squeeze2", "X -> Out XShape~", squeeze, ints("axes").computed()).keepsLoD("X")
	define("unsqueeze2", "X AxesTensor@? AxesTensorList@*? -> Out XShape~", unsqueeze, ints("axes")).keepsLoD("X")
	define("flatten_contiguous_range", "X -> Out XShape~", flatten,
		attr("start_axis", 1), attr("stop_axis", 1)).keepsLoD("X")

	define("expand", "X ExpandTimes@? expand_times_tensor@*? -> Out", func(n *node) value {
		return n.Op(ops.Tile{}, n.in("X"), n.integers("expand_times", "ExpandTimes", "expand_times_tensor"))
	}, ints("expand_times"))
	define("tile", "X RepeatTimes@? repeat_times_tensor@*? -> Out", tile, ints("repeat_times").computed()).keepsLoD("X")
	define("expand_v2", "X Shape@? expand_shapes_tensor@*? -> Out", func(n *node) value {
		return n.broadcast(n.in("X"), n.integers("shape", "Shape", "expand_shapes_tensor"))
	}, ints("shape")).keepsLoD("X")
	define("expand_as_v2", "X Y? -> Out", func(n *node) value {
		if y := n.in("Y"); y != nil {
			return n.broadcast(n.in("X"), n.Shape(y))
		}
		return n.broadcast(n.in("X"), n.integers("target_shape"))
	}, ints("target_shape"))

	define("concat", "X* AxisTensor@? -> Out", concat, attr("axis", 0)).keepsLoD("X")
	define("stack", "X* -> Y", stack, attr("axis", 0)).keepsLoD("X")
	define("split", "X AxisTensor@? SectionsTensorList@*? -> Out*", split,
		ints("sections").atLeast(-1), attr("num", 0).atLeast(0), attr("axis", 0)).keepsLoD("X")
	define("pad3d", "X Paddings@? -> Out", pad, ints("paddings"), attr("value", 0.0),
		word("mode", "constant", "reflect", "replicate", "circular"),
		word("data_format", "NCDHW", "NDHWC")).keepsLoD("X")
}

// unsqueeze inserts its axes one after another.
func unsqueeze(n *node) value {
	x := n.in("X")
	axes := n.integers("axes", "AxesTensor", "AxesTensorList")
	for i := range lengthOf(axes) {
		x = n.Op(ops.Unsqueeze{}, x, n.Slice(axes, 0, i, i+1))
	}
	return x
}

func flatten(n *node) value {
	x := n.in("X")
	if x.KnownRank() == 0 {
		return n.flat(x)
	}
	first := graph.Axis(n.int("start_axis"), x.Rank())
	last := graph.Axis(n.int("stop_axis"), x.Rank())
	if first > last {
		graph.Failf("start_axis %d is after stop_axis %d", first, last)
	}
	before := n.Dims(x, 0, first)
	merged := n.ProductOf(n.Dims(x, first, last+1))
	return n.ReshapeTo(x, before, merged, n.Dims(x, last+1, toEnd))
}

// tile gives leading ones to the shorter of the shape and the counts.
func tile(n *node) value {
	x := n.in("X")
	counts := n.integers("repeat_times", "RepeatTimes", "repeat_times_tensor")
	extra := lengthOf(counts) - x.KnownRank()
	x = n.Unsqueeze(x, ops.Sequence(max(extra, 0))...)
	counts = n.Concat(0, repeat(1, max(-extra, 0)), counts)
	return n.Op(ops.Tile{}, x, counts)
}

func repeat(number, times int) value { return ops.Ints(slices.Repeat([]int{number}, times)...) }

// broadcast stretches x to a shape, in which -1 keeps a dimension. Unlike
// ops.Expand, it never stretches the shape to x.
func (n *node) broadcast(x, shape value) value {
	extra := lengthOf(shape) - x.KnownRank()
	if extra < 0 {
		graph.Failf("cannot expand %v to %d dimensions", x.Type, lengthOf(shape))
	}
	keeps := n.Op(ops.Equal, shape, ops.Int(-1))
	own := n.Concat(0, repeat(-1, extra), n.Shape(x))
	shape = n.Where(keeps, own, shape)
	y := n.Op(ops.Expand{}, x, shape)
	wanted, _ := shape.Contents()
	for i, d := range wanted {
		if d.Differs(y.Dims[i]) {
			graph.Failf("cannot expand %v to %s", x.Type, graph.FormatDims(wanted))
		}
	}
	if graph.EqualDims(wanted, y.Dims) {
		return y
	}
	return n.ReshapeTo(y, shape) // fails once the two are known to differ
}

func concat(n *node) value {
	axis := graph.Axis(n.axis("axis", "AxisTensor"), n.in("X").KnownRank())
	if axis == 0 {
		n.sequences = n.inputs["X"]
	}
	return n.Concat(axis, n.inputs["X"]...)
}

func stack(n *node) value {
	axis := n.int("axis")
	parts := generic.Map(n.inputs["X"], func(x value) value { return n.Unsqueeze(x, axis) })
	return n.Concat(axis, parts...)
}

func split(n *node) []value {
	x := n.in("X")
	op := ops.Split{Axis: graph.Axis(n.axis("axis", "AxisTensor"), x.KnownRank()), Parts: n.int("num")}
	if op.Axis == 0 {
		n.sequences = nil
	}
	if op.Parts > 0 {
		return n.Node(op, x)
	}
	sections := n.integers("sections", "SectionsTensorList")
	op.Parts = sections.Size().Int()
	if !sections.Static() || op.Parts == 0 {
		graph.Failf(`want "num", or a fixed number of "sections"`)
	}
	return n.Node(op, x, sections)
}

var padModes = map[string]ops.PadMode{
	"constant": ops.PadConstant, "reflect": ops.PadReflect, "replicate": ops.PadEdge, "circular": ops.PadWrap,
}

// pad has amounts for the left, right, top, bottom, front and back.
func pad(n *node) value {
	x := n.in("X")
	amounts := n.integers("paddings", "Paddings")
	if x.KnownRank() != 5 || lengthOf(amounts) != 6 {
		graph.Failf("want 5 dimensions and 6 paddings, got %v and %d", x.Type, lengthOf(amounts))
	}
	width := generic.Pick(n.text("data_format") == "NCDHW", 4, 3)
	amounts = n.Op(ops.Gather{}, amounts, ops.Ints(0, 2, 4, 1, 3, 5))
	op := ops.Pad{Mode: padModes[n.text("mode")]}
	return n.Op(op, x, amounts, ops.Like(x, n.float("value")), ops.Ints(width, width-1, width-2))
}
