package mnn

import (
	"slices"

	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// A short sequence whose items are known before the model runs is kept as a list of values. Their
// shapes then stay known, and the sequence itself is never made. Any other is built as the model runs.

// maxUnrolled is the length of the longest such list.
const maxUnrolled = 256

// settleSteps is how far back a position is followed to constants.
const settleSteps = 10

func (n *node) collect(dtype tensor.DType, list ...value) value {
	return n.Op(ops.Collect{Kind: graph.Sequence, Item: graph.Type{DType: dtype}}, list...)
}

// listOf returns the items of a sequence, if they are known.
func listOf(items value) ([]value, bool) {
	if _, ok := graph.Producer[ops.Collect](items); ok {
		return items.Node.In, true
	}
	return nil, false
}

// known returns the one integer in x, if that does not depend on the inputs.
func (n *node) known(x value) (int, bool) {
	if numbers, ok := n.settle(x, settleSteps).Ints(); ok && len(numbers) == 1 {
		return numbers[0], true
	}
	return 0, false
}

// pick returns one row of x.
func (n *node) pick(x, at value) value { return n.settle(n.Op(ops.Gather{}, x, at), settleSteps) }

func (n *node) length(items value) value {
	if list, known := listOf(items); known {
		return ops.Int(len(list))
	}
	return n.Op(ops.Length{}, items)
}

// splice inserts x at a position, or removes the item there if x is nil.
func (n *node) splice(items, at, x value) value {
	list, listed := listOf(items)
	i, known := n.known(at)
	if i < 0 {
		i += len(list)
	}
	unrolls := listed && known && i >= 0
	switch {
	case x == nil && unrolls && i < len(list):
		return n.collect(items.Item.DType, slices.Concat(list[:i], list[i+1:])...)
	case x == nil:
		return n.Op(ops.Splice{}, items, at)
	case unrolls && i <= len(list) && len(list) < maxUnrolled:
		return n.collect(x.DType, slices.Concat(list[:i], []value{x}, list[i:])...)
	}
	return n.Op(ops.Splice{}, items, at, x)
}

// repeat carries a value through some trips. A count that is not positive means none.
func (n *node) repeat(count, carried value, step func(c *format.Closure, trip, carried value) value) value {
	if trips, known := n.known(count); known && trips <= maxUnrolled && trips < n.scope.credit/2 {
		for trip := range trips {
			n.scope.credit--
			carried = step(nil, ops.Int(trip), carried)
		}
		return carried
	}
	body := func(c *format.Closure, trip, going value, carried []value) []value {
		return []value{going, step(c, trip, carried[0])}
	}
	return format.Loop(&n.Builder, count, ops.Scalar(tensor.Bool, 1), []value{carried}, body)[0]
}
