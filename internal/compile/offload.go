package compile

import (
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// offload makes a group of each run of nodes that a vendor's place has kernels for. The
// values within a group never leave the place.
func (c *Compiler) offload(g *graph.Graph) *graph.Graph {
	if c.backend.Offloads == nil {
		return g
	}
	g = c.exposeProducts(g)
	users := g.Users()
	endingAt := map[*graph.Node][]*graph.Node{}
	for _, run := range c.offloadedRuns(g) {
		endingAt[run[len(run)-1]] = run
	}
	return rewrite(g, func(w *graph.Rewriter, b *ops.Builder, n *graph.Node) []value {
		run := endingAt[n]
		if run == nil {
			return nil
		}
		results := readOutside(run, users)
		group, in := ops.NewGroup(run, results)
		b.Origin = run[0].Origin
		for i, v := range b.Node(group, w.Values(in)...) {
			w.Replace(results[i], v)
		}
		return w.Values(n.Out)
	})
}

func (c *Compiler) isOffloaded(n *graph.Node) bool {
	if c.backend.Offloads == nil {
		return false
	}
	_, ok := c.backend.Offloads(n)
	return ok
}

// exposeProducts replaces attention by its definition, if the place has a kernel for its products.
func (c *Compiler) exposeProducts(g *graph.Graph) *graph.Graph {
	isOffloadedProduct := func(n *graph.Node) bool { return !isNoProduct(n) && c.isOffloaded(n) }
	return rewrite(g, func(w *graph.Rewriter, b *ops.Builder, n *graph.Node) []value {
		op, isAttention := n.Op.(ops.Attention)
		in := w.Values(n.In)
		if !isAttention || !allRanked(in) {
			return nil
		}
		out := op.Expand(b, in)
		if !slices.ContainsFunc(graph.Between(in, out), isOffloadedProduct) {
			return nil
		}
		return out
	})
}

// offloadedRuns returns lists of nodes that can each be computed when the last of them is.
func (c *Compiler) offloadedRuns(g *graph.Graph) (runs [][]*graph.Node) {
	var run []*graph.Node
	isInRun := map[*graph.Node]bool{}
	end := func() {
		if run != nil {
			runs = append(runs, run)
		}
		run = nil
		clear(isInRun)
	}
	for _, n := range g.Nodes {
		operands, offloaded := c.backend.Offloads(n)
		for i, v := range n.In {
			neededOnHost := !offloaded || !slices.Contains(operands, i)
			if neededOnHost && isInRun[v.Node] {
				end()
			}
		}
		if offloaded {
			run = append(run, n)
			isInRun[n] = true
		}
	}
	end()
	return runs
}

// readOutside returns the values of some nodes that others read, or that are results of the graph.
func readOutside(nodes []*graph.Node, users map[value][]*graph.Node) (values []value) {
	isInside := map[*graph.Node]bool{}
	for _, n := range nodes {
		isInside[n] = true
	}
	for _, n := range nodes {
		for _, v := range n.Out {
			if slices.ContainsFunc(users[v], func(user *graph.Node) bool { return !isInside[user] }) {
				values = append(values, v)
			}
		}
	}
	return values
}
