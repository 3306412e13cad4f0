package onnx

import (
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/format/formula"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	register("",
		define("ReduceSum", 1, func(n *node) value { return foldOf(n, 13).apply(ops.Sum, n.in(0)) }),
		define("ReduceMean", 1, reduction(ops.Mean)),
		define("ReduceProd", 1, reduction(ops.Product)),
		define("ReduceMax", 1, reduction(ops.Maximum)),
		define("ReduceMin", 1, reduction(ops.Minimum)),
		define("ReduceL1", 1, sumBetween(ops.Abs, ops.Same)),
		define("ReduceL2", 1, sumBetween(ops.Square, ops.Sqrt)),
		define("ReduceSumSquare", 1, sumBetween(ops.Square, ops.Same)),
		define("ReduceLogSum", 1, sumBetween(ops.Same, ops.Log)),
		define("ReduceLogSumExp", 1, logSumExp),
		define("ArgMax", 1, argMax(false)),
		define("ArgMin", 1, argMax(true)),
		define("CumProd", 26, cumProd),
		define("CumSum", 11, func(n *node) value {
			return n.apply(ops.CumSum{Exclusive: n.flag("exclusive"), Reverse: n.flag("reverse")}, 2)
		}),
	)
}

// fold is the axes that a node reduces.
type fold struct {
	n    *node
	axes value // nil for all
	keep bool
}

// foldOf reads a node whose axes became an input in some opset.
func foldOf(n *node, opset int) fold {
	f := fold{n: n, axes: n.moved("axes", opset, 1), keep: n.int("keepdims", 1) != 0}
	switch {
	case n.flag("noop_with_empty_axes"):
		f.axes = generic.Pick(f.axes == nil, ops.Ints(), f.axes)
	case isEmpty(f.axes):
		f.axes = nil
	case !f.axes.Static():
		// A list that turns out to be empty means all axes.
		none := n.int64s(n.Op(ops.Equal, n.size(f.axes), ops.Int(0)))
		listed := n.list(f.axes)
		count := n.Mul(none, n.rank(n.in(0)))
		f.axes = n.Concat(0, listed, n.UpTo(count))
	}
	return f
}

func (f fold) apply(fn ops.Reduction, x value) value {
	if f.axes == nil {
		return f.n.Op(ops.Reduce{Fn: fn, Keep: f.keep}, x)
	}
	return f.n.Op(ops.Reduce{Fn: fn, Keep: f.keep}, x, f.axes)
}

func reduction(fn ops.Reduction) func(*node) value {
	return func(n *node) value { return foldOf(n, 18).apply(fn, n.in(0)) }
}

// sumBetween is after(Σ before(x)).
func sumBetween(before, after ops.Function) func(*node) value {
	return func(n *node) value {
		x := n.widen(n.in(0))
		if before != ops.Same {
			x = n.Apply(before, x)
		}
		x = foldOf(n, 18).apply(ops.Sum, x)
		if after != ops.Same {
			x = n.Apply(after, x)
		}
		return n.Cast(x, n.in(0).DType)
	}
}

func logSumExp(n *node) value {
	x := n.widen(n.in(0))
	f := foldOf(n, 18)
	if !x.DType.IsFloat() {
		x = n.Cast(x, tensor.Float64)
	}
	y := formula.LogSumExp(&n.Builder, x, f.axes, f.keep)
	return n.Cast(y, n.in(0).DType)
}

func argMax(least bool) func(*node) value {
	return func(n *node) value {
		return n.apply(ops.ArgMax{
			Axis: n.int("axis", 0), Keep: n.int("keepdims", 1) != 0, Least: least, Last: n.flag("select_last_index"),
		}, 1)
	}
}

func cumProd(n *node) value {
	x := n.widen(n.in(0))
	scan := formula.Scan{
		Combine: (*ops.Builder).Mul, Identity: ops.Like(x, 1),
		Exclusive: n.flag("exclusive"), Reverse: n.flag("reverse"),
	}
	y := scan.Along(&n.Builder, x, n.list(n.int64s(n.in(1))))
	return n.Cast(y, n.in(0).DType)
}
