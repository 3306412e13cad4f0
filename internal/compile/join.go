package compile

import (
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// joinProjections makes one product of those that turn one value into the
// queries, keys and values of attention, which can read views of the result.
func joinProjections(g *graph.Graph) *graph.Graph {
	users, siblings := g.Users(), map[*graph.Node][]*graph.Node{}
	for _, n := range g.Nodes {
		if !attends(n.Op) {
			continue
		}
		var group []*graph.Node
		for _, v := range n.In[:3] {
			p := projection(v, users)
			if p != nil && !slices.Contains(group, p) && (group == nil || joinable(group[0], p)) {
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

func attends(op graph.Op) bool {
	switch op.(type) {
	case ops.Attention, ops.SequenceAttention:
		return true
	}
	return false
}

// projection returns the product with constant weights that v alone is a view of.
func projection(v value, users map[value][]*graph.Node) *graph.Node {
	for ; v.Node != nil && len(users[v]) == 1; v = v.Node.In[0] {
		if fused, ok := ops.AsFused(v.Node.Op); ok {
			_, multiplies := fused.Core.(ops.MatMul)
			if multiplies && allConstant(v.Node.In[1:]) && !fused.Residual && v.Node.In[1].Rank() == 2 {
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
		weights = append(weights, n.In[1])
		biases = append(biases, n.In[2:]...)
		widths = append(widths, n.In[1].Dims[ops.OutputAxis(op.Core)].Int())
	}
	in := ops.Operands[value]{X: x, W: b.Concat(ops.OutputAxis(op.Core), weights...)}
	if op.Bias {
		in.Bias = b.Concat(0, biases...)
	}
	return b.Node(ops.Split{Axis: -1, Parts: len(group)}, b.Fuse(op, in), ops.Ints(widths...))
}
