package compile

import (
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// maxLinks keeps the blocks of a chain's values within the first-level cache.
const maxLinks = 32

// fuseChains makes one step of element-wise nodes whose values only they read.
func fuseChains(g *graph.Graph) *graph.Graph {
	users := g.Users()
	last, members := map[*graph.Node]*graph.Node{}, map[*graph.Node][]*graph.Node{}
	for _, n := range slices.Backward(g.Nodes) {
		if !ops.CanLink(n) {
			continue
		}
		y := n.Out[0]
		end := last[users[y][0]]
		// A smaller value is computed apart, once, and not again for each repeat.
		narrows := y.DType != tensor.Float32 && y.DType != tensor.Bool
		if end == nil || narrows || len(members[end]) == maxLinks || y.DType == tensor.Float32 && !sameShape(y, end.Out[0]) ||
			slices.ContainsFunc(users[y], func(user *graph.Node) bool { return last[user] != end }) {
			end = n
		}
		if end != n || y.DType != tensor.Bool {
			last[n], members[end] = end, append(members[end], n)
		}
	}
	return rewrite(g, func(w *graph.Rewriter, b *ops.Builder, n *graph.Node) []value {
		nodes := members[n]
		if len(nodes) < 2 {
			return nil
		}
		slices.Reverse(nodes)
		var values []value
		for _, member := range nodes {
			for _, v := range member.In {
				if last[v.Node] != n && !slices.Contains(values, v) {
					values = append(values, v)
				}
			}
		}
		in, chain := w.Values(values), ops.Chain{DType: n.Out[0].DType}
		for _, member := range nodes {
			link := ops.Link{Op: member.Op}
			for _, v := range member.In {
				link.Args = append(link.Args, slices.Index(values, v))
			}
			chain.Links, values = append(chain.Links, link), append(values, member.Out[0])
		}
		return b.Node(chain, in...)
	})
}
