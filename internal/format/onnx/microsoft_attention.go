package onnx

import (
	"slices"

	"github.com/skiff/skiff/internal/format/onnxpb"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

func init() {
	register("com.microsoft",
		define("Attention", 1, projectAndAttend).unless(sets("do_rotary", "past_present_share_buffer")),
		define("MultiHeadAttention", 1, multiHeadAttention).
			unless(feeds(8, "past_sequence_length", "cache_indirection")),
	)
}

// sets objects to a node that has any of some attributes other than 0.
func sets(names ...string) func(*onnxpb.Node) string {
	return func(n *onnxpb.Node) string {
		for _, a := range n.Attributes {
			if slices.Contains(names, a.Name) && (a.Int != 0 || a.RefName != "") {
				return a.Name
			}
		}
		return ""
	}
}

// feeds objects to a node that has any of the inputs from one on.
func feeds(first int, names ...string) func(*onnxpb.Node) string {
	return func(n *onnxpb.Node) string {
		for i, name := range names {
			if first+i < len(n.Inputs) && n.Inputs[first+i] != "" {
				return name
			}
		}
		return ""
	}
}

func projectAndAttend(n *node) []value {
	x := n.Ranked(n.in(0), 3)
	weights := n.Ranked(n.in(1), 2)
	projected := n.Plus(n.Op(ops.MatMul{}, x, weights), n.optional(2))
	return n.selfAttention(projected, n.optional(3), n.optional(4), n.optional(5))
}

// selfAttention returns the output and the present state of Microsoft's
// Attention, given its queries, keys and values side by side. The rest may be nil.
func (n *node) selfAttention(projected, mask, past, bias value) []value {
	in := []value{projected}
	if widths := n.ints("qkv_hidden_sizes"); widths != nil {
		in = append(in, ops.Ints(widths...))
	}
	parts := n.Node(ops.Split{Axis: 2, Parts: 3}, in...)
	for i, part := range parts {
		parts[i] = n.swapHeads(n.splitHeads(part, n.count("num_heads")))
	}
	q, k, v := parts[0], parts[1], parts[2]
	if past != nil {
		halves := n.Node(ops.Split{Parts: 2}, n.Ranked(past, 5), ops.Ints(1, 1))
		k = n.Concat(2, n.Squeeze(halves[0], 0), k)
		v = n.Concat(2, n.Squeeze(halves[1], 0), v)
	}
	a := attending{q: q, k: k, v: v, scale: n.float("scale", 0), causal: n.flag("unidirectional")}
	a.bias = n.paddingBias(a, mask, bias)
	y := n.joinHeads(n.swapHeads(n.attendInGroups(a)))
	if !n.wants(1) {
		return []value{y}
	}
	return []value{y, n.Concat(0, n.Unsqueeze(k, 0), n.Unsqueeze(v, 0))}
}

func multiHeadAttention(n *node) []value {
	a := attending{scale: n.float("scale", 0)}
	a.q, a.k, a.v = n.projections()
	before := ops.Ints(0)
	last := a.q.Dims[2]
	if n.optional(6) != nil || n.optional(7) != nil {
		past := n.Ranked(n.in(6), 4)
		a.k = n.Concat(2, past, a.k)
		a.v = n.Concat(2, n.Ranked(n.in(7), 4), a.v)
		before = n.Dim(past, 2)
		last = last.Add(past.Dims[2])
	}
	a.bias = n.paddingBias(a, n.optional(4), n.optional(5))
	if causal := n.flag("unidirectional"); causal && last.Equal(a.k.Dims[2]) && !n.wants(3) {
		a.causal = true
	} else if causal {
		// A lone query sees every key, even if it is not the last.
		lone := n.Op(ops.Equal, n.Dim(a.q, 2), ops.Int(1))
		before = n.Where(lone, n.Dim(a.k, 2), before)
		keys := n.UpTo(n.Dim(a.k, 2))
		queries := n.Add(n.positions(a.q, 2), before)
		seen := n.Op(ops.LessOrEqual, keys, queries)
		causalBias := n.Unsqueeze(n.Hiding(seen, a.q.DType), 0, 1)
		a.bias = n.sumOf(a.bias, causalBias)
	}
	var biased value
	if n.wants(3) {
		a.weigh = func(scores value) value {
			biased = n.Plus(scores, a.bias)
			return n.Op(ops.Softmax{Axis: -1}, biased)
		}
	}
	y := n.joinHeads(n.swapHeads(n.attendInGroups(a)))
	return []value{y, a.k, a.v, biased}
}

// projections returns the queries, keys and values of MultiHeadAttention, heads
// first and with their bias.
func (n *node) projections() (q, k, v value) {
	unpack := func(x value, parts int) []value {
		ones := ops.Ints(slices.Repeat([]int{1}, parts)...)
		list := n.Node(ops.Split{Axis: 3, Parts: parts}, n.Ranked(x, 5), ones)
		for i := range list {
			list[i] = n.joinHeads(list[i])
		}
		return list
	}
	var parts []value
	switch {
	case n.optional(1) == nil:
		parts = unpack(n.in(0), 3)
	case n.optional(2) == nil:
		parts = append([]value{n.in(0)}, unpack(n.in(1), 2)...)
	default:
		parts = []value{n.in(0), n.in(1), n.in(2)}
	}
	bias := n.optional(3)
	start := ops.Ints(0)
	for i, x := range parts {
		if i > 0 && x.KnownRank() == 4 {
			continue // from a KV cache, and so with its bias already
		}
		x = n.Ranked(x, 3)
		if bias != nil {
			end := n.Add(start, n.Dim(x, 2))
			x = n.Add(x, n.cut(bias, 0, start, end))
			start = end
		}
		parts[i] = n.swapHeads(n.splitHeads(x, n.count("num_heads")))
	}
	return parts[0], parts[1], parts[2]
}

// paddingBias returns what a mask in any of Microsoft's forms and a bias add to
// the scores. Either may be nil.
func (n *node) paddingBias(a attending, mask, bias value) value {
	if bias != nil {
		bias = n.Ranked(bias, 4)
	}
	if mask == nil {
		return bias
	}
	keys := n.Dim(a.k, 2)
	marked := n.Op(ops.Less, ops.Like(mask, 0), mask)
	var seen value
	switch mask.KnownRank() {
	case 1:
		within := n.withinBounds(n.int64s(mask), n.Dim(a.q, 0), keys)
		seen = n.Unsqueeze(within, 1, 2)
	case 2:
		seen = n.Unsqueeze(marked, 1, 2)
	case 3:
		seen = n.Unsqueeze(marked, 1)
	case 4: // for the longest sequence that there can be
		firstQuery := n.Sub(keys, n.Dim(a.q, 2))
		rows := n.cut(marked, 2, firstQuery, keys)
		seen = n.cut(rows, 3, ops.Ints(0), keys)
	default:
		graph.Failf("the mask is %v, want 1 to 4 dimensions", mask.Type)
	}
	penalty := ops.Like(a.q, n.float("mask_filter_value", -10000))
	masking := n.Where(seen, ops.Like(a.q, 0), penalty)
	return n.Plus(masking, bias)
}

// withinBounds marks the keys of each sequence that count. Bounds lists their
// ends, and then nothing, their starts, or 2·batch+2 offsets that don't matter.
func (n *node) withinBounds(bounds, batch, keys value) value {
	length := n.Dim(bounds, 0)
	lengthWithOffsets := n.Add(n.Mul(batch, ops.Int(3)), ops.Int(2))
	hasOffsets := n.Op(ops.Equal, length, lengthWithOffsets)
	used := n.cut(bounds, 0, ops.Ints(0), n.Where(hasOffsets, batch, length))
	defaultStarts := n.expand(ops.Int(0), batch)
	rows := n.ReshapeTo(n.Concat(0, used, defaultStarts), ops.Ints(-1), batch, ops.Ints(1))
	positions := n.UpTo(keys)
	beforeEnd := n.Op(ops.Less, positions, n.At(rows, 0, 0))
	fromStart := n.Op(ops.LessOrEqual, n.At(rows, 0, 1), positions)
	return n.ReshapeTo(n.Op(ops.And, beforeEnd, fromStart), batch, keys)
}
