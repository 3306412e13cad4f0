// Package compile makes a graph faster without changing what it computes. Each
// pass takes a graph and gives another, or the same one if it found nothing.
package compile

import (
	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

type value = *graph.Value

// maxRounds bounds a pass that is repeated until it finds nothing.
const maxRounds = 6

// Optimize runs the passes for a place. The reference place has none. Faults in
// g that only folding brings to light are reported with [graph.Failf].
func Optimize(g *graph.Graph, place device.Place, budget memory.Budget) *graph.Graph {
	if place == device.Reference {
		return g
	}
	c := &compiler{inFloats: ops.Accelerated(place), budget: budget, constants: map[constantKey]value{}, loaded: map[value]value{}}
	return c.optimize(g)
}

type compiler struct {
	// inFloats leaves quantised products as floats, for a device with no integer kernels.
	inFloats  bool
	budget    memory.Budget
	constants map[constantKey]value
	loaded    map[value]value
	// flops and grown, in bytes, are what folding has cost so far.
	flops float64
	grown int
}

func (c *compiler) optimize(g *graph.Graph) *graph.Graph {
	g = settle(replace(widenHalves(g), halfWeightRules), c.fold)
	g = settle(g, fuse)
	g = settle(sinkTransposes(g), c.fold)
	found := g
	if !c.inFloats {
		found = replace(g, c.quantizedRules())
	}
	if lowered := lowerQuantized(found); lowered != g {
		g = settle(sinkTransposes(settle(lowered, c.fold)), c.fold)
	}
	g = settle(g, fuse)
	g = settle(joinProjections(fuseTails(g)), c.fold)
	return fuseChains(c.optimizeBodies(g))
}

func settle(g *graph.Graph, pass func(*graph.Graph) *graph.Graph) *graph.Graph {
	for range maxRounds {
		next := pass(g)
		if next == g {
			break
		}
		g = next
	}
	return g
}

// rewrite gives each node of g to visit, which returns what stands for the
// node's outputs, or nil to keep it.
func rewrite(g *graph.Graph, visit func(w *graph.Rewriter, b *ops.Builder, n *graph.Node) []value) *graph.Graph {
	var w graph.Rewriter
	w.Walk(g, func(n *graph.Node) []value { return visit(&w, &ops.Builder{Origin: n.Origin}, n) })
	return w.Graph(g)
}

// replace applies rules whoever else uses what they match.
func replace(g *graph.Graph, rules []rule) *graph.Graph {
	return rewrite(g, func(w *graph.Rewriter, b *ops.Builder, n *graph.Node) []value {
		m := match{Builder: b, current: w.Value}
		return one(m.apply(rules, n.Out[0], func() bool { return len(n.Out) == 1 }))
	})
}

func one(v value) []value {
	if v == nil {
		return nil
	}
	return []value{v}
}

func (c *compiler) optimizeBodies(g *graph.Graph) *graph.Graph {
	return rewrite(g, func(w *graph.Rewriter, b *ops.Builder, n *graph.Node) (out []value) {
		if nested, ok := n.Op.(ops.Nested); ok {
			bodies := nested.Bodies()
			for i := range bodies {
				graph.Succeeds(func() { bodies[i] = c.optimize(bodies[i]) })
			}
			out = b.Node(nested.WithBodies(bodies), w.Values(n.In)...)
		}
		return out
	})
}
