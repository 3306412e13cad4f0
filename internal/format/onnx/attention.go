package onnx

import (
	"math"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	register("",
		define("Attention", 23, attention),
		define("RotaryEmbedding", 23, rotaryEmbedding),
		define("LinearAttention", 27, linearAttention),
	)
}

// splitHeads returns [batch, steps, heads·depth] as [batch, steps, heads, depth].
func (n *node) splitHeads(x value, heads int) value {
	return n.ReshapeTo(n.Ranked(x, 3), n.Dims(x, 0, 2), ops.Ints(heads, -1))
}

// joinHeads undoes splitHeads.
func (n *node) joinHeads(x value) value {
	return n.ReshapeTo(x, n.Dims(x, 0, 2), n.ProductOf(n.Dims(x, 2, toEnd)))
}

func attention(n *node) []value {
	q, k, v := n.in(0), n.in(1), n.in(2)
	packed := q.Rank() == 3 || !q.Ranked && n.has("q_num_heads")
	headsFirst := func(x value, heads string) value {
		if packed {
			return n.swapHeads(n.splitHeads(x, n.count(heads)))
		}
		return n.Ranked(x, 4)
	}
	q = headsFirst(q, "q_num_heads")
	k = headsFirst(k, "kv_num_heads")
	v = headsFirst(v, "kv_num_heads")
	if n.optional(4) != nil || n.optional(5) != nil {
		k = n.Concat(2, n.Ranked(n.in(4), 4), k)
		v = n.Concat(2, n.Ranked(n.in(5), 4), v)
	}
	keys := n.shareHeads(k, q)
	values := n.shareHeads(v, q)
	bias := n.attentionBias(q, k)
	y, scores := n.attend(q, keys, values, bias, n.fusesCausality(q, k))
	if packed {
		y = n.joinHeads(n.swapHeads(y))
	}
	return []value{y, k, v, scores}
}

// shareHeads repeats each head of x for all the heads of q that use it.
func (n *node) shareHeads(x, q value) value {
	if x.Dims[1].Equal(q.Dims[1]) || x.Dims[1] == graph.Int(1) {
		return x
	}
	group := n.Div(n.Dim(q, 1), n.Dim(x, 1))
	repeated := n.expand(n.Unsqueeze(x, 2), group, ops.Ints(1, 1))
	return n.ReshapeTo(repeated, n.Dim(x, 0), n.Dim(q, 1), n.Dims(x, 2, 4))
}

// fusesCausality reports whether the operator can hide later keys itself, with no
// mask as large as the scores: it must have the last query at the last key.
func (n *node) fusesCausality(q, k value) bool {
	last := q.Dims[2]
	if past := n.optional(4); past != nil {
		last = last.Add(n.Ranked(past, 4).Dims[2])
	}
	return n.flag("is_causal") && n.optional(6) == nil && n.fusesAttention() && last.Equal(k.Dims[2])
}

func (n *node) fusesAttention() bool {
	return n.float("softcap", 0) <= 0 && !n.wants(3) && n.in(2).DType == n.in(0).DType
}

// maskBias returns a mask as a bias. One that is too short hides the keys past its end.
func (n *node) maskBias(mask, q, k, never value) value {
	if mask.DType == tensor.Bool {
		mask = n.Hiding(mask, q.DType)
	}
	bias := n.Cast(mask, q.DType)
	missing := n.Sub(n.Dim(k, 2), n.Dim(bias, -1))
	if count, ok := known(missing); ok && count <= 0 {
		return bias
	}
	after := n.Op(ops.Max, missing, ops.Int(0))
	amounts := n.Concat(0, ops.Ints(0), after)
	return n.Op(ops.Pad{}, bias, amounts, never, ops.Ints(-1))
}

// attentionBias returns what is added to the scores, or nil for nothing.
func (n *node) attentionBias(q, k value) value {
	var bias value
	never := ops.Like(q, math.Inf(-1))
	if mask := n.optional(3); mask != nil {
		bias = n.maskBias(mask, q, k, never)
	}
	allow := func(low, high value) {
		allowed := n.Op(ops.LessOrEqual, low, high)
		soFar := generic.Pick(bias == nil, ops.Like(q, 0), bias)
		bias = n.Where(allowed, soFar, never)
	}
	keys := n.UpTo(n.Dim(k, 2))
	queries := n.positions(q, 2)
	if past := n.optional(4); past != nil {
		queries = n.Add(queries, n.Dim(past, 2))
	}
	if lengths := n.optional(6); lengths != nil {
		lengths = n.along(n.Ranked(lengths, 1), q, 0)
		queries = n.Add(queries, n.Sub(lengths, n.Dim(q, 2)))
		allow(keys, n.Sub(lengths, ops.Int(1)))
	}
	if n.flag("is_causal") && !n.fusesCausality(q, k) {
		allow(keys, queries)
	}
	if reach := n.int("left_window_size", -1); reach >= 0 {
		allow(n.Sub(queries, keys), ops.Int(reach))
	}
	if reach := n.int("right_window_size", -1); reach >= 0 {
		allow(n.Sub(keys, queries), ops.Int(reach))
	}
	return bias
}

// overRootOfDepth divides x by the square root of the last dimension of q.
func (n *node) overRootOfDepth(x, q value) value {
	depth := n.Cast(n.Dim(q, -1), tensor.Float64)
	root := n.Apply(ops.Sqrt, depth)
	return n.Div(x, n.Cast(root, x.DType))
}

// attend returns the result and, if they are wanted, the scores at some stage.
func (n *node) attend(q, k, v, bias value, causal bool) (y, scores value) {
	scale := n.float("scale", 1)
	limit := n.float("softcap", 0)
	if depth := q.Dims[3]; !n.has("scale") && depth.IsConst() {
		scale = 1 / math.Sqrt(float64(depth.Int64()))
	} else if !n.has("scale") {
		q = n.overRootOfDepth(q, q)
	}
	if n.fusesAttention() {
		if bias == nil {
			return n.Op(ops.Attention{Scale: scale, Causal: causal}, q, k, v), nil
		}
		return n.Op(ops.Attention{Scale: scale, Causal: causal, ZeroNaN: true}, q, k, v, bias), nil
	}
	products := n.Op(ops.MatMul{TransposeB: true}, n.widen(q), n.widen(k))
	raw := n.Scale(products, scale)
	capped := raw
	if limit > 0 {
		capped = n.Op(ops.Unary{Fn: ops.ScaledTanh, Alpha: limit, Beta: 1 / limit}, raw)
	}
	biased := capped
	if bias != nil {
		biased = n.Add(capped, n.widen(bias))
	}
	hidden := n.Op(ops.Equal, n.Reduce(ops.Maximum, biased, -1), ops.Like(raw, math.Inf(-1)))
	weights := n.Where(hidden, ops.Like(raw, 0), n.Op(ops.Softmax{Axis: -1}, biased))
	stages := []value{raw, capped, biased, weights}
	stage := n.int("qk_matmul_output_mode", 0)
	if stage < 0 || stage >= len(stages) {
		graph.Failf("qk_matmul_output_mode is %d, want 0 to 3", stage)
	}
	y = n.Op(ops.MatMul{}, weights, n.Cast(v, raw.DType))
	return n.Cast(y, q.DType), n.Cast(stages[stage], q.DType)
}

func rotaryEmbedding(n *node) value {
	x := n.in(0)
	headsAxis := 1
	packed := x.Rank() == 3 || !x.Ranked && n.flag("num_heads")
	if packed {
		x = n.splitHeads(x, n.count("num_heads"))
		headsAxis = 2
	}
	x = n.Ranked(x, 4)
	table := func(input int) value {
		t := n.in(input)
		if positions := n.optional(3); positions != nil {
			t = n.Op(ops.Gather{}, t, positions)
		}
		return n.Unsqueeze(n.Ranked(t, 3), headsAxis)
	}
	y := x
	width := n.int("rotary_embedding_dim", 0)
	if width > 0 {
		y = n.Slice(x, 3, 0, width)
	}
	y = n.rotate(y, table(1), table(2), n.flag("interleaved"))
	if width > 0 {
		y = n.Concat(3, y, n.Slice(x, 3, width, toEnd))
	}
	if packed {
		return n.joinHeads(y)
	}
	return y
}

// rotate turns pairs along the last axis of x, which are neighbours if
// interleaved, and otherwise half the axis apart.
func (n *node) rotate(x, cos, sin value, interleaved bool) value {
	return n.Op(ops.Rotary{Interleaved: interleaved}, x, cos, sin)
}

// linearAttention keeps a [depth, width] state for each head, step by step.
func linearAttention(n *node) []value {
	rule := choice(n, "update_rule", "gated_delta", map[string]struct{ gated, delta bool }{
		"linear": {}, "gated": {gated: true}, "delta": {delta: true}, "gated_delta": {true, true},
	})
	heads := n.count("kv_num_heads")
	readers := n.count("q_num_heads")
	if readers%heads != 0 {
		graph.Failf("%d query heads cannot share %d key heads", readers, heads)
	}
	byHead := func(input int) value { return n.splitHeads(n.widen(n.in(input)), heads) }
	q := byHead(0)
	k := n.Unsqueeze(byHead(1), 3)
	v := n.Unsqueeze(byHead(2), 3)
	q = n.ReshapeTo(q, n.Dims(q, 0, 3), ops.Ints(readers/heads, -1))
	blank := n.expand(ops.Zero(n.in(0).DType), n.Dim(k, 0), ops.Ints(heads), n.Dim(k, 4), n.Dim(v, 4))
	past := n.inOr(3, blank)
	var decay, rate value
	if rule.gated {
		decay = n.Unsqueeze(n.Apply(ops.Exp, byHead(4)), 4)
	}
	if rule.delta {
		rate = n.Ranked(n.widen(n.in(5)), 3)
		rate = n.Unsqueeze(rate, 3, 4)
	}
	steps := n.Dim(q, 1)
	initial := n.Cast(n.Ranked(past, 4), q.DType)
	results := n.repeat(steps, []value{initial}, func(b body, trip value, carried []value) []value {
		now := func(x value) value { return b.Op(ops.Gather{Axis: 1}, b.use(x), trip) }
		state := carried[0]
		key := now(k)
		news := now(v)
		if rule.gated {
			state = b.Mul(state, now(decay))
		}
		if rule.delta {
			share := now(rate)
			recalled := b.Op(ops.MatMul{}, key, state)
			news = b.Mul(share, b.Sub(news, recalled))
		}
		written := b.Mul(b.Transpose(key, 0, 1, 3, 2), news)
		state = b.Add(state, written)
		return []value{state, b.Op(ops.MatMul{}, now(q), state)}
	})
	y := n.MoveAxis(results[1], 5, 0, 1)
	y = n.ReshapeTo(y, n.Dims(q, 0, 2), n.Mul(ops.Ints(readers), n.Dim(v, 4)))
	if scale := n.float("scale", 0); scale != 0 {
		y = n.Scale(y, scale)
	} else {
		y = n.overRootOfDepth(y, q)
	}
	return []value{n.Cast(y, n.in(0).DType), n.Cast(results[0], past.DType)}
}
