package mnn

import (
	"cmp"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

func init() {
	for _, kind := range []string{"Identity", "Dropout"} {
		define(kind, "", func(n *node) []value {
			for _, t := range n.inputs {
				n.tags = append(n.tags, t.traits)
			}
			return n.all()
		})
	}
	define("ConvertTensor", "source dest", convertTensor)
	define("Shape", "hasStart start hasEnd end", shape)
	define("Rank", "", func(n *node) value {
		n.tag = n.op.source.layout("defaultDimentionFormat")
		dims := n.Shape(n.in(0))
		return n.scalar(n.Shape(dims))
	})
	define("Size", "", func(n *node) value {
		dims := n.Shape(n.in(0))
		return n.scalar(n.ProductOf(dims))
	})
	define("Reshape", "dims dimType", reshape)
	define("Flatten", "axis endAxis", flatten)
	define("Squeeze", "squeezeDims", func(n *node) value {
		if axes := n.axes("squeezeDims"); axes != nil {
			return n.Op(ops.Squeeze{}, n.in(0), axes)
		}
		return n.Op(ops.Squeeze{}, n.in(0))
	})
	define("Unsqueeze", "squeezeDims", func(n *node) value {
		x := n.in(0)
		axes := cmp.Or(n.axes("squeezeDims"), ops.Ints())
		return n.Op(ops.Unsqueeze{}, x, axes)
	})
	define("ExpandDims", "T Tdim axis", func(n *node) value {
		return n.Unsqueeze(n.in(0), n.fixedOr(1, n.int("axis")))
	})
	define("Permute", "dims", func(n *node) value { return n.Op(ops.Transpose{Perm: n.ints("dims")}, n.in(0)) })
	define("Transpose", "", func(n *node) value { return n.Op(ops.Transpose{Perm: n.fixed(1)}, n.in(0)) })
	define("Concat", "axis", concat)
	define("Pack", "dataType axis", func(n *node) value {
		parts := n.all()
		for i, x := range parts {
			parts[i] = n.Unsqueeze(x, n.int("axis"))
		}
		return n.Concat(n.int("axis"), parts...)
	})
	define("Tile", "", func(n *node) value { return n.Op(ops.Tile{}, n.in(0), n.list(n.in(1))) })
	define("BroadcastTo", "", func(n *node) value { return n.expand(n.in(0), n.list(n.in(1))) })
	define("Fill", "", func(n *node) value {
		n.tag = n.op.source.layout("defaultDimentionFormat")
		return n.expand(n.scalar(n.in(1)), n.list(n.in(0)))
	})
	define("ZerosLike", "", func(n *node) value { return n.expand(ops.Like(n.in(0), 0), n.Shape(n.in(0))) })
	define("Padding", "mode", pad)
	define("DepthToSpace", "blockSize mode", depthToSpace)
	define("SpaceToDepth", "blockSize mode", spaceToDepth)
	define("SpaceToBatchND", "blockShape padding", spaceToBatch)
	define("BatchToSpaceND", "blockShape padding", batchToSpace)
}

// axes returns the list in a field, or else in the second input; or nil if it is empty.
func (n *node) axes(name string) value {
	if list := n.ints(name); len(list) > 0 {
		return ops.Ints(list...)
	}
	if list := n.optional(1); list != nil && list.Size() != graph.Int(0) {
		return n.list(list)
	}
	return nil
}

// expand broadcasts x, and keeps it as booleans if it stands for those.
func (n *node) expand(x, dims value) value {
	if truth := truthOf(x); truth != nil {
		return n.number(n.Op(ops.Expand{}, truth, dims))
	}
	return n.Op(ops.Expand{}, x, dims)
}

func convertTensor(n *node) value {
	x, from := n.in(0), n.tag
	n.tag = n.layout("dest")
	if (from == nhwc) == (n.tag == nhwc) || x.KnownRank() < 3 {
		return x
	}
	if rows := rowsOf(x, from); rows != nil {
		return n.asPixels(rows, n.tag)
	}
	return n.MoveAxis(x, x.Rank(), from.channelAxis(), n.tag.channelAxis())
}

func shape(n *node) value {
	x := n.in(0)
	blocked := n.tag == nc4hw4
	n.tag = n.op.source.layout("defaultDimentionFormat")
	dims := n.Shape(x)
	if blocked && n.tag == nhwc {
		dims = n.Op(ops.Gather{}, n.Concat(0, dims, ops.Ints(1, 1, 1, 1)), ops.Ints(0, 2, 3, 1))
	}
	if n.flag("hasStart") || n.flag("hasEnd") {
		start := generic.Pick(n.flag("hasStart"), n.int("start"), 0)
		end := generic.Pick(n.flag("hasEnd"), n.int("end"), toEnd)
		return n.Slice(dims, 0, start, end)
	}
	return dims
}

func reshape(n *node) value {
	x := n.in(0)
	op := ops.Reshape{ZeroCopies: true}
	target := ops.Ints(n.ints("dims")...)
	if n.optional(1) != nil {
		op.ZeroCopies = n.inputs[1].layout != nhwc
		target = n.list(n.in(1))
	}
	if n.tag == nc4hw4 && n.layout("dimType") == nhwc && x.KnownRank() > 2 && lengthOf(target) > 2 {
		if n.optional(1) == nil { // the field has the channels second
			target = n.Concat(0, n.Slice(target, 0, 0, 1), n.Slice(target, 0, 2, toEnd), n.Slice(target, 0, 1, 2))
		}
		y := n.Op(op, n.image(x.Rank()), target)
		return n.restore(y)
	}
	y := n.Op(op, x, target)
	if source := earlierWithShape(x, y); source != nil {
		return source
	}
	if rows := rowsOf(x, n.tag); rows != nil && target.Data != nil && y.Static() {
		return n.Reshape(rows, ops.MustBeKnown(y.Type)...)
	}
	return y
}

// earlierWithShape returns x, or a value that x only relabels, if it has the shape
// of y; or nil. MNN's converter returns to a shape by way of others.
func earlierWithShape(x, y value) value {
	const maxSteps = 4
	if !y.Ranked {
		return nil
	}
	for range maxSteps {
		if x.Ranked && graph.EqualDims(x.Dims, y.Dims) {
			return x
		}
		if _, relabels := graph.Producer[ops.Relabeling](x); !relabels {
			break
		}
		x = x.Node.In[0]
	}
	return nil
}

func flatten(n *node) value {
	x := n.in(0)
	first := n.int("axis")
	last := n.int("endAxis")
	if last == 0 {
		return n.Op(ops.Flatten{Axis: first}, x)
	}
	first = graph.Axis(first, x.KnownRank())
	last = graph.Axis(last, x.Rank())
	before := n.Dims(x, 0, first)
	merged := n.ProductOf(n.Dims(x, first, last+1))
	return n.ReshapeTo(x, before, merged, n.Dims(x, last+1, toEnd))
}

func concat(n *node) value {
	parts, axis := n.all(), n.int("axis")
	if axis == n.tagAxis(parts[0].Rank()) && len(parts) > 1 {
		if whole := n.regroup(parts); whole != nil {
			return whole
		}
	}
	// MNN takes a number for a list of one, and ignores the rank of an empty part.
	isEmpty := func(x value) bool { return x.Rank() == 1 && x.Size() == graph.Int(0) }
	filled := slices.DeleteFunc(slices.Clone(parts), isEmpty)
	if len(filled) > 0 {
		parts = filled
	}
	for i, x := range parts {
		if x.Rank() == 0 {
			parts[i] = n.list(x)
		}
	}
	return n.Concat(axis, parts...)
}

// tagAxis returns the axis of the channels of an image of some rank.
func (n *node) tagAxis(rank int) int { return generic.Pick(n.tag == nhwc, rank-1, 1) }

// pad takes a list of the amounts before and after each axis in turn.
func pad(n *node) value {
	const symmetric = ops.PadMode(255)
	x, pairs := n.in(0), n.list(n.in(1))
	mode := among("mode", n.byte("mode"), ops.PadConstant, ops.PadReflect, symmetric, ops.PadEdge)
	rank := lengthOf(pairs) / 2
	if mode == symmetric {
		return n.padSymmetric(x, pairs, rank)
	}
	var order []int
	for side := range 2 {
		for axis := range rank {
			order = append(order, 2*axis+side)
		}
	}
	fill := ops.Like(x, 0)
	if v := n.optional(2); v != nil && v.Size() != graph.Int(0) {
		fill = n.Cast(n.scalar(v), x.DType)
	}
	amounts := n.Op(ops.Gather{}, pairs, ops.Ints(order...))
	return n.Op(ops.Pad{Mode: mode}, x, amounts, fill, ops.Ints(ops.Sequence(rank)...))
}

// padSymmetric mirrors x with its edges, which reflection would not repeat.
func (n *node) padSymmetric(x, pairs value, rank int) value {
	for axis := range rank {
		before := n.Slice(pairs, 0, 2*axis, 2*axis+1)
		after := n.Slice(pairs, 0, 2*axis+1, 2*axis+2)
		leading := n.Op(ops.Slice{}, x, ops.Ints(0), before, ops.Ints(axis), ops.Ints(1))
		start := n.Sub(n.Dim(x, axis), after)
		trailing := n.Op(ops.Slice{}, x, start, ops.Ints(toEnd), ops.Ints(axis), ops.Ints(1))
		x = n.Concat(axis, n.Reverse(leading, axis), x, n.Reverse(trailing, axis))
	}
	return x
}
