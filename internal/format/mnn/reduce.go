package mnn

import (
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	define("Reduction", "operation dim coeff keepDims", reduction)
	define("ArgMax", "outMaxVal topK axis softmaxThreshold", argMax)
	define("ArgMin", "outMaxVal topK axis softmaxThreshold", argMax)
	define("CumSum", "exclusive reverse", func(n *node) value {
		return n.Op(ops.CumSum{Exclusive: n.flag("exclusive"), Reverse: n.flag("reverse")}, n.in(0), n.scalar(n.in(1)))
	})
	define("Moments", "dim keepDims=1", moments)
	define("CosineSimilarity", "", cosineSimilarity)
}

func moments(n *node) []value {
	x := n.in(0)
	axes := ops.Ints(n.ints("dim")...)
	deviations := n.Sub(x, n.Op(ops.Reduce{Fn: ops.Mean, Keep: true}, x, axes))
	average := ops.Reduce{Fn: ops.Mean, Keep: n.flag("keepDims")}
	mean := n.Op(average, x, axes)
	variance := n.Op(average, n.Apply(ops.Square, deviations), axes)
	return []value{mean, variance}
}

func cosineSimilarity(n *node) value {
	x, y := n.in(0), n.in(1)
	dot := func(a, b value) value { return n.Op(ops.Reduce{Fn: ops.Sum}, n.Mul(a, b), n.list(n.in(2))) }
	product := dot(x, y)
	squares := n.Mul(dot(x, x), dot(y, y))
	lengths := n.Apply(ops.Sqrt, n.Add(squares, ops.Like(x, 1e-8)))
	return n.Div(product, lengths)
}

func reduction(n *node) value {
	const absoluteSum, squareSum, some, every = 1, 2, 7, 8
	x, kind := n.in(0), n.byte("operation")
	fn := among("operation", kind,
		ops.Sum, ops.Sum, ops.Sum, ops.Mean, ops.Maximum, ops.Minimum, ops.Product, ops.Maximum, ops.Minimum)
	switch kind {
	case absoluteSum:
		x = n.Apply(ops.Abs, x)
	case squareSum:
		x = n.Apply(ops.Square, x)
	case some, every:
		x = n.number(n.truth(x))
	}
	op := ops.Reduce{Fn: fn, Keep: n.flag("keepDims")}
	if axes := n.axes("dim"); axes != nil {
		return n.Op(op, x, axes)
	}
	return n.Op(op, x)
}

// argMax has Caffe's form for NC4HW4: floats that list the best few along an axis.
func argMax(n *node) value {
	const flattened = 10000
	x := n.in(0)
	axis := n.int("axis")
	least := n.op.kind == "ArgMin"
	if n.tag != nc4hw4 {
		return n.Op(ops.ArgMax{Axis: axis, Least: least}, x)
	}
	if axis == 0 || n.int("softmaxThreshold") != 0 || axis != flattened && n.int("outMaxVal") != 0 {
		graph.Failf("this form of Caffe's operator is not supported")
	}
	count := ops.Ints(n.int("topK"))
	if axis != flattened {
		return n.Cast(n.Node(ops.TopK{Axis: axis, Least: least}, x, count)[1], tensor.Float32)
	}
	rows := n.ReshapeTo(x, n.Dim(x, 0), ops.Ints(1, -1))
	best := n.Node(ops.TopK{Axis: 2, Least: least}, rows, count)
	y := n.Cast(best[1], tensor.Float32)
	if n.int("outMaxVal") != 0 {
		y = n.Concat(1, y, best[0])
	}
	rank := max(x.KnownRank(), 3)
	return n.Unsqueeze(y, ops.Sequence(rank)[3:]...)
}
