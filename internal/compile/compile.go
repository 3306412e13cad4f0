// Package compile makes a graph faster without changing what it computes. Each
// pass takes a graph and gives another, or the same one if it found nothing.
package compile

import (
	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/exec"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

type value = *graph.Value

// maxRounds bounds a pass that is repeated until it finds nothing.
const maxRounds = 6

// Optimize runs the passes for a back end. Faults in g that only folding brings to
// light are reported with [graph.Failf].
func Optimize(g *graph.Graph, config exec.Config) *graph.Graph { return New(config).Optimize(g) }

// Compiler optimises graphs that may have weights in common. What it derives from
// those is common too, so that [exec.NewPlans] can pack it once.
type Compiler struct {
	// FewRows says that the graphs mostly run on a few rows, as a decoder does.
	FewRows bool

	backend   *backend.Backend
	precision device.Precision
	folder
	outliers map[outliersKey]*outliers
}

// New returns a compiler for plans that will have some config.
func New(config exec.Config) *Compiler {
	return &Compiler{
		backend: config.Backend, precision: config.Precision,
		folder: newFolder(config), outliers: map[outliersKey]*outliers{},
	}
}

// A pass gives a new graph, or the same one if it found nothing.
type pass func(*graph.Graph) *graph.Graph

// passes are in their order, each with the reason for its place.
func (c *Compiler) passes() []pass {
	fold := repeated(c.fold)
	return []pass{
		c.onDevice(c.joinExperts),  // while the experts are as they were written, and so alike
		c.keepBlockWeights,         // before folding would decode them for good
		widenHalves,                // early, so that the others need only know float32
		c.keepHalfWeights,          // before folding would widen them for good
		fold,                       // leaves one spelling of each formula, for the patterns to find
		repeated(fuse),             // while formulas are as they were written, before transposes move through them
		sinkTransposes,             // leaves convolutions next to what follows them
		fold,                       // the transposes that reached constants
		c.findQuantized,            // needs products next to the conversions of their inputs
		repeated(fuse),             // what the moves above have brought together
		c.offload,                  // while nodes are still the plain ones that a vendor has kernels for
		fuseEpilogues,              // before chains would take the same nodes
		arrangeCodes,               // once products quantise their own results
		c.fuseExpansions,           // once each convolution has its epilogue
		joinProjections,            // once their biases are part of them
		fold,                       // the joined weights
		c.chooseArithmetic,         // once the weights are final, since scaling or joining them needs floats
		narrowCache,                // which follows from the products' arithmetic
		c.onDevice(lookUpInBlocks), // for the tables that no product is tied to
		c.onDevice(saveLaunches),   // once products and pages have their types
		c.optimizeBodies,           // those of the branches that folding has not removed
		fuseChains,                 // last, since no pattern sees into a chain
	}
}

// Optimize is the function of that name.
func (c *Compiler) Optimize(g *graph.Graph) *graph.Graph {
	if !c.backend.Optimizes {
		return g
	}
	for _, run := range c.passes() {
		g = run(g)
	}
	return g
}

// repeated runs a pass until it finds nothing.
func repeated(run pass) pass {
	return func(g *graph.Graph) *graph.Graph {
		for range maxRounds {
			next := run(g)
			if next == g {
				break
			}
			g = next
		}
		return g
	}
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

// replacePrivate applies rules only where nothing else uses the values within a match.
func replacePrivate(g *graph.Graph, rules []rule) *graph.Graph {
	users := g.Users()
	return rewrite(g, func(w *graph.Rewriter, b *ops.Builder, n *graph.Node) []value {
		m := match{Builder: b, current: w.Value}
		return one(m.apply(rules, n.Out[0], func() bool { return private(m.inner, users) }))
	})
}

func one(v value) []value {
	if v == nil {
		return nil
	}
	return []value{v}
}

func (c *Compiler) optimizeBodies(g *graph.Graph) *graph.Graph {
	return rewrite(g, func(w *graph.Rewriter, b *ops.Builder, n *graph.Node) (out []value) {
		if nested, ok := n.Op.(ops.Nested); ok {
			bodies := nested.Bodies()
			for i := range bodies {
				graph.Succeeds(func() { bodies[i] = c.Optimize(bodies[i]) })
			}
			out = b.Node(nested.WithBodies(bodies), w.Values(n.In)...)
		}
		return out
	})
}
