package onnx

import "github.com/skiff/skiff/internal/ops"

func init() {
	register("",
		define("TopK", 1, topK),
		define("Unique", 11, unique),
	)
}

func topK(n *node) []value {
	op := ops.TopK{Axis: n.int("axis", -1), Least: n.int("largest", 1) == 0}
	if n.opset < 10 {
		return n.Node(op, n.in(0), ops.Ints(n.need("k").int("k", 0)))
	}
	return n.Node(op, n.in(0), n.in(1))
}

// order returns the indices that sort a list, and keep equal elements in order.
func (n *node) order(list value) value { return n.Node(ops.TopK{Least: true}, list, n.Shape(list))[1] }

// orderOfRows returns the indices that sort the rows of a matrix, by each column in turn from the last.
func (n *node) orderOfRows(rows, count value) value {
	return n.repeat(n.Dim(rows, 1), []value{n.UpTo(count)}, func(b body, trip value, carried []value) []value {
		order := carried[0]
		column := b.Op(ops.Gather{Axis: 1}, b.use(rows), b.Sub(ops.Int(-1), trip))
		reordering := b.order(b.take(column, order))
		return []value{b.take(order, reordering)}
	})[0]
}

// unique sorts the slices, and then finds where each run of equal ones starts.
func unique(n *node) []value {
	x := n.in(0)
	axis := n.int("axis", 0)
	if !n.has("axis") {
		x = n.list(x)
	}
	rows := n.Op(ops.Flatten{Axis: 1}, n.MoveAxis(x, x.KnownRank(), axis, 0))
	count := n.Dim(x, axis)
	order := n.orderOfRows(rows, count)
	sorted := n.take(rows, order)
	unequal := n.Op(ops.NotEqual, n.Slice(sorted, 0, 1, toEnd), n.Slice(sorted, 0, 0, -1))
	differs := n.Op(ops.Reduce{Fn: ops.Maximum}, unequal, ops.Ints(1))
	fresh := n.Concat(0, ops.Ints(1), n.int64s(differs))
	fresh = n.cut(fresh, 0, ops.Ints(0), count)
	starts := n.list(n.Op(ops.NonZero{}, fresh))
	firsts := n.take(order, starts)
	ends := n.Slice(n.Concat(0, starts, count), 0, 1, toEnd)
	counts := n.Sub(ends, starts)
	runs := n.Sub(n.Op(ops.CumSum{}, fresh, ops.Int(0)), ops.Int(1))
	inverse := n.Op(ops.ScatterElements{}, order, order, runs)
	if n.int("sorted", 1) == 0 {
		appearance := n.order(firsts)
		firsts = n.take(firsts, appearance)
		counts = n.take(counts, appearance)
		inverse = n.take(n.order(appearance), inverse)
	}
	return []value{n.Op(ops.Gather{Axis: axis}, x, firsts), firsts, inverse, counts}
}
