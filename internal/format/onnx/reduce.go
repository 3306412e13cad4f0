package onnx

import (
	"math"

	"github.com/skiff/skiff/internal/base/generic"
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

// logSumExp takes the greatest element out first, so that exp cannot overflow.
func logSumExp(n *node) value {
	x := n.widen(n.in(0))
	f := foldOf(n, 18)
	if !x.DType.IsFloat() {
		x = n.Cast(x, tensor.Float64)
	}
	peak := fold{n: n, axes: f.axes, keep: true}.apply(ops.Maximum, x)
	finite := n.Op(ops.Less, n.Apply(ops.Abs, peak), ops.Like(x, math.Inf(1)))
	peak = n.Where(finite, peak, ops.Like(x, 0))
	powers := n.Apply(ops.Exp, n.Sub(x, peak))
	logSum := n.Apply(ops.Log, f.apply(ops.Sum, powers))
	y := n.Add(logSum, f.apply(ops.Maximum, peak))
	return n.Cast(y, n.in(0).DType)
}

func argMax(least bool) func(*node) value {
	return func(n *node) value {
		return n.apply(ops.ArgMax{
			Axis: n.int("axis", 0), Keep: n.int("keepdims", 1) != 0, Least: least, Last: n.flag("select_last_index"),
		}, 1)
	}
}

// cumProd doubles, on each trip, how many factors each product has.
func cumProd(n *node) value {
	x := n.widen(n.in(0))
	axes := n.list(n.int64s(n.in(1)))
	length := n.Op(ops.Gather{}, n.Shape(x), axes)
	shift := func(n *node, x, by, axes value) value {
		amounts := n.Mul(by, generic.Pick(n.flag("reverse"), ops.Ints(-1, 1), ops.Ints(1, -1)))
		shifted := n.Op(ops.Pad{}, x, amounts, ops.Like(x, 1), axes)
		return n.ReshapeTo(shifted, n.Shape(x))
	}
	if n.flag("exclusive") {
		x = shift(n, x, n.Op(ops.Min, length, ops.Int(1)), axes)
	}
	going := n.Op(ops.Less, ops.Int(1), length)
	results := n.loop(length, going, []value{x, ops.Int(1)}, func(b body, _, _ value, carried []value) []value {
		products, span := carried[0], carried[1]
		doubled := b.Add(span, span)
		unfinished := b.Op(ops.Less, doubled, b.use(length))
		earlier := shift(b.node, products, span, b.use(axes))
		return []value{unfinished, b.Mul(products, earlier), doubled}
	})
	return n.Cast(results[0], n.in(0).DType)
}
