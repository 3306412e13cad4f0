package onnx

import (
	"math"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// toEnd is a bound past the end of any axis.
const toEnd = math.MaxInt

func truth(holds bool) value { return graph.Const(graph.ArrayOf([]bool{holds})) }

// zero returns the zero of any element type, strings included.
// lengthOf returns the size of a list whose converter cannot do without it.
func lengthOf(list value, most int) int {
	size := list.Size()
	if !size.IsConst() || size.Int() > most {
		graph.Failf("want a list of a fixed length of at most %d, got %v", most, list.Type)
	}
	return size.Int()
}

// isEmpty reports whether an optional list is left out or has no elements.
func isEmpty(list value) bool { return list == nil || list.Size() == graph.Int(0) }

// known returns the number in a tensor of one integer or boolean, if it has a
// fixed one.
func known(x value) (int, bool) {
	if numbers, ok := x.Ints(); ok && len(numbers) == 1 {
		return numbers[0], true
	}
	return 0, false
}

// scalar returns a tensor of one element with rank 0.
func (n *node) scalar(x value) value {
	if x.Rank() == 0 {
		return x
	}
	return n.Reshape(x)
}

// list returns the elements of x with rank 1.
func (n *node) list(x value) value {
	if x.Rank() == 1 {
		return x
	}
	return n.Reshape(x, -1)
}

func (n *node) int64s(x value) value { return n.Cast(x, tensor.Int64) }

// size returns the number of elements of x, with rank 0.
func (n *node) size(x value) value { return n.Op(ops.Reduce{Fn: ops.Product}, n.Shape(x)) }

// rank returns the number of axes of x, which need not be known before the run.
func (n *node) rank(x value) value { return n.size(n.Shape(x)) }

func (n *node) isZero(x value) value { return n.Op(ops.Equal, x, ops.Like(x, 0)) }

// oneIfZero makes x safe to divide by.
func (n *node) oneIfZero(x value) value { return n.Where(n.isZero(x), ops.Like(x, 1), x) }

// take returns the slices of x at some indices along its first axis.
func (n *node) take(x, indices value) value { return n.Op(ops.Gather{}, x, indices) }

// expand broadcasts x with the dimensions in several lists.
func (n *node) expand(x value, lists ...value) value {
	return n.Op(ops.Expand{}, x, n.Concat(0, lists...))
}

// cut is Slice with bounds that are lists of one.
func (n *node) cut(x value, axis int, start, end value) value {
	return n.Op(ops.Slice{}, x, start, end, ops.Ints(axis), ops.Ints(1))
}

// axesFrom lists the axes of x from one on.
func (n *node) axesFrom(x value, first int) value {
	if x.Ranked {
		all := ops.Sequence(x.Rank())
		return ops.Ints(all[min(first, x.Rank()):]...)
	}
	return n.Op(ops.Range{}, ops.Int(first), n.rank(x), ops.Int(1))
}

// along shapes a list so that it broadcasts along one axis of x.
func (n *node) along(list, x value, axis int) value {
	if !x.Ranked && axis >= 0 {
		later := n.Dims(x, axis+1, toEnd)
		ones := n.expand(ops.Ints(1), n.Shape(later))
		return n.ReshapeTo(list, ops.Ints(-1), ones)
	}
	rank := generic.Pick(x.Ranked, x.Rank(), tensor.MaxRank)
	axesLeft := rank - graph.Axis(axis, rank)
	return n.Unsqueeze(list, ops.Sequence(axesLeft)[1:]...)
}

// positions returns each element's index along one axis of x, to be broadcast.
func (n *node) positions(x value, axis int) value { return n.along(n.UpTo(n.Dim(x, axis)), x, axis) }

// widen returns narrow floats as float32, so that a formula rounds only once.
func (n *node) widen(x value) value {
	if x.DType.IsFloat() && x.DType.Bits() < 32 {
		return n.Cast(x, tensor.Float32)
	}
	return x
}

// direct converts an operator that is one of ours, with so many inputs.
func direct(op graph.Op, inputs int) func(*node) value {
	return func(n *node) value { return n.apply(op, inputs) }
}

// apply applies op to the node's first inputs.
func (n *node) apply(op graph.Op, inputs int) value {
	in := make([]value, inputs)
	for i := range in {
		in[i] = n.in(i)
	}
	return n.Op(op, in...)
}
