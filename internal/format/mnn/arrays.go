package mnn

import (
	"maps"
	"slices"

	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// MNN spells TensorFlow's arrays and ONNX's sequences alike. An operator's first input is a
// handle, which only TensorFlow needs, and its last is the array, which here is a sequence.

func init() {
	for kind, convert := range map[string]func(*node) []value{
		"TensorArray": newArray, "TensorArraySize": onArray(arraySize),
		"TensorArrayRead": onArray(readItem), "TensorArrayWrite": onArray(writeItem),
		"TensorArrayInsert": onArray(insertItem), "TensorArrayErase": onArray(eraseItem),
		"TensorArrayGather": onArray(gatherItems), "TensorArrayScatter": onArray(scatterItems),
		"TensorArraySplit": onArray(splitToItems), "TensorArrayConcat": onArray(concatItems),
	} {
		define(kind, "dynamic_size identical_element_shapes element_shape T=1 axis keepdims=1 new_axis", convert)
	}
}

// array is what all the states of one TensorArray share, in any subgraph.
type array struct {
	grows bool
	// blank is what an item holds until it is written: zeros, of rank 0 if the file gives no shape.
	blank value
	// ranks has those of the items that were declared or written, with -1 for one that is not known.
	ranks map[int]bool
}

func newArray(n *node) []value {
	dtype := working(n.dtype("T"))
	a := &array{grows: n.flag("dynamic_size"), blank: ops.Scalar(dtype, 0), ranks: map[int]bool{}}
	if dims := n.ints("element_shape"); len(dims) > 0 {
		a.ranks[len(dims)] = true
		if slices.Min(dims) >= 0 {
			a.blank = n.expand(a.blank, ops.Ints(dims...))
		}
	}
	items := n.lengthen(a, n.collect(dtype), n.scalar(n.in(0)))
	n.tags = slices.Repeat([]traits{{n.op.source.layout("defaultDimentionFormat"), a}}, 2)
	return []value{items, items}
}

// onArray hands a converter the node's array and its items.
func onArray(convert func(n *node, a *array, items value) value) func(*node) []value {
	return func(n *node) []value {
		last := max(len(n.inputs)-1, 0)
		items := n.in(last)
		state := n.inputs[last].traits
		if state.array == nil {
			graph.Failf("input %d is %v, want a TensorArray", last, items.Type)
		}
		y := convert(n, state.array, items)
		if y.Kind != graph.Sequence {
			state.array = nil
		}
		n.tags = []traits{state}
		return []value{y}
	}
}

func arraySize(n *node, _ *array, items value) value { return n.list(n.length(items)) }

func readItem(n *node, a *array, items value) value { return n.item(a, items, n.scalar(n.in(1))) }

func writeItem(n *node, a *array, items value) value {
	return n.write(a, items, n.scalar(n.in(1)), n.in(2))
}

func insertItem(n *node, a *array, items value) value {
	a.ranks[n.in(2).Rank()] = true
	return n.splice(items, n.scalar(n.in(1)), n.in(2))
}

func eraseItem(n *node, _ *array, items value) value { return n.splice(items, n.scalar(n.in(1)), nil) }

func gatherItems(n *node, a *array, items value) value { return n.stack(a, items, n.list(n.in(1))) }

func scatterItems(n *node, a *array, items value) value {
	indices, rows := n.list(n.in(1)), n.in(2)
	return n.repeat(n.Dim(indices, 0), items, func(c *format.Closure, trip, items value) value {
		return n.write(a, items, n.pick(c.Capture(indices), trip), n.pick(c.Capture(rows), trip))
	})
}

// splitToItems takes the length of each part, or one length for all but the last.
func splitToItems(n *node, a *array, _ value) value {
	x, axis, lengths := n.in(1), n.int("axis"), n.list(n.in(2))
	total := n.Dim(x, axis)
	if lengths.Size() == graph.Int(1) {
		count := n.Div(n.Add(total, n.Sub(lengths, ops.Int(1))), lengths)
		left := n.Sub(total, n.Mul(n.UpTo(count), lengths))
		lengths = n.Op(ops.Min, left, lengths)
	}
	starts := n.Op(ops.CumSum{Exclusive: true}, lengths, ops.Int(0))
	sum := n.Reduce(ops.Sum, lengths, 0)
	return n.repeat(n.Dim(lengths, 0), n.collect(x.DType), func(c *format.Closure, trip, items value) value {
		before := n.list(n.pick(c.Capture(starts), trip))
		length := n.list(n.pick(c.Capture(lengths), trip))
		after := n.Sub(c.Capture(sum), n.Add(before, length))
		thirds := n.settle(n.Concat(0, before, length, after), settleSteps)
		// Split refuses lengths that are negative or do not add up, which a slice would let pass.
		part := n.Node(ops.Split{Axis: axis, Parts: 3}, c.Capture(x), thirds)[1]
		if !n.flag("keepdims") {
			part = n.Squeeze(part, axis)
		}
		a.ranks[part.Rank()] = true
		return n.splice(items, trip, part)
	})
}

func concatItems(n *node, a *array, items value) value {
	axis := n.int("axis")
	if n.flag("new_axis") {
		stacked := n.stack(a, items, n.UpTo(n.length(items)))
		return n.MoveAxis(stacked, stacked.KnownRank(), 0, axis)
	}
	if list, known := listOf(items); known && len(list) > 0 {
		return n.Concat(axis, list...)
	}
	others := n.Sub(n.length(items), ops.Int(1))
	return n.repeat(others, n.item(a, items, ops.Int(0)), func(c *format.Closure, trip, joined value) value {
		return n.Concat(axis, joined, n.item(a, c.Capture(items), n.Add(trip, ops.Int(1))))
	})
}

// write replaces an item. An array that grows is first made long enough.
func (n *node) write(a *array, items, at, x value) value {
	a.ranks[x.Rank()] = true
	if list, known := listOf(items); known && len(list) == 0 {
		// The converter declares ONNX's sequences as floats, whatever they hold.
		items = n.collect(x.DType)
		a.blank = n.Cast(a.blank, x.DType)
	}
	if a.grows {
		items = n.lengthen(a, items, n.Add(at, ops.Int(1)))
	}
	return n.splice(n.splice(items, at, nil), at, x)
}

// lengthen adds blank items until there are at least so many.
func (n *node) lengthen(a *array, items, length value) value {
	missing := n.Sub(length, n.length(items))
	return n.repeat(missing, items, func(_ *format.Closure, _, items value) value {
		return n.splice(items, n.length(items), a.blank)
	})
}

// item returns one, with its rank if all have the same.
func (n *node) item(a *array, items, at value) value {
	list, _ := listOf(items)
	var x value
	if i, known := n.known(at); known && i >= -len(list) && i < len(list) {
		x = list[graph.Axis(i, len(list))]
	} else {
		x = n.Op(ops.ItemAt{Item: *items.Item}, items, at)
	}
	ranks := slices.Collect(maps.Keys(a.ranks))
	if len(ranks) != 1 || ranks[0] < 0 {
		return x
	}
	if x == a.blank && x.Rank() != ranks[0] {
		graph.Failf("it reads an item that was never written, and the array has no whole element_shape for its zeros")
	}
	return n.Ranked(x, ranks[0])
}

// stack joins the items at some indices along a new first axis.
func (n *node) stack(a *array, items, indices value) value {
	count := n.Dim(indices, 0)
	if trips, known := n.known(count); known && trips > 0 && trips <= maxUnrolled {
		rows := make([]value, trips)
		for i := range rows {
			rows[i] = n.Unsqueeze(n.item(a, items, n.pick(indices, ops.Int(i))), 0)
		}
		return n.Concat(0, rows...)
	}
	step := func(c *format.Closure, trip, going value, _ []value) []value {
		return []value{going, n.item(a, c.Capture(items), n.pick(c.Capture(indices), trip))}
	}
	return format.Loop(&n.Builder, count, ops.Scalar(tensor.Bool, 1), nil, step)[0]
}
