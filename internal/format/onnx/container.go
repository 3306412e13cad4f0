package onnx

import (
	"slices"

	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/format/onnxpb"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	register("",
		define("SequenceEmpty", 11, func(n *node) value {
			return n.collect(graph.Sequence, graph.Type{DType: n.dtype("dtype", tensor.Float32)})
		}),
		define("SequenceConstruct", 11, sequenceConstruct),
		define("SequenceLength", 11, func(n *node) value { return n.length(n.in(0)) }),
		define("SequenceAt", 11, func(n *node) value { return n.item(n.in(0), n.in(1)) }),
		define("SequenceInsert", 11, sequenceInsert),
		define("SequenceErase", 11, sequenceErase),
		define("SplitToSequence", 11, splitToSequence),
		define("ConcatFromSequence", 11, concatFromSequence),
		define("SequenceMap", 17, sequenceMap),

		define("Optional", 15, optional),
		define("OptionalHasElement", 15, optionalHasElement),
		define("OptionalGetElement", 15, optionalGetElement),
	)
}

// maxUnrolled is the length up to which a sequence is built item by item, which
// keeps the items' shapes known, and not by a loop.
const maxUnrolled = 256

func (n *node) collect(kind graph.Kind, item graph.Type, items ...value) value {
	unshaped := graph.Type{Kind: item.Kind, DType: item.DType, Item: item.Item}
	return n.Op(ops.Collect{Kind: kind, Item: unshaped}, items...)
}

// itemsOf returns the items of a container that was made of a fixed list.
func itemsOf(container value) ([]value, bool) {
	if op, ok := graph.Producer[ops.Collect](container); ok && op.Kind != graph.Map {
		return container.Node.In, true
	}
	return nil, false
}

func itemType(container value) graph.Type {
	if container.Item == nil || container.Kind == graph.Map {
		graph.Failf("want a sequence or an optional, got %v", container.Type)
	}
	return *container.Item
}

func (n *node) length(container value) value {
	if items, ok := itemsOf(container); ok {
		return ops.Int(len(items))
	}
	return n.Op(ops.Length{}, container)
}

func (n *node) item(container, position value) value {
	items, _ := itemsOf(container)
	if at, ok := known(position); ok && at >= -len(items) && at < len(items) {
		return items[graph.Axis(at, len(items))]
	}
	return n.Op(ops.ItemAt{Item: itemType(container)}, container, position)
}

func (n *node) insert(sequence, position, x value) value {
	items, fixed := itemsOf(sequence)
	at, isKnown := known(position)
	if isKnown && fixed && at >= 0 && at <= len(items) && len(items) < maxUnrolled {
		longer := slices.Concat(items[:at], []value{x}, items[at:])
		return n.collect(graph.Sequence, itemType(sequence), longer...)
	}
	return n.Op(ops.Splice{}, sequence, position, x)
}

func sequenceConstruct(n *node) value { return n.collect(graph.Sequence, n.in(0).Type, n.rest(0)...) }

func sequenceInsert(n *node) value {
	sequence := n.in(0)
	position := n.inOr(2, n.length(sequence))
	return n.insert(sequence, position, n.in(1))
}

func sequenceErase(n *node) value { return n.Op(ops.Splice{}, n.in(0), n.inOr(1, ops.Int(-1))) }

// partLengths lists the lengths of the parts of a total. Every part but the last has the same.
func (n *node) partLengths(total, each value) value {
	roundedUp := n.Add(total, n.Sub(each, ops.Int(1)))
	count := n.Div(roundedUp, each)
	var indices value
	if parts, ok := known(count); ok && parts >= 0 && parts <= maxUnrolled {
		indices = ops.Ints(ops.Sequence(parts)...)
	} else {
		indices = n.UpTo(count)
	}
	left := n.Sub(total, n.Mul(indices, each))
	return n.Op(ops.Min, left, each)
}

func splitToSequence(n *node) value {
	x := n.in(0)
	axis := n.int("axis", 0)
	given := n.optional(1)
	lengths := n.int64s(n.inOr(1, ops.Int(1)))
	total := n.Dim(x, axis)
	if lengths.KnownRank() == 0 {
		lengths = n.partLengths(total, lengths)
	}
	finish := func(n *node, part value) value {
		if given == nil && n.int("keepdims", 1) == 0 {
			return n.Squeeze(part, axis)
		}
		return part
	}
	if count := lengths.Size(); count.IsConst() && count.Int() > 0 && count.Int() <= maxUnrolled {
		var parts []value
		for _, part := range n.Node(ops.Split{Axis: axis, Parts: count.Int()}, x, lengths) {
			parts = append(parts, finish(n, part))
		}
		return n.collect(graph.Sequence, x.Type, parts...)
	}
	initial := []value{n.collect(graph.Sequence, x.Type), ops.Ints(0)}
	return n.repeat(n.size(lengths), initial, func(b body, trip value, carried []value) []value {
		sequence, start := carried[0], carried[1]
		length := b.Op(ops.Gather{}, b.use(lengths), trip)
		end := b.Add(start, length)
		part := finish(b.node, b.cut(b.use(x), axis, start, end))
		return []value{b.insert(sequence, trip, part), end}
	})[0]
}

func concatFromSequence(n *node) value {
	sequence := n.in(0)
	axis := n.need("axis").int("axis", 0)
	prepare := func(n *node, item value) value {
		if n.flag("new_axis") {
			return n.Unsqueeze(item, axis)
		}
		return item
	}
	if items, ok := itemsOf(sequence); ok && len(items) > 0 {
		parts := make([]value, len(items))
		for i, item := range items {
			parts[i] = prepare(n, item)
		}
		return n.Concat(axis, parts...)
	}
	first := prepare(n, n.item(sequence, ops.Int(0)))
	others := n.Sub(n.length(sequence), ops.Int(1))
	return n.repeat(others, []value{first}, func(b body, trip value, carried []value) []value {
		next := b.item(b.use(sequence), b.Add(trip, ops.Int(1)))
		return []value{b.Concat(axis, carried[0], prepare(b.node, next))}
	})[0]
}

func sequenceMap(n *node) []value {
	g := n.subgraph("body")
	in := n.rest(0)
	apply := func(b body, trip value) []value {
		arguments := make([]value, len(in))
		for i, v := range in {
			arguments[i] = b.use(v)
			if v.Kind == graph.Sequence {
				arguments[i] = b.item(arguments[i], trip)
			}
		}
		return b.run(g, arguments...)
	}
	// A trial tells the types of the sequences, which start empty.
	c := &format.Closure{}
	trial := apply(n.bodyIn(c), c.Input("trip", graph.TensorType(tensor.Int64)))
	var empty []value
	for _, result := range trial {
		empty = append(empty, n.collect(graph.Sequence, result.Type))
	}
	return n.repeat(n.length(n.in(0)), empty, func(b body, trip value, carried []value) []value {
		results := apply(b, trip)
		for i := range results {
			results[i] = b.insert(carried[i], trip, results[i])
		}
		return results
	})
}

func optional(n *node) value {
	if x := n.optional(0); x != nil {
		return n.collect(graph.Optional, x.Type, x)
	}
	t, err := typeOf(n.mustAttribute("type", onnxpb.AttrType).Type)
	graph.Check(err)
	return n.collect(graph.Optional, t)
}

func optionalHasElement(n *node) value {
	x := n.optional(0)
	if x == nil || x.Kind != graph.Optional {
		return truth(x != nil)
	}
	return n.Op(ops.Less, ops.Int(0), n.length(x))
}

func optionalGetElement(n *node) value {
	x := n.in(0)
	if x.Kind != graph.Optional {
		return x
	}
	return n.item(x, ops.Int(0))
}
