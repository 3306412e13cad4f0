package onnx

import (
	"cmp"

	"github.com/skiff/skiff/internal/format/onnxpb"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

func init() {
	register("com.microsoft",
		define("GroupQueryAttention", 1, groupQueryAttention).unless(func(n *onnxpb.Node) string {
			return cmp.Or(sets("sliding_window_cache", "qk_output")(n),
				feeds(12, "k_scale", "v_scale", "q_norm_weight", "k_norm_weight", "query_seqlens")(n))
		}),
		define("RotaryEmbedding", 1, rotateByCache).unless(sets("is_packed_batching")),
	)
}

func rotateByCache(n *node) value {
	x := n.in(0)
	positions := n.int64s(n.in(1))
	cos := n.Ranked(n.in(2), 2)
	flat, heads := x.KnownRank() != 4, 1
	if flat && n.flag("num_heads") {
		x, heads = n.splitHeads(x, n.count("num_heads")), 2
	} else if flat {
		x = n.ReshapeTo(n.Ranked(x, 3), n.Dims(x, 0, 2), ops.Ints(-1), n.Mul(n.Dim(cos, 1), ops.Int(2)))
		heads = 2
	}
	if positions.KnownRank() < 2 { // that of the first step
		positions = n.Unsqueeze(n.Add(n.UpTo(n.Dim(x, 3-heads)), n.scalar(positions)), 0)
	}
	y := n.rotateAt(x, heads, positions, cos, n.in(3), n.flag("interleaved"))
	if flat {
		return n.joinHeads(y)
	}
	return y
}

// rotateAt turns as much of each head as the tables are wide for, by their rows
// at positions, which is [batch, steps].
func (n *node) rotateAt(x value, headsAxis int, positions, cos, sin value, interleaved bool) value {
	cos, sin = n.Ranked(cos, 2), n.Ranked(sin, 2)
	// A negative position is sent out of range, and not counted from the end.
	positions = n.Where(n.Op(ops.Less, positions, ops.Int(0)), n.Sub(positions, n.Dim(cos, 0)), positions)
	rows := func(table value) value {
		return n.Unsqueeze(n.Op(ops.Gather{}, table, n.Ranked(positions, 2)), headsAxis)
	}
	if x.Dims[3].Equal(cos.Dims[1].Mul(graph.Int(2))) {
		return n.rotate(x, rows(cos), rows(sin), interleaved)
	}
	parts := n.Node(ops.Split{Axis: 3, Parts: 2}, x, n.Concat(0, n.Mul(n.Dim(cos, 1), ops.Int(2)), ops.Ints(-1)))
	return n.Concat(3, n.rotate(parts[0], rows(cos), rows(sin), interleaved), parts[1])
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
	parts := n.Node(ops.Split{Axis: 2, Parts: 3}, n.splitHeads(n.in(0), heads+2*shared), ops.Ints(heads, shared, shared))
	return parts[0], parts[1], parts[2]
}

func groupQueryAttention(n *node) []value {
	q, k, v := n.groupedProjections()
	// Taking the total from a shape lets all layers wait just once for its value.
	keys := n.UpTo(n.scalar(n.int64s(n.in(6))))
	steps, total := n.Dim(q, 1), n.Dim(keys, 0)
	lengths := n.Add(n.Reshape(n.int64s(n.in(5)), -1, 1), ops.Int(1))
	// The first prompt is padded on the right, and later steps are not padded.
	before := n.Where(n.Op(ops.Equal, steps, total), ops.Int(0), n.Sub(lengths, steps))
	positions := n.Add(before, n.UpTo(steps))
	if given := n.optional(9); given != nil { // the first prompt counts on from the first of them
		given = n.int64s(given)
		positions = n.Where(n.Op(ops.Equal, steps, total), n.Add(positions, n.Slice(n.list(given), 0, 0, 1)), given)
	}
	if n.flag("do_rotary") {
		turn := func(x value) value {
			return n.rotateAt(x, 2, positions, n.in(7), n.in(8), n.flag("rotary_interleaved"))
		}
		q, k = turn(q), turn(k)
	}
	extended := func(past int, x value) value {
		x = n.swapHeads(x)
		return n.Op(ops.Append{}, n.inOr(past, n.Slice(x, 2, 0, 0)), x, before, total)
	}
	presentKeys := extended(3, k)
	presentValues := extended(4, v)
	used := func(x value, axis int) value { return n.cut(n.Ranked(x, 4), axis, ops.Ints(0), total) }
	a := attending{q: n.swapHeads(q), k: used(presentKeys, 2), v: used(presentValues, 2), scale: n.float("scale", 0), causal: n.int("causal", 1) != 0}
	limit := n.float("softcap", 0)
	sinks := n.optional(11)
	if sinks == nil && n.int("smooth_softmax", 0) == 1 {
		sinks = ops.Filled(q.DType, []float64{0}, 1)
	}
	fused := limit <= 0 && sinks == nil
	a.bias = n.Unsqueeze(n.Hiding(n.keysSeen(a.causal, fused, keys, lengths, before, steps), q.DType), 1)
	if bias := n.optional(10); bias != nil {
		a.bias = n.Add(a.bias, used(bias, 3))
	}
	if !fused {
		a.weigh = func(scores value) value { return n.cappedSoftmax(scores, a.bias, limit, sinks) }
	}
	return []value{n.joinHeads(n.swapHeads(n.attendInGroups(a))), presentKeys, presentValues}
}

// keysSeen marks the keys that each query sees, as [batch, queries, keys]. Where
// a fused step can hide the later keys itself, it has only the last query's row.
func (n *node) keysSeen(causal, fused bool, keys, lengths, before, steps value) value {
	last := n.Op(ops.Max, n.Unsqueeze(n.Sub(lengths, ops.Int(1)), 1), ops.Int(0))
	if !causal {
		return n.Op(ops.LessOrEqual, keys, last)
	}
	first := ops.Ints(0)
	total := n.Dim(keys, 0)
	window := n.int("local_window_size", -1)
	if fused {
		alike := n.Op(ops.Equal, n.Add(n.list(n.Reduce(ops.Minimum, before, 0)), steps), total)
		if window > 0 {
			alike = n.Op(ops.And, alike, n.Op(ops.LessOrEqual, total, ops.Int(window)))
		}
		first = n.Where(alike, n.Sub(steps, ops.Int(1)), first)
	}
	queries := n.Unsqueeze(n.Add(before, n.Op(ops.Range{}, first, steps, ops.Int(1))), 2)
	// A query that is padding stands at the last real key, so that it sees some.
	queries = n.Op(ops.Min, queries, last)
	seen := n.Op(ops.LessOrEqual, keys, queries)
	if window > 0 {
		return n.Op(ops.And, seen, n.Op(ops.Less, n.Sub(queries, ops.Int(window)), keys))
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
	return n.Slice(n.Op(ops.Softmax{Axis: -1}, n.Concat(3, scores, sinks)), 3, 0, -1)
}
