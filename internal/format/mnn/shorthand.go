package mnn

import (
	"math"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// toEnd is a bound past the end of any axis.
const toEnd = math.MaxInt

// lengthOf returns the size of a list with an element for each of some axes.
func lengthOf(list value) int {
	size := list.Size()
	if !size.IsConst() || size.Int() > 2*tensor.MaxRank {
		graph.Failf("want a short list of a fixed length, got %v", list.Type)
	}
	return size.Int()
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

// along shapes a list so that it broadcasts along one axis of x.
func (n *node) along(list, x value, axis int) value {
	fromAxisOn := x.KnownRank() - graph.Axis(axis, x.Rank())
	return n.Unsqueeze(list, ops.Sequence(fromAxisOn)[1:]...)
}

// positions returns each element's index along one axis of x, to be broadcast.
func (n *node) positions(x value, axis int) value { return n.along(n.UpTo(n.Dim(x, axis)), x, axis) }

// channelAxis returns where the channels of the first input are.
func (n *node) channelAxis() int {
	return generic.Pick(n.tag == nhwc || n.in(0).KnownRank() < 2, -1, 1)
}

// image returns the first input, which must have some rank, with its channels last.
func (n *node) image(rank int) value {
	return n.MoveAxis(n.Ranked(n.in(0), rank), rank, n.tag.channelAxis(), -1)
}

// restore puts the channels of an image back where the first input has them.
func (n *node) restore(y value) value {
	return n.MoveAxis(y, y.KnownRank(), -1, n.tag.channelAxis())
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
