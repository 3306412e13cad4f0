package compile

import (
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// scaled fits p, or p multiplied or divided by a number, which it names.
func scaled(p pattern, name string) pattern {
	return oneOf(mul(p, scalar("times "+name)), div(p, scalar("over "+name)), p)
}

var (
	products = as("product", node[ops.MatMul](nil, scaled(anything("q"), "q"), scaled(anything("k"), "k")))
	scores   = scaled(products, "scores")
	// A score that is replaced by a huge negative number may as well have it added.
	floor = as("floor", such(func(v value) bool {
		x, ok := v.Scalar()
		return ok && x < -1e30
	}))
	kept     = is(ops.Where{}, anything("keep"), scores, floor)
	dropped  = is(ops.Where{}, anything("drop"), floor, scores)
	selected = oneOf(kept, dropped, scores)
	biased   = add(scores, anything("bias"))
	added    = oneOf(add(oneOf(selected, biased), anything("mask")), selected)
	weights  = as("weights", node[ops.Softmax](nil, added))
	guarded  = as("guard", is(ops.Where{}, is(ops.NotEqual, weights, weights), exactly(0), weights))
	masked   = node[ops.Attention](nil, anything("q"), anything("k"), anything("v"), anything("mask"))
)

// DeBERTa has its heads in the batch, and parts the two only to hide padding and take the softmax.
var (
	parted        = as("parted", node[ops.Reshape](nil, as("sum", biased), anything("parted dims")))
	partedKept    = is(ops.Where{}, anything("keep"), parted, floor)
	partedDropped = is(ops.Where{}, anything("drop"), floor, parted)
	partedWeights = as("weights", node[ops.Softmax](nil, oneOf(partedKept, partedDropped)))
	rejoined      = as("rejoined", node[ops.Reshape](nil, partedWeights, anything("joined dims")))
)

var attentionRules = []rule{
	{is(ops.MatMul{}, oneOf(guarded, weights), anything("v")), buildAttention},
	{is(ops.MatMul{}, rejoined, anything("v")), buildPartedAttention},
	{as("y", node[ops.Transpose](nil, as("attention", node[ops.Attention](nil)))), putQueriesFirst},
	{as("attention", masked), shrinkMask},
}

func buildAttention(m *match) value { return attentionWithMask(m, attentionMask(m)) }

// buildPartedAttention has the bias go the way of the scores, up to the softmax, and makes that the mask.
func buildPartedAttention(m *match) value {
	sum, weights := m.old("sum"), m.old("weights")
	keepsRows := sum.Rank() > 0 && weights.Rank() > 0 && sum.Dims[sum.Rank()-1].Equal(weights.Dims[weights.Rank()-1])
	if !keepsRows || !sameShape(m.old("bias"), sum) || !sameShape(m.old("rejoined"), sum) {
		return nil
	}
	bias := m.Op(opOf[ops.Reshape](m, "parted"), m.get("bias"), m.get("parted dims"))
	if keep := m.get("keep"); keep != nil {
		bias = m.Where(keep, bias, m.get("floor"))
	} else {
		bias = m.Where(m.get("drop"), m.get("floor"), bias)
	}
	return attentionWithMask(m, m.Op(opOf[ops.Reshape](m, "rejoined"), bias, m.get("joined dims")))
}

// attentionWithMask takes what is added to the scores, which may be nil.
func attentionWithMask(m *match, mask value) value {
	q := m.get("q")
	k := m.get("k")
	v := m.get("v")
	softmax := opOf[ops.Softmax](m, "weights")
	rank := m.old("weights").Rank()
	if min(q.Rank(), k.Rank(), v.Rank(), rank) < 2 || softmax.Log || graph.Axis(softmax.Axis, rank) != rank-1 {
		return nil
	}
	if !opOf[ops.MatMul](m, "product").TransposeB {
		order := ops.Sequence(k.Rank())
		slices.Reverse(order[k.Rank()-2:])
		k = transpose(m.Builder, k, order)
	}
	if !k.Dims[k.Rank()-2].Equal(v.Dims[v.Rank()-2]) {
		return nil
	}
	op := ops.Attention{Scale: 1, ZeroNaN: m.old("guard") != nil}
	for _, name := range []string{"q", "k", "scores"} {
		op.Scale *= m.number("times "+name, 1) / m.number("over "+name, 1)
	}
	if mask != nil {
		return m.Op(op, q, k, v, mask)
	}
	return m.Op(op, q, k, v)
}

// attentionMask returns all that is added to the scores, or nil.
func attentionMask(m *match) value {
	mask, floor := m.get("mask"), m.get("floor")
	if bias := m.get("bias"); bias != nil {
		return m.Add(bias, mask)
	}
	if floor == nil {
		return mask
	}
	zero := ops.Scalar(floor.DType, 0)
	var selection value
	if keep := m.get("keep"); keep != nil {
		selection = m.Where(keep, zero, floor)
	} else {
		selection = m.Where(m.get("drop"), floor, zero)
	}
	if mask == nil {
		return selection
	}
	return m.Add(selection, mask)
}

func putQueriesFirst(m *match) value {
	op := opOf[ops.Attention](m, "attention")
	old := m.old("attention")
	order := ops.Sequence(max(old.Rank(), 3))
	slices.Reverse(order[len(order)-3 : len(order)-1])
	if _, perm := peel(m.old("y")); op.QueriesFirst || !slices.Equal(perm, order) {
		return nil
	}
	op.QueriesFirst = true
	return m.Op(op, m.get("attention").Node.In...)
}

// shrinkMask drops the repeating of a mask, which attention broadcasts itself.
func shrinkMask(m *match) value {
	mask := m.get("mask")
	for {
		if _, expands := graph.Producer[ops.Expand](mask); !expands {
			break
		}
		mask = mask.Node.In[0]
	}
	if mask == m.get("mask") {
		return nil
	}
	return m.Op(opOf[ops.Attention](m, "attention"), m.get("q"), m.get("k"), m.get("v"), mask)
}
