package onnxout

import (
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	define(func(n *node, _ ops.Identity) []value { return n.in })
	define(func(n *node, _ ops.Detach) []value { return n.in })
	direct[ops.Shape]("Shape")
	define(func(n *node, op ops.Flatten) []value { return n.as("Flatten", attrs{"axis": op.Axis}, n.in...) })
	define(func(n *node, op ops.Concat) []value {
		return generic.Pick(len(n.in) == 1, n.in, n.as("Concat", attrs{"axis": op.Axis}, n.in...))
	})
	define(func(n *node, _ ops.Squeeze) []value { return n.withAxes("Squeeze") })
	define(func(n *node, _ ops.Unsqueeze) []value { return n.withAxes("Unsqueeze") })
	define(func(n *node, _ ops.Expand) []value { return n.withLists("Expand", nil) })
	define(func(n *node, _ ops.Tile) []value { return n.withLists("Tile", nil) })
	define(func(n *node, _ ops.Slice) []value { return n.withLists("Slice", nil) })
	define(func(n *node, _ ops.Range) []value {
		return n.as("Range", nil, n.scalar(n.in[0]), n.scalar(n.in[1]), n.scalar(n.in[2]))
	})
	define(func(n *node, op ops.Transpose) []value {
		if len(op.Perm) == 0 {
			return n.as("Transpose", nil, n.in...)
		}
		return n.as("Transpose", attrs{"perm": op.Order(len(op.Perm))}, n.in...)
	})
	define((*node).reshape)
	define((*node).split)
	define((*node).pad)

	define((*node).gather)
	define(func(n *node, op ops.GatherElements) []value {
		return n.as("GatherElements", attrs{"axis": op.Axis}, n.in[0], n.indices(n.in[1]))
	})
	define(func(n *node, op ops.GatherND) []value {
		return n.as("GatherND", attrs{"batch_dims": op.Batch}, n.in[0], n.Cast(n.in[1], tensor.Int64))
	})
	define(func(n *node, op ops.ScatterElements) []value {
		return n.scatter("ScatterElements", attrs{"axis": op.Axis}, op.Scattering)
	})
	define(func(n *node, op ops.ScatterND) []value { return n.scatter("ScatterND", attrs{}, op.Scattering) })
}

func (n *node) gather(op ops.Gather) []value {
	indices := n.indices(n.in[1])
	if op.IDs { // ONNX counts a negative index from the end, so it is moved out of range
		length := n.Reshape(n.Dim(n.in[0], op.Axis))
		length = n.Cast(length, indices.DType)
		indices = n.Where(n.isNegative(indices), n.Sub(indices, length), indices)
	}
	return n.as("Gather", attrs{"axis": op.Axis}, n.in[0], indices)
}

// withLists converts an operator whose inputs after the first are lists of integers.
func (n *node) withLists(op string, a attrs) []value {
	// ONNX Runtime cannot reshape packed types, so such weights are stored reshaped.
	y := n.out[0]
	if source := original(y); source.Constant != nil && graph.IsNarrow(y.DType) && y.Static() {
		stored := graph.Deferred(y.DType, ops.MustBeKnown(y.Type), 1, func(dst []byte) error {
			source.Constant.ReadInto(dst)
			return nil
		})
		stored.Name = source.Name
		return just(stored)
	}
	in := slices.Clone(n.in)
	for i := 1; i < len(in); i++ {
		in[i] = n.int64s(in[i])
	}
	return n.as(op, a, in...)
}

func (n *node) withAxes(op string) []value {
	if len(n.in) > 1 && n.in[1].Size() == graph.Int(0) { // which some runtimes take for all axes
		return n.in[:1]
	}
	return n.withLists(op, nil)
}

func (n *node) reshape(op ops.Reshape) []value {
	if dims, known := n.in[1].Ints(); op.ZeroCopies || known && !slices.Contains(dims, 0) {
		return n.withLists("Reshape", nil)
	}
	return n.withLists("Reshape", attrs{"allowzero": true})
}

func (n *node) split(op ops.Split) []value {
	x := n.in[0]
	a := attrs{"axis": op.Axis}
	lengths := make([]graph.Dim, op.Parts)
	for i, y := range n.out {
		lengths[i] = graph.Unknown
		if y.Ranked {
			lengths[i] = y.Dims[graph.Axis(op.Axis, y.Rank())]
		}
	}
	if numbers, known := graph.Numbers(lengths); known {
		return n.as("Split", a, x, ops.Ints(numbers...))
	}
	total := n.Dim(x, op.Axis)
	if len(n.in) == 1 {
		padded := n.Add(total, ops.Ints(op.Parts-1))
		each := n.Div(padded, ops.Ints(op.Parts))
		starts := n.Mul(each, ops.Ints(ops.Sequence(op.Parts)...))
		taken := n.Op(ops.Min, n.Sub(total, starts), each)
		return n.as("Split", a, x, n.Op(ops.Max, taken, ops.Int(0)))
	}
	listed := n.int64s(n.in[1])
	mayBeNegative := func(d graph.Dim) bool { return !d.AtLeast(graph.Int(0)) }
	if listed.Elems != nil && !slices.ContainsFunc(listed.Elems, mayBeNegative) {
		return n.as("Split", a, x, listed)
	}
	// The sum counts the -1 that stands for the rest.
	others := n.Add(n.Reduce(ops.Sum, listed, 0), ops.Int(1))
	rest := n.Sub(total, others)
	return n.as("Split", a, x, n.Where(n.isNegative(listed), rest, listed))
}

var padModes = map[ops.PadMode]string{
	ops.PadConstant: "constant", ops.PadEdge: "edge", ops.PadReflect: "reflect", ops.PadWrap: "wrap",
}

func (n *node) pad(op ops.Pad) []value {
	x := n.in[0]
	amounts := n.int64s(n.in[1])
	a := attrs{"mode": padModes[op.Mode]}
	if op.Mode == ops.PadWrap {
		n.since(19)
	}
	if len(n.in) > 3 {
		axes, known := n.in[3].Ints()
		if !known || !x.Ranked {
			n.since(18)
			return n.as("Pad", a, x, amounts, n.scalar(n.in[2]), n.int64s(n.in[3]))
		}
		amounts = n.forAllAxes(amounts, repeated(0, 2*x.Rank()), axes, x.Rank())
	}
	return n.as("Pad", a, x, amounts, n.scalar(n.in[2]))
}

// forAllAxes returns others, which has one or two runs of a number for each axis,
// with those of the listed axes replaced by the given ones.
func (n *node) forAllAxes(given, others value, axes []int, rank int) value {
	positions := ops.Sequence(others.Dims[0].Int())
	for run := range len(positions) / rank {
		for i, axis := range graph.Axes(axes, rank) {
			positions[run*rank+axis] = len(positions) + run*len(axes) + i
		}
	}
	return n.Op(ops.Gather{}, n.Concat(0, others, given), ops.Ints(positions...))
}

func (n *node) scatter(op string, a attrs, how ops.Scattering) []value {
	if how.Combine {
		if !slices.Contains([]ops.Binary{ops.Add, ops.Mul, ops.Max, ops.Min}, how.By) {
			graph.Failf("by %s", how.By.Name())
		}
		a["reduction"] = strings.ToLower(how.By.Name())
		if how.By == ops.Max || how.By == ops.Min {
			n.since(18)
		}
	}
	return n.as(op, a, n.in[0], n.Cast(n.in[1], tensor.Int64), n.in[2])
}
