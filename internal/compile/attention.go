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
	scores = scaled(as("product", node[ops.MatMul](nil, scaled(anything("q"), "q"), scaled(anything("k"), "k"))), "scores")
	// A score that is replaced by a huge negative number may as well have it added.
	floor = as("floor", such(func(v value) bool {
		x, ok := v.Scalar()
		return ok && x < -1e30
	}))
	selected = oneOf(is(ops.Where{}, anything("keep"), scores, floor), is(ops.Where{}, anything("drop"), floor, scores), scores)
	weights  = as("weights", node[ops.Softmax](nil, oneOf(add(selected, anything("mask")), selected)))
	guarded  = as("guard", is(ops.Where{}, is(ops.NotEqual, weights, weights), exactly(0), weights))
)

var attentionRules = []rule{
	{is(ops.MatMul{}, oneOf(guarded, weights), anything("v")), buildAttention},
	{as("y", node[ops.Transpose](nil, as("attention", node[ops.Attention](nil)))), putQueriesFirst},
	{as("attention", node[ops.Attention](nil, anything("q"), anything("k"), anything("v"), anything("mask"))), shrinkMask},
}

func buildAttention(m *match) value {
	q, k, v, softmax := m.get("q"), m.get("k"), m.get("v"), opOf[ops.Softmax](m, "weights")
	rank := m.old("weights").Rank()
	if q.Rank() < 2 || k.Rank() < 2 || v.Rank() < 2 || rank < 2 || softmax.Log || graph.Axis(softmax.Axis, rank) != rank-1 {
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
	if mask := attentionMask(m); mask != nil {
		return m.Op(op, q, k, v, mask)
	}
	return m.Op(op, q, k, v)
}

// attentionMask returns all that is added to the scores, or nil.
func attentionMask(m *match) value {
	mask, floor := m.get("mask"), m.get("floor")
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
	op, old := opOf[ops.Attention](m, "attention"), m.old("attention")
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

// joinProjections makes one product of those that turn one value into the
// queries, keys and values of attention, which can read views of the result.
func joinProjections(g *graph.Graph) *graph.Graph {
	users, siblings := g.Users(), map[*graph.Node][]*graph.Node{}
	for _, n := range g.Nodes {
		if _, ok := n.Op.(ops.Attention); !ok {
			continue
		}
		var group []*graph.Node
		for _, v := range n.In[:3] {
			if p := projection(v, users); p != nil && !slices.Contains(group, p) && (group == nil || joinable(group[0], p)) {
				group = append(group, p)
			}
		}
		for _, p := range group {
			siblings[p] = group
		}
	}
	joined := map[*graph.Node]value{}
	return rewrite(g, func(w *graph.Rewriter, b *ops.Builder, n *graph.Node) []value {
		group := siblings[n]
		if len(group) > 1 && joined[n] == nil {
			for i, part := range join(b, w.Value(n.In[0]), group) {
				joined[group[i]] = part
			}
		}
		return one(joined[n])
	})
}

// projection returns the product with constant weights that v alone is a view of.
func projection(v value, users map[value][]*graph.Node) *graph.Node {
	for ; v.Node != nil && len(users[v]) == 1; v = v.Node.In[0] {
		if fused, ok := ops.AsFused(v.Node.Op); ok {
			_, multiplies := fused.Core.(ops.MatMul)
			variable := slices.ContainsFunc(v.Node.In[1:], func(v value) bool { return v.Constant == nil })
			if multiplies && !variable && !fused.Residual && v.Node.In[1].Rank() == 2 {
				return v.Node
			}
		}
		if _, views := v.Node.Op.(ops.Viewer); !views {
			break
		}
	}
	return nil
}

func joinable(a, b *graph.Node) bool { return a.In[0] == b.In[0] && sameOp(a.Op, b.Op) }

func join(b *ops.Builder, x value, group []*graph.Node) []value {
	op, _ := ops.AsFused(group[0].Op)
	var weights, biases []value
	var widths []int
	for _, n := range group {
		weights, biases = append(weights, n.In[1]), append(biases, n.In[2:]...)
		widths = append(widths, n.In[1].Dims[ops.OutputAxis(op.Core)].Int())
	}
	in := ops.Operands[value]{X: x, W: b.Concat(ops.OutputAxis(op.Core), weights...)}
	if op.Bias {
		in.Bias = b.Concat(0, biases...)
	}
	return b.Node(ops.Split{Axis: -1, Parts: len(group)}, b.Fuse(op, in), ops.Ints(widths...))
}
