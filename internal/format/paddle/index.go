package paddle

import (
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

func init() {
	const bounds = "Input StartsTensor@? EndsTensor@? StartsTensorList@*? EndsTensorList@*?"
	attrs := []Attr{ints("axes").required(), ints("starts"), ints("ends"), ints("decrease_axis"), ints("infer_flags")}
	define("slice", bounds+" -> Out", func(n *node) value {
		if slices.Contains(graph.Axes(n.ints("axes"), rankOf(n.in("Input"))), 0) {
			n.sequences = nil
		}
		return n.slice(repeat(1, len(n.ints("axes"))))
	}, attrs...).keepsLoD("Input")
	define("strided_slice", bounds+" StridesTensor@? StridesTensorList@*? -> Out", func(n *node) value {
		return n.slice(n.integers("strides", "StridesTensor", "StridesTensorList"))
	}, append(slices.Clip(attrs), ints("strides"))...).keepsLoD("Input")

	define("gather", "X Index Axis@? -> Out", gather, attr("axis", 0)).keepsLoD("X")
	define("gather_nd", "X Index -> Out", func(n *node) value { return n.Op(ops.GatherND{}, n.in("X"), n.in("Index")) }).keepsLoD("X")
	define("lookup_table_v2", "W Ids -> Out", lookup, attr("padding_idx", -1).atLeast(-1)).keepsLoD("Ids")
}

func (n *node) slice(steps value) value {
	x, axes, dropped := n.in("Input"), n.ints("axes"), n.ints("decrease_axis")
	starts, ends := n.integers("starts", "StartsTensor", "StartsTensorList"), n.integers("ends", "EndsTensor", "EndsTensorList")
	if known, ok := ends.Ints(); len(dropped) > 0 && (!ok || slices.Contains(known, 0)) {
		// x[i] is the slice from i to i+1, which for -1 must not end at 0.
		last := each(axes, func(axis int) int { return pick(slices.Contains(dropped, axis), -1, toEnd) })
		ends = n.where(n.Op(ops.Equal, ends, integer(0)), n.where(n.Op(ops.Equal, starts, ops.Ints(last...)), integer(toEnd), ends), ends)
	}
	return n.Squeeze(n.Op(ops.Slice{}, x, starts, ends, ops.Ints(axes...), steps), dropped...)
}

func gather(n *node) value {
	index := n.in("Index")
	if rankOf(index) > 1 { // a column stands for a list
		if index.Rank() > 2 || index.Dims[1].Differs(graph.Int(1)) {
			graph.Failf("the index is %v, want a number, a list or a column", index.Type)
		}
		index = n.Squeeze(index, 1)
	}
	return n.Op(ops.Gather{Axis: n.axis("axis", "Axis")}, n.in("X"), index)
}

func lookup(n *node) value {
	ids, rows := n.in("Ids"), n.in("W")
	if rankOf(rows) != 2 {
		graph.Failf("the table is %v, want a matrix", rows.Type)
	}
	// A negative id is out of range, and must not count from the end.
	height := n.Cast(n.Reshape(n.Dim(rows, 0)), ids.DType)
	y := n.Op(ops.Gather{}, rows, n.where(n.Op(ops.Less, ids, like(ids, 0)), n.Sub(ids, height), ids))
	if padding := n.int("padding_idx"); padding >= 0 {
		return n.where(n.Unsqueeze(n.Op(ops.Equal, ids, like(ids, float64(padding))), -1), like(y, 0), y)
	}
	return y
}
