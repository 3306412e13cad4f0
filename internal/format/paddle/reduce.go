package paddle

import (
	"math"

	"github.com/skiff/skiff/internal/base/generic"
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
		define("reduce_"+name, "X -> Out", convert,
			ints("dim", 0).computed(), attr("keep_dim", false), attr("reduce_all", false),
			elementType("in_dtype", unset), elementType("out_dtype", unset))
	}
	for name, least := range map[string]bool{"arg_max": false, "arg_min": true} {
		define(name, "X -> Out", func(n *node) value { return n.argMax(least) },
			attr("axis", 0).computed().required(), attr("keepdims", false),
			attr("flatten", false), elementType("dtype", 3))
	}
	define("top_k_v2", "X K@? -> Out Indices", func(n *node) []value {
		return n.alongAxis(ops.TopK{Axis: n.int("axis"), Least: !n.flag("largest")}, n.in("X"), n.integers("k", "K"))
	}, attr("k", 1), attr("axis", -1), attr("largest", true), attr("sorted", true)).keepsLoD("X", "Indices")
	define("argsort", "X -> Out Indices", argSort, attr("axis", -1), attr("descending", false)).keepsLoD("X", "Indices")
	define("mean", "X -> Out", func(n *node) value { return n.Op(ops.Reduce{Fn: ops.Mean}, n.in("X")) })
	define("p_norm", "X -> Out", vectorNorm,
		attr("porder", 2.0), attr("axis", -1), attr("keepdim", false), attr("asvector", false))
	define("cumsum", "X -> Out", cumSum,
		attr("axis", -1).computed(), attr("flatten", false),
		attr("exclusive", false), attr("reverse", false)).keepsLoD("X")
}

func reduction(fn ops.Reduction) func(*node) value {
	return func(n *node) value { return n.reduce(fn, n.in("X")) }
}

func reduceSum(n *node) value {
	x := n.in("X")
	widened := generic.Pick(x.DType == tensor.Bool || x.DType == tensor.Int32, tensor.Int64, x.DType)
	return n.reduce(ops.Sum, n.Cast(x, n.dtype("out_dtype", widened)))
}

func (n *node) reduce(fn ops.Reduction, x value) value {
	op := ops.Reduce{Fn: fn, Keep: n.flag("keep_dim")}
	axes := n.integers("dim")
	if n.flag("reduce_all") || lengthOf(axes) == 0 || x.Rank() == 0 {
		return n.Op(op, x)
	}
	return n.Op(op, x, axes)
}

func (n *node) argMax(least bool) value {
	x := n.in("X")
	keep := n.flag("keepdims")
	dtype := n.dtype("dtype", tensor.Int64)
	if dtype != tensor.Int32 && dtype != tensor.Int64 {
		graph.Failf("the indices cannot be %v: want int32 or int64", dtype)
	}
	if n.flag("flatten") || x.Rank() == 0 {
		index := n.Op(ops.ArgMax{Least: least}, n.flat(x))
		rank := generic.Pick(keep, x.KnownRank(), 0)
		return n.Cast(n.Unsqueeze(index, ops.Sequence(rank)...), dtype)
	}
	return n.Cast(n.Op(ops.ArgMax{Axis: n.axis("axis"), Keep: keep, Least: least}, x), dtype)
}

func argSort(n *node) []value {
	x, axis := n.in("X"), n.int("axis")
	withAxes := generic.Pick(x.Rank() == 0, n.flat(x), x)
	return n.alongAxis(ops.TopK{Axis: axis, Least: !n.flag("descending")}, x, n.Dim(withAxes, axis))
}

func cumSum(n *node) []value {
	x := n.in("X")
	if n.flag("flatten") {
		x = n.flat(x)
	}
	return n.alongAxis(ops.CumSum{Exclusive: n.flag("exclusive"), Reverse: n.flag("reverse")}, x, n.integers("axis"))
}

func vectorNorm(n *node) value {
	x, order := n.in("X"), n.float("porder")
	reduce := func(fn ops.Reduction, terms value) value {
		op := ops.Reduce{Fn: fn, Keep: n.flag("keepdim")}
		if n.flag("asvector") || x.Rank() == 0 {
			return n.Op(op, terms)
		}
		return n.Op(op, terms, n.integers("axis"))
	}
	switch {
	case order == 0:
		nonZero := n.Op(ops.NotEqual, x, ops.Like(x, 0))
		return reduce(ops.Sum, n.Cast(nonZero, x.DType))
	case order == 2:
		return n.Apply(ops.Sqrt, reduce(ops.Sum, n.Apply(ops.Square, x)))
	case math.IsInf(order, 0):
		return reduce(generic.Pick(order > 0, ops.Maximum, ops.Minimum), n.Apply(ops.Abs, x))
	}
	powers := n.Op(ops.Pow, n.Apply(ops.Abs, x), ops.Like(x, order))
	return n.Op(ops.Pow, reduce(ops.Sum, powers), ops.Like(x, 1/order))
}
