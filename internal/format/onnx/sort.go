package onnx

import (
	"github.com/skiff/skiff/internal/format/formula"
	"github.com/skiff/skiff/internal/ops"
)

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

func unique(n *node) []value {
	x := n.in(0)
	axis := n.int("axis", 0)
	if !n.has("axis") {
		x = n.list(x)
	}
	groups := formula.Unique(&n.Builder, x, axis, n.int("sorted", 1) != 0)
	return []value{n.Op(ops.Gather{Axis: axis}, x, groups.Firsts), groups.Firsts, groups.Inverse, groups.Counts}
}
