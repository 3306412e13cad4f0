package onnxout

import (
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// planar is a convolution or a pooling of images that are channels-first.
type planar struct{ graph.Op }

func (o planar) Name() string { return graph.OpName(o.Op) }

func (o planar) Infer(r *graph.Rule) {
	in := slices.Clone(r.In)
	in[0].Dims = ops.Permute(in[0].Dims, toLast(in[0].Rank()))
	last := graph.Rule{In: in}
	last.Apply(o.Op)
	for _, t := range last.Out {
		if t.Ranked {
			toFirst := ops.Invert(toLast(t.Rank()))
			t.Dims = ops.Permute(t.Dims, toFirst)
		}
		r.Out = append(r.Out, t)
	}
}

// toLast is the permutation that moves the channels from second to last.
func toLast(rank int) []int { return append(slices.Delete(ops.Sequence(rank), 1, 2), 1) }

func takesImages(op graph.Op) bool {
	switch op := op.(type) {
	case ops.Conv, ops.ConvTranspose, ops.Pool, ops.RoiPool, ops.RoiAlign:
		return true
	case ops.IntegerProduct:
		return takesImages(op.Core)
	}
	return false
}

// mover applies operators to images that are held channels-first. The transpose
// that each result owes is put off until it cancels, or something needs it.
type mover struct {
	ops.Builder
	owing map[value]value // from such a transpose to its input
}

func channelsFirst(g *graph.Graph) *graph.Graph {
	m := mover{owing: map[value]value{}}
	var w graph.Rewriter
	w.Walk(g, func(n *graph.Node) []value {
		m.Origin = n.Origin
		return m.apply(w.Keep(n)[0].Node)
	})
	return w.Graph(g)
}

func (m *mover) apply(n *graph.Node) []value {
	if op, ok := n.Op.(ops.Custom); ok && op.Definition.Expand != nil {
		return m.expand(op, n.In)
	}
	if len(n.In) == 0 {
		return n.Out
	}
	x := n.In[0]
	rank := n.Out[0].Rank()
	if takesImages(n.Op) && x.Ranked {
		in := slices.Clone(n.In)
		in[0] = m.first(x, x.Rank())
		return m.owe(m.Node(planar{n.Op}, in...))
	}
	owed := slices.ContainsFunc(n.In, func(v value) bool { return m.owing[v] != nil && v.Rank() == rank })
	switch op := n.Op.(type) {
	case ops.Transpose:
		if x.Ranked {
			return just(transpose(&m.Builder, x, op.Order(rank)))
		}
	case ops.Identity, ops.Detach:
		return n.In
	case ops.Shape:
		if m.owing[x] != nil {
			order := ops.Ints(toLast(x.Rank())...)
			return just(m.Op(ops.Gather{}, m.Shape(m.owing[x]), order))
		}
	case ops.Reduce:
		if m.owing[x] != nil && len(n.In) == 2 {
			return m.reduce(n, op)
		}
	case ops.Concat:
		if owed {
			axis := toLast(rank)[graph.Axis(op.Axis, rank)]
			return m.within(ops.Concat{Axis: axis}, n.In, rank)
		}
	case ops.Elementwise:
		if owed {
			return m.within(op, n.In, rank)
		}
	}
	return n.Out
}

func (m *mover) expand(op ops.Composite, in []value) []value {
	var w graph.Rewriter
	out := op.Expand(&m.Builder, in)
	for _, n := range graph.Between(in, out) {
		for i, v := range m.apply(w.Keep(n)[0].Node) {
			w.Replace(n.Out[i], v)
		}
	}
	return w.Values(out)
}

func (m *mover) within(op graph.Op, in []value, rank int) []value {
	moved := make([]value, len(in))
	for i, v := range in {
		moved[i] = m.first(v, rank)
	}
	return m.owe(m.Node(op, moved...))
}

func (m *mover) reduce(n *graph.Node, op ops.Reduce) []value {
	x := m.owing[n.In[0]]
	listed, known := n.In[1].Ints()
	axes := ops.Permute(toLast(x.Rank()), graph.Axes(listed, x.Rank()))
	slices.Sort(axes)
	// Without the channels, or without all the pixels, the two orders are the same.
	pixels := slices.DeleteFunc(slices.Clone(axes), func(axis int) bool { return axis < 2 })
	sameOrder := slices.Contains(axes, 1) || len(pixels) >= x.Rank()-2
	if !known || !op.Keep && !sameOrder {
		return n.Out
	}
	out := m.Node(op, x, ops.Ints(axes...))
	if op.Keep {
		return m.owe(out)
	}
	return out
}

// first returns an operand of a channels-last operator as one of a channels-first one.
func (m *mover) first(v value, rank int) value {
	switch {
	case v.Size() == graph.Int(1) && v.Rank() < rank:
		return v
	case v.Rank() == 1:
		return m.Unsqueeze(v, ops.Sequence(rank - 1)[1:]...)
	}
	v = m.Unsqueeze(v, ops.Sequence(rank-v.Rank())...)
	return transpose(&m.Builder, v, ops.Invert(toLast(rank)))
}

func (m *mover) owe(results []value) []value {
	for i, v := range results {
		results[i] = m.Transpose(v, toLast(rankOf(v))...)
		m.owing[results[i]] = v
	}
	return results
}

// transpose joins a transpose with the one before it, if there is one.
func transpose(b *ops.Builder, x value, perm []int) value {
	if before, ok := graph.Producer[ops.Transpose](x); ok {
		joined := ops.Permute(before.Order(len(perm)), perm)
		return b.Transpose(x.Node.In[0], joined...)
	}
	return b.Transpose(x, perm...)
}
