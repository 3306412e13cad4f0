package onnx

import (
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

func init() {
	register("",
		define("Identity", 1, func(n *node) value { return n.in(0) }),
		define("Shape", 1, shape),
		define("Size", 1, func(n *node) value { return n.size(n.in(0)) }),
		define("Reshape", 5, func(n *node) value { return n.apply(ops.Reshape{ZeroCopies: !n.flag("allowzero")}, 2) }),
		define("Flatten", 1, func(n *node) value { return n.apply(ops.Flatten{Axis: n.int("axis", 1)}, 1) }),
		define("Squeeze", 1, squeeze),
		define("Unsqueeze", 1, unsqueeze),
		define("Transpose", 1, func(n *node) value { return n.apply(ops.Transpose{Perm: n.ints("perm")}, 1) }),
		define("Expand", 8, direct(ops.Expand{}, 2)),
		define("Tile", 6, direct(ops.Tile{}, 2)),
		define("Concat", 4, func(n *node) value { return n.Concat(n.need("axis").int("axis", 0), n.rest(0)...) }),
		define("Split", 2, split),
		define("Slice", 1, slice),
		define("Pad", 2, pad),
		define("CenterCropPad", 18, centerCropPad),
		define("DepthToSpace", 1, depthToSpace),
		define("SpaceToDepth", 1, spaceToDepth),
	)
}

func shape(n *node) value {
	if n.has("start") || n.has("end") {
		return n.Dims(n.in(0), n.int("start", 0), n.int("end", toEnd))
	}
	return n.Shape(n.in(0))
}

func squeeze(n *node) value {
	if axes := n.moved("axes", 13, 1); !isEmpty(axes) {
		return n.Op(ops.Squeeze{}, n.in(0), axes)
	}
	return n.apply(ops.Squeeze{}, 1)
}

func unsqueeze(n *node) value { return n.Op(ops.Unsqueeze{}, n.in(0), n.mustMoved("axes", 13, 1)) }

func split(n *node) []value {
	op := ops.Split{Axis: n.int("axis", 0), Parts: len(n.source.Outputs), Uneven: n.opset >= 18}
	if parts := n.int("num_outputs", op.Parts); parts != op.Parts {
		graph.Failf("num_outputs is %d, but it has %d outputs", parts, op.Parts)
	}
	if lengths := n.moved("split", 13, 1); !isEmpty(lengths) {
		return n.Node(op, n.in(0), lengths)
	}
	return n.Node(op, n.in(0))
}

func slice(n *node) value {
	starts := n.mustMoved("starts", 10, 1)
	ends := n.mustMoved("ends", 10, 2)
	axes := n.moved("axes", 10, 3)
	steps := n.moved("steps", 10, 4)
	count := starts.Size()
	if count.IsConst() && count.Int() <= graph.MaxElems {
		inOrder := ops.Ints(ops.Sequence(count.Int())...)
		ones := ops.Ints(slices.Repeat([]int{1}, count.Int())...)
		axes = generic.Pick(axes == nil, inOrder, axes)
		steps = generic.Pick(steps == nil, ones, steps)
	}
	if axes == nil {
		axes = n.UpTo(n.size(starts))
	}
	if steps == nil {
		steps = n.expand(ops.Int(1), n.Shape(starts))
	}
	return n.Op(ops.Slice{}, n.in(0), starts, ends, axes, steps)
}

var padModes = map[string]ops.PadMode{
	"constant": ops.PadConstant, "edge": ops.PadEdge, "reflect": ops.PadReflect, "wrap": ops.PadWrap,
}

func pad(n *node) value {
	x := n.in(0)
	op := ops.Pad{Mode: choice(n, "mode", "constant", padModes)}
	amounts := n.mustMoved("pads", 11, 1)
	if n.opset < 11 {
		return n.Op(op, x, amounts, ops.Like(x, n.float("value", 0)))
	}
	fill := generic.Pick(isEmpty(n.optional(2)), ops.Zero(x.DType), n.optional(2))
	if axes := n.optional(3); axes != nil {
		return n.Op(op, x, amounts, fill, axes)
	}
	return n.Op(op, x, amounts, fill)
}

func centerCropPad(n *node) value {
	x := n.in(0)
	axes := generic.Pick(n.has("axes"), ops.Ints(n.ints("axes")...), n.axesFrom(x, 0))
	wanted := n.int64s(n.in(1))
	current := n.Op(ops.Gather{}, n.Shape(x), axes)
	growth := n.Sub(wanted, current)
	before := n.Div(growth, ops.Int(2)) // toward zero, so the odd one is at the end either way
	after := n.Sub(growth, before)
	return n.Op(ops.Pad{}, x, n.Concat(0, before, after), ops.Zero(x.DType), axes)
}

func depthToSpace(n *node) value {
	x := n.Ranked(n.in(0), 4)
	side := n.count("blocksize")
	batch := n.Dim(x, 0)
	image := n.Dims(x, 2, 4)
	block := ops.Ints(side, side)
	depth := n.Div(n.Dim(x, 1), n.ProductOf(block))
	if choice(n, "mode", "DCR", map[string]bool{"DCR": true, "CRD": false}) {
		x = n.Transpose(n.ReshapeTo(x, batch, block, depth, image), 0, 3, 4, 1, 5, 2)
	} else {
		x = n.Transpose(n.ReshapeTo(x, batch, depth, block, image), 0, 1, 4, 2, 5, 3)
	}
	return n.ReshapeTo(x, batch, depth, n.Mul(image, block))
}

func spaceToDepth(n *node) value {
	x := n.Ranked(n.in(0), 4)
	side := ops.Ints(n.count("blocksize"))
	rows := n.Div(n.Dim(x, 2), side)
	columns := n.Div(n.Dim(x, 3), side)
	blocks := n.ReshapeTo(x, n.Dims(x, 0, 2), rows, side, columns, side)
	blocks = n.Transpose(blocks, 0, 3, 5, 1, 2, 4)
	return n.ReshapeTo(blocks, n.Dim(x, 0), n.ProductOf(n.Dims(blocks, 1, 4)), rows, columns)
}
