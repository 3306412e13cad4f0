package compile

import (
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// onDevice leaves out a pass unless the back end keeps its values on a device.
func (c *Compiler) onDevice(run pass) pass {
	if c.backend.KeepsValues() {
		return run
	}
	return func(g *graph.Graph) *graph.Graph { return g }
}

// saveLaunches joins steps that a CPU does as fast apart. On a GPU, a decoder's small steps
// cost little more than their launches, and this leaves six for each layer of a Llama.
func saveLaunches(g *graph.Graph) *graph.Graph { return fuseRotatedWrites(fusePrologues(g)) }

// asLinear returns a node's product if that is by a constant matrix.
func asLinear(n *graph.Node) (ops.Fused, bool) {
	if n == nil {
		return ops.Fused{}, false
	}
	product, isProduct := ops.AsFused(n.Op)
	core := product.Core
	if encoded, ok := core.(ops.EncodedProduct); ok {
		core = encoded.Core
	}
	_, multiplies := core.(ops.MatMul)
	return product, isProduct && multiplies && !product.Gate && n.In[1].Constant != nil && n.In[1].Rank() == 2
}

func fusePrologues(g *graph.Graph) *graph.Graph {
	users := g.Users()
	return rewrite(g, func(w *graph.Rewriter, b *ops.Builder, n *graph.Node) []value {
		product, isLinear := asLinear(n)
		if !isLinear || n.In[0].Node == nil || !isFloat32(n.In[0]) {
			return nil
		}
		needsItWhole := func(user *graph.Node) bool {
			_, isLinear := asLinear(user)
			return !isLinear || slices.Contains(user.In[1:], n.In[0])
		}
		prologue, x, factor := prologueOf(n.In[0].Node, users)
		if x == nil || slices.ContainsFunc(users[n.In[0]], needsItWhole) {
			return nil
		}
		in := slices.Concat([]value{x}, n.In[1:], []value{factor})
		return b.Node(ops.Prologued{Prologue: prologue, Product: product}, w.Values(in)...)
	})
}

// prologueOf returns a nil x for a node that could not be one.
func prologueOf(n *graph.Node, users map[value][]*graph.Node) (_ ops.Prologue, x, factor value) {
	if norm, ok := n.Op.(ops.Norm); ok && norm.RMS && norm.Axes == 1 && len(n.In) == 2 && n.In[0].Rank() > 0 {
		if graph.EqualDims(n.In[1].Dims, n.In[0].Dims[n.In[0].Rank()-1:]) && n.In[1].Ranked {
			return ops.Prologue{Norms: true, Epsilon: norm.Epsilon}, n.In[0], n.In[1]
		}
	}
	if n.Op != graph.Op(ops.Mul) || n.In[0].Rank() < 1 || !graph.EqualDims(n.In[0].Dims, n.In[1].Dims) {
		return ops.Prologue{}, nil, nil
	}
	for i, gated := range n.In {
		if gate, ok := graph.Producer[ops.Unary](gated); ok && len(users[gated]) == 1 {
			return ops.Prologue{Gate: gate}, gated.Node.In[0], n.In[1-i]
		}
	}
	return ops.Prologue{}, nil, nil
}

func fuseRotatedWrites(g *graph.Graph) *graph.Graph {
	users := g.Users()
	return rewrite(g, func(w *graph.Rewriter, b *ops.Builder, n *graph.Node) []value {
		if attention, ok := n.Op.(ops.SequenceAttention); !ok || !attention.Paged {
			return nil
		}
		in := rotatedOperands(n, users)
		if in == nil {
			return nil
		}
		out := b.Node(ops.WriteRotated{}, w.Values(in)...)
		w.Replace(n.In[1], out[0])
		w.Replace(n.In[2], out[1])
		return b.Node(n.Op, slices.Concat([]value{out[2], out[0], out[1]}, w.Values(n.In[3:]))...)
	})
}

// rotatedOperands returns those of the [ops.WriteRotated] that could feed an attention, or nil.
func rotatedOperands(attention *graph.Node, users map[value][]*graph.Node) []value {
	// Pages may also be outputs of the graph, whose user is nil.
	madeBy := func(op graph.Op, v value, user *graph.Node) bool {
		isOther := func(n *graph.Node) bool { return n != user && n != nil }
		return v.Node != nil && v.Node.Op == op && !slices.ContainsFunc(users[v], isOther)
	}
	q, keys, values := attention.In[0], attention.In[1], attention.In[2]
	if !madeBy(ops.Rotary{}, q, attention) || !isFloat32(q) ||
		!madeBy(ops.WritePages{Keys: true}, keys, attention) || !madeBy(ops.WritePages{}, values, attention) {
		return nil
	}
	k, v, slots := keys.Node.In[1], values.Node.In[1], keys.Node.In[2]
	if !madeBy(ops.Rotary{}, k, keys.Node) || values.Node.In[2] != slots ||
		!slices.Equal(k.Node.In[1:], q.Node.In[1:]) {
		return nil
	}
	cos, sin := q.Node.In[1], q.Node.In[2]
	angles := []graph.Dim{q.Dims[0], graph.Int(1), q.Dims[2].Div(graph.Int(2))}
	if !graph.EqualDims(cos.Dims, angles) || !graph.EqualDims(sin.Dims, angles) || v.DType != tensor.Float32 {
		return nil
	}
	return []value{keys.Node.In[0], values.Node.In[0], q.Node.In[0], k.Node.In[0], v, cos, sin, slots}
}

// lookUpInBlocks has a table of embeddings in GGUF's blocks read as a product's weights are,
// since a device holds blocks only so.
func lookUpInBlocks(g *graph.Graph) *graph.Graph {
	return replace(g, []rule{{as("y", node[ops.DecodeBlocks](nil, lookedUp)), func(m *match) value {
		encoding := ops.Encoding{DType: tensor.Uint8, Format: opOf[ops.DecodeBlocks](m, "y").Format}
		product := ops.EncodedProduct{Core: ops.MatMul{TransposeB: true}, Weights: encoding}
		return m.Op(ops.TiedRows{Product: product}, m.get("table"), m.get("ids"))
	}}})
}
