package compile

import (
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// maxLinks keeps the blocks of a chain's values within the first-level cache.
const maxLinks = 32

// fuseChains makes one step of element-wise nodes whose values only they read.
func fuseChains(g *graph.Graph) *graph.Graph {
	chains := findChains(g)
	return rewrite(g, func(w *graph.Rewriter, b *ops.Builder, n *graph.Node) []value {
		if len(chains.members[n]) < 2 {
			return nil
		}
		op, in := chains.build(n)
		return b.Node(op, w.Values(in)...)
	})
}

// chains are known by their last nodes.
type chains struct {
	last    map[*graph.Node]*graph.Node
	members map[*graph.Node][]*graph.Node // backwards
}

func findChains(g *graph.Graph) chains {
	users := g.Users()
	c := chains{last: map[*graph.Node]*graph.Node{}, members: map[*graph.Node][]*graph.Node{}}
	for _, n := range slices.Backward(g.Nodes) {
		if !ops.CanLink(n) || computesShapes(n) {
			continue
		}
		y := n.Out[0]
		end := c.last[users[y][0]]
		if !c.canJoin(y, users[y], end) {
			end = n
		}
		c.last[n] = end
		c.members[end] = append(c.members[end], n)
	}
	return c
}

// computesShapes reports whether a node may be arithmetic on dimensions, which shape rules follow only outside chains.
func computesShapes(n *graph.Node) bool {
	y := n.Out[0]
	return y.DType != tensor.Float32 && (!y.Ranked || y.Static() && y.Rank() <= 1 && y.Size().Int() <= graph.MaxElems)
}

// canJoin reports whether a value can be made within the chain that ends at a node.
func (c chains) canJoin(y value, users []*graph.Node, end *graph.Node) bool {
	isOutside := func(user *graph.Node) bool { return c.last[user] != end }
	if end == nil || len(c.members[end]) == maxLinks || slices.ContainsFunc(users, isOutside) {
		return false
	}
	// A smaller value is computed apart, once, and not again for each repeat.
	return sameShape(y, end.Out[0])
}

// build returns the chain that ends at a node, and its inputs.
func (c chains) build(end *graph.Node) (op ops.Chain, in []value) {
	for _, member := range slices.Backward(c.members[end]) {
		for _, v := range member.In {
			if c.last[v.Node] != end && !slices.Contains(in, v) {
				in = append(in, v)
			}
		}
	}
	values := slices.Clone(in)
	for _, member := range slices.Backward(c.members[end]) {
		args := generic.Map(member.In, func(v value) int { return slices.Index(values, v) })
		op.Links = append(op.Links, ops.Link{Op: member.Op, Args: args, DType: member.Out[0].DType})
		values = append(values, member.Out[0])
	}
	return op, in
}
