package mnn

import (
	"math"

	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// toEnd is a bound past the end of any axis.
const toEnd = math.MaxInt

func pick[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

// integer returns a constant int64 of rank 0.
func integer(x int) value { return ops.Filled(tensor.Int64, []int64{int64(x)}) }

// like returns a constant of rank 0 with the element type of x.
func like(x value, number float64) value { return ops.Scalar(x.DType, number) }

// rankOf returns the rank of a value whose converter cannot do without it.
func rankOf(x value) int {
	if !x.Ranked {
		graph.Failf("the rank of %v must be known before the model runs", x.Type)
	}
	return x.Rank()
}

// lengthOf returns the size of a list with an element for each of some axes.
func lengthOf(list value) int {
	size := list.Size()
	if !size.IsConst() || size.Int() > 2*tensor.MaxRank {
		graph.Failf("want a short list of a fixed length, got %v", list.Type)
	}
	return size.Int()
}

// ranked returns x, which must have some rank, with that rank known.
func (n *node) ranked(x value, rank int) value {
	if x.Ranked && x.Rank() != rank {
		graph.Failf("want %d dimensions, got %v", rank, x.Type)
	}
	return n.Transpose(x, ops.Sequence(rank)...)
}

// scalar returns a tensor of one element with rank 0.
func (n *node) scalar(x value) value {
	if x.Rank() == 0 {
		return x
	}
	return n.settle(n.Reshape(x), 1)
}

// list returns the elements of x with rank 1.
func (n *node) list(x value) value {
	if x.Rank() == 1 {
		return x
	}
	return n.settle(n.Reshape(x, -1), 1)
}

// dims returns a run of the dimensions of x as a list.
func (n *node) dims(x value, from, to int) value { return n.Slice(n.Shape(x), 0, from, to) }

// product returns the product of a list, as a list.
func (n *node) product(list value) value { return n.Reduce(ops.Product, list, 0) }

// reshape returns x with the dimensions in several lists.
func (n *node) reshape(x value, lists ...value) value {
	return n.Op(ops.Reshape{}, x, n.Concat(0, lists...))
}

// at returns the slice of x at an index, without that axis.
func (n *node) at(x value, axis, index int) value {
	return n.Op(ops.Gather{Axis: axis}, x, integer(index))
}

// upTo returns the list 0, 1, ... limit-1.
func (n *node) upTo(limit value) value { return n.Op(ops.Range{}, integer(0), limit, integer(1)) }

// along shapes a list so that it broadcasts along one axis of x.
func (n *node) along(list, x value, axis int) value {
	return n.Unsqueeze(list, ops.Sequence(rankOf(x) - graph.Axis(axis, x.Rank()))[1:]...)
}

// positions returns each element's index along one axis of x, to be broadcast.
func (n *node) positions(x value, axis int) value { return n.along(n.upTo(n.Dim(x, axis)), x, axis) }

func (n *node) where(condition, yes, no value) value { return n.Op(ops.Where{}, condition, yes, no) }

// plus adds an optional term.
func (n *node) plus(x, term value) value {
	if term == nil {
		return x
	}
	return n.Add(x, term)
}

// channelAxis returns where the channels of the first input are.
func (n *node) channelAxis() int { return pick(n.tag == nhwc || rankOf(n.in(0)) < 2, -1, 1) }

// image returns the first input, which must have some rank, with its channels last.
func (n *node) image(rank int) value {
	return n.MoveAxis(n.ranked(n.in(0), rank), rank, pick(n.tag == nhwc, -1, 1), -1)
}

// restore puts the channels of an image back where the first input has them.
func (n *node) restore(y value) value {
	return n.MoveAxis(y, rankOf(y), -1, pick(n.tag == nhwc, -1, 1))
}

// made returns the inputs of the node that makes v, if it applies op.
func made(v value, op graph.Op) []value {
	switch op.(type) {
	case ops.Binary, ops.Compare, ops.Cast:
		if v.Node != nil && v.Node.Op == op {
			return v.Node.In
		}
	}
	return nil
}

// refuse stops the import, even from within a branch that may never run.
func refuse(err error) { format.RefuseOn(err) }
