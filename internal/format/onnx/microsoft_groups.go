package onnx

import (
	"cmp"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/format/onnxpb"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

func init() {
	register("com.microsoft",
		define("GroupQueryAttention", 1, groupQueryAttention).unless(groupQueryLacks),
		define("RotaryEmbedding", 1, rotateByCache).unless(sets("is_packed_batching")),
	)
}

func groupQueryLacks(n *onnxpb.Node) string {
	attribute := sets("sliding_window_cache", "qk_output")(n)
	input := feeds(12, "k_scale", "v_scale", "q_norm_weight", "k_norm_weight", "query_seqlens")(n)
	return cmp.Or(attribute, input)
}

func rotateByCache(n *node) value {
	x := n.in(0)
	positions := n.int64s(n.in(1))
	cos := n.Ranked(n.in(2), 2)
	flat := x.KnownRank() != 4
	headsAxis := generic.Pick(flat, 2, 1)
	stepsAxis := generic.Pick(flat, 1, 2)
	if flat && n.flag("num_heads") {
		x = n.splitHeads(x, n.count("num_heads"))
	} else if flat {
		x = n.ReshapeTo(n.Ranked(x, 3), n.Dims(x, 0, 2), ops.Ints(-1), n.rotatedWidth(cos))
	}
	if positions.KnownRank() < 2 { // that of the first step
		steps := n.UpTo(n.Dim(x, stepsAxis))
		positions = n.Unsqueeze(n.Add(steps, n.scalar(positions)), 0)
	}
	y := n.rotateAt(x, headsAxis, positions, cos, n.in(3), n.flag("interleaved"))
	if flat {
		return n.joinHeads(y)
	}
	return y
}

// rotatedWidth returns how many elements of a head a table turns: a pair for each column.
func (n *node) rotatedWidth(table value) value { return n.Mul(n.Dim(table, 1), ops.Int(2)) }

// rotateAt turns as much of each head as the tables are wide for, by their rows
// at positions, which is [batch, steps].
func (n *node) rotateAt(x value, headsAxis int, positions, cos, sin value, interleaved bool) value {
	x = n.Ranked(x, 4)
	cos = n.Ranked(cos, 2)
	sin = n.Ranked(sin, 2)
	// A negative position is sent out of range, and not counted from the end.
	negative := n.Op(ops.Less, positions, ops.Int(0))
	outOfRange := n.Sub(positions, n.Dim(cos, 0))
	positions = n.Where(negative, outOfRange, positions)
	rows := func(table value) value {
		return n.Unsqueeze(n.take(table, n.Ranked(positions, 2)), headsAxis)
	}
	if x.Dims[3].Equal(cos.Dims[1].Mul(graph.Int(2))) {
		return n.rotate(x, rows(cos), rows(sin), interleaved)
	}
	widths := n.Concat(0, n.rotatedWidth(cos), ops.Ints(-1))
	parts := n.Node(ops.Split{Axis: 3, Parts: 2}, x, widths)
	turned := n.rotate(parts[0], rows(cos), rows(sin), interleaved)
	return n.Concat(3, turned, parts[1])
}

// groupedProjections returns the queries, keys and values, as [batch, steps, heads, depth].
func (n *node) groupedProjections() (q, k, v value) {
	heads := n.count("num_heads")
	shared := n.count("kv_num_heads")
	if heads%shared != 0 {
		graph.Failf("%d query heads cannot share %d key heads", heads, shared)
	}
	if n.optional(1) != nil || n.optional(2) != nil {
		return n.splitHeads(n.in(0), heads), n.splitHeads(n.in(1), shared), n.splitHeads(n.in(2), shared)
	}
	packed := n.splitHeads(n.in(0), heads+2*shared)
	parts := n.Node(ops.Split{Axis: 2, Parts: 3}, packed, ops.Ints(heads, shared, shared))
	return parts[0], parts[1], parts[2]
}

// extents says where the new steps stand in the KV cache.
type extents struct {
	keys         value // the positions in the longest sequence
	steps, total value // how many steps are new, and how many keys there are
	// lengths and before are [batch, 1]: the length of each sequence with and without the new steps.
	lengths, before value
}

func (n *node) cacheExtents(q value) (e extents) {
	// Taking the total from a shape lets all layers wait just once for its value.
	stated := n.scalar(n.int64s(n.in(6)))
	e.keys = n.UpTo(stated)
	e.steps = n.Dim(q, 1)
	e.total = n.Dim(e.keys, 0)
	lastKeys := n.Reshape(n.int64s(n.in(5)), -1, 1)
	e.lengths = n.Add(lastKeys, ops.Int(1))
	// The first prompt is padded on the right, and later steps are not padded.
	e.before = n.Where(n.isFirstPrompt(e), ops.Int(0), n.Sub(e.lengths, e.steps))
	return e
}

func (n *node) isFirstPrompt(e extents) value { return n.Op(ops.Equal, e.steps, e.total) }

// stepPositions returns the position of each new step, as [batch, steps].
func (n *node) stepPositions(e extents) value {
	positions := n.Add(e.before, n.UpTo(e.steps))
	given := n.optional(9)
	if given == nil {
		return positions
	}
	// The first prompt counts on from the first position that is given.
	given = n.int64s(given)
	isFirst := n.isFirstPrompt(e)
	start := n.Slice(n.list(given), 0, 0, 1)
	return n.Where(isFirst, n.Add(positions, start), given)
}

func groupQueryAttention(n *node) []value {
	q, k, v := n.groupedProjections()
	e := n.cacheExtents(q)
	positions := n.stepPositions(e)
	if n.flag("do_rotary") {
		turn := func(x value) value {
			return n.rotateAt(x, 2, positions, n.in(7), n.in(8), n.flag("rotary_interleaved"))
		}
		q = turn(q)
		k = turn(k)
	}
	extended := func(past int, x value) value {
		x = n.swapHeads(x)
		cache := n.inOr(past, n.Slice(x, 2, 0, 0))
		return n.Op(ops.Append{}, cache, x, e.before, e.total)
	}
	presentKeys := extended(3, k)
	presentValues := extended(4, v)
	used := func(x value, axis int) value { return n.cut(n.Ranked(x, 4), axis, ops.Ints(0), e.total) }
	a := attending{
		q:      n.swapHeads(q),
		k:      used(presentKeys, 2),
		v:      used(presentValues, 2),
		scale:  n.float("scale", 0),
		causal: n.int("causal", 1) != 0,
	}
	limit := n.float("softcap", 0)
	sinks := n.optional(11)
	if sinks == nil && n.int("smooth_softmax", 0) == 1 {
		sinks = ops.Filled(q.DType, []float64{0}, 1)
	}
	fused := limit <= 0 && sinks == nil
	seen := n.keysSeen(e, a.causal, fused)
	a.bias = n.Unsqueeze(n.Hiding(seen, q.DType), 1)
	if bias := n.optional(10); bias != nil {
		a.bias = n.Add(a.bias, used(bias, 3))
	}
	if !fused {
		a.weigh = func(scores value) value { return n.cappedSoftmax(scores, a.bias, limit, sinks) }
	}
	y := n.joinHeads(n.swapHeads(n.attendInGroups(a)))
	return []value{y, presentKeys, presentValues}
}

// keysSeen marks the keys that each query sees, as [batch, queries, keys]. Where
// a fused step can hide the later keys itself, it has only the last query's row.
func (n *node) keysSeen(e extents, causal, fused bool) value {
	last := n.Unsqueeze(n.Sub(e.lengths, ops.Int(1)), 1)
	last = n.Op(ops.Max, last, ops.Int(0))
	if !causal {
		return n.Op(ops.LessOrEqual, e.keys, last)
	}
	first := ops.Ints(0)
	total := n.Dim(e.keys, 0)
	window := n.int("local_window_size", -1)
	if fused {
		shortest := n.list(n.Reduce(ops.Minimum, e.before, 0))
		alike := n.Op(ops.Equal, n.Add(shortest, e.steps), total)
		if window > 0 {
			withinWindow := n.Op(ops.LessOrEqual, total, ops.Int(window))
			alike = n.Op(ops.And, alike, withinWindow)
		}
		first = n.Where(alike, n.Sub(e.steps, ops.Int(1)), first)
	}
	rows := n.Op(ops.Range{}, first, e.steps, ops.Int(1))
	queries := n.Unsqueeze(n.Add(e.before, rows), 2)
	// A query that is padding stands at the last real key, so that it sees some.
	queries = n.Op(ops.Min, queries, last)
	seen := n.Op(ops.LessOrEqual, e.keys, queries)
	if window > 0 {
		recent := n.Op(ops.Less, n.Sub(queries, ops.Int(window)), e.keys)
		return n.Op(ops.And, seen, recent)
	}
	return seen
}

// cappedSoftmax keeps scores within a limit, if that is positive, and lets each
// head's sink take a share of the weights, if there are sinks.
func (n *node) cappedSoftmax(scores, bias value, limit float64, sinks value) value {
	if limit > 0 {
		scores = n.Op(ops.Unary{Fn: ops.ScaledTanh, Alpha: limit, Beta: 1 / limit}, scores)
	}
	scores = n.Add(scores, bias)
	if sinks == nil {
		return n.Op(ops.Softmax{Axis: -1}, scores)
	}
	sinks = n.expand(n.Reshape(sinks, -1, 1, 1), n.Dims(scores, 0, 3), ops.Ints(1))
	weights := n.Op(ops.Softmax{Axis: -1}, n.Concat(3, scores, sinks))
	return n.Slice(weights, 3, 0, -1)
}
