package paddle

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/format/formula"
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
	defineForModels("logsumexp", "X -> Out", logSumExp, ints("axis"), attr("keepdim", false), attr("reduce_all", false))
	defineForModels("frobenius_norm", "X -> Out", func(n *node) value {
		return n.Apply(ops.Sqrt, n.reduce(ops.Sum, n.Apply(ops.Square, n.floats("X"))))
	}, ints("dim").computed(), attr("keep_dim", false), attr("reduce_all", false))
	defineForModels("reduce_as", "x target -> out", reduceAs)
	defineForModels("dist", "X Y -> Out", func(n *node) value {
		return n.norm(n.Sub(n.floats("X"), n.in("Y")), n.float("p"), nil, false)
	}, attr("p", 2.0))
	defineForModels("renorm", "X -> Out", renorm,
		attr("p", 2.0).required(), attr("axis", 0).required(), attr("max_norm", 1.0).required())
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

func logSumExp(n *node) value {
	all := n.flag("reduce_all") || len(n.ints("axis")) == 0 || n.in("X").Rank() == 0
	axes := generic.Pick(all, nil, n.integers("axis"))
	return n.widened(n.floats("X"), func(x value) value {
		return formula.LogSumExp(n.Builder, x, axes, n.flag("keepdim"))
	})
}

// reduceAs sums the axes along which the target would be broadcast.
func reduceAs(n *node) value {
	x, target := n.in("x"), n.in("target")
	extra := x.KnownRank() - target.KnownRank()
	if extra < 0 {
		graph.Failf("cannot reduce %v to %v", x.Type, target.Type)
	}
	axes := ops.Sequence(extra)
	for axis, length := range target.Dims {
		if length == graph.Int(1) {
			axes = append(axes, extra+axis)
		}
	}
	return n.ReshapeTo(n.Reduce(ops.Sum, x, axes...), n.Shape(target))
}

// renorm shrinks each slice along an axis whose norm is too large.
func renorm(n *node) value {
	x := n.floats("X")
	norms := n.norm(x, n.float("p"), ops.Ints(otherAxes(x, n.int("axis"))...), true)
	limit := ops.Like(x, n.float("max_norm"))
	factors := n.Where(n.Op(ops.Less, limit, norms), n.Div(limit, norms), ops.Like(x, 1))
	return n.Mul(x, factors)
}

// otherAxes lists, in order, the axes of x but for some.
func otherAxes(x value, axes ...int) []int {
	axes = graph.Axes(axes, x.KnownRank())
	return slices.DeleteFunc(ops.Sequence(x.Rank()), func(axis int) bool { return slices.Contains(axes, axis) })
}

func vectorNorm(n *node) value {
	x := n.in("X")
	axes := generic.Pick(n.flag("asvector") || x.Rank() == 0, nil, n.integers("axis"))
	return n.norm(x, n.float("porder"), axes, n.flag("keepdim"))
}

// norm folds the listed axes, or all if the list is nil.
func (n *node) norm(x value, order float64, axes value, keep bool) value {
	reduce := func(fn ops.Reduction, terms value) value {
		op := ops.Reduce{Fn: fn, Keep: keep}
		if axes == nil {
			return n.Op(op, terms)
		}
		return n.Op(op, terms, axes)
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
