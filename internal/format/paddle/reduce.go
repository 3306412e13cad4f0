package paddle

import (
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	for name, convert := range map[string]func(*node) value{
		"sum": reduceSum, "mean": reduction(ops.Mean), "prod": reduction(ops.Product),
		"max": reduction(ops.Maximum), "min": reduction(ops.Minimum),
		"all": func(n *node) value { return n.reduce(ops.Minimum, n.truths("X")) },
		"any": func(n *node) value { return n.reduce(ops.Maximum, n.truths("X")) },
	} {
		define("reduce_"+name, "X -> Out", convert, ints("dim", 0).computed(), attr("keep_dim", false), attr("reduce_all", false),
			elementType("in_dtype", unset), elementType("out_dtype", unset))
	}
	for name, least := range map[string]bool{"arg_max": false, "arg_min": true} {
		define(name, "X -> Out", func(n *node) value { return n.argMax(least) },
			attr("axis", 0).computed().required(), attr("keepdims", false), attr("flatten", false), elementType("dtype", 3))
	}
	define("top_k_v2", "X K@? -> Out Indices", func(n *node) []value {
		return n.alongAxis(ops.TopK{Axis: n.int("axis"), Least: !n.flag("largest")}, n.in("X"), n.integers("k", "K"))
	}, attr("k", 1), attr("axis", -1), attr("largest", true), attr("sorted", true)).keepsLoD("X", "Indices")
	define("cumsum", "X -> Out", cumSum,
		attr("axis", -1).computed(), attr("flatten", false), attr("exclusive", false), attr("reverse", false)).keepsLoD("X")
}

func reduction(fn ops.Reduction) func(*node) value {
	return func(n *node) value { return n.reduce(fn, n.in("X")) }
}

func reduceSum(n *node) value {
	x := n.in("X")
	widened := pick(x.DType == tensor.Bool || x.DType == tensor.Int32, tensor.Int64, x.DType)
	return n.reduce(ops.Sum, n.Cast(x, n.dtype("out_dtype", widened)))
}

func (n *node) reduce(fn ops.Reduction, x value) value {
	op, axes := ops.Reduce{Fn: fn, Keep: n.flag("keep_dim")}, n.integers("dim")
	if n.flag("reduce_all") || lengthOf(axes) == 0 || x.Rank() == 0 {
		return n.Op(op, x)
	}
	return n.Op(op, x, axes)
}

func (n *node) argMax(least bool) value {
	x, keep, dtype := n.in("X"), n.flag("keepdims"), n.dtype("dtype", tensor.Int64)
	if dtype != tensor.Int32 && dtype != tensor.Int64 {
		graph.Failf("the indices cannot be %v: want int32 or int64", dtype)
	}
	if n.flag("flatten") || x.Rank() == 0 {
		index := n.Op(ops.ArgMax{Least: least}, n.flat(x))
		return n.Cast(n.Unsqueeze(index, ops.Sequence(pick(keep, rankOf(x), 0))...), dtype)
	}
	return n.Cast(n.Op(ops.ArgMax{Axis: n.axis("axis"), Keep: keep, Least: least}, x), dtype)
}

func cumSum(n *node) []value {
	x := n.in("X")
	if n.flag("flatten") {
		x = n.flat(x)
	}
	return n.alongAxis(ops.CumSum{Exclusive: n.flag("exclusive"), Reverse: n.flag("reverse")}, x, n.integers("axis"))
}
