package graph

import "slices"

// Rewriter makes a new graph from an old one, a node at a time.
type Rewriter struct {
	replaced map[*Value]*Value
}

// Replace says what stands for an old value from now on.
func (w *Rewriter) Replace(old, replacement *Value) {
	if w.replaced == nil {
		w.replaced = map[*Value]*Value{}
	}
	w.replaced[old] = replacement
}

// Value returns what stands for an old value.
func (w *Rewriter) Value(old *Value) *Value {
	if v, ok := w.replaced[old]; ok {
		return v
	}
	return old
}

// Values is Value for a list.
func (w *Rewriter) Values(old []*Value) []*Value {
	values := make([]*Value, len(old))
	for i, v := range old {
		values[i] = w.Value(v)
	}
	return values
}

// Keep returns the outputs of n applied to what stands for its inputs.
func (w *Rewriter) Keep(n *Node) []*Value {
	if in := w.Values(n.In); !slices.Equal(in, n.In) {
		return NewNode(n.Origin, n.Op, in...).Out
	}
	return n.Out
}

// Walk visits the nodes of g in order. visit returns what stands for a node's
// outputs, or nil to keep the node.
func (w *Rewriter) Walk(g *Graph, visit func(n *Node) []*Value) {
	var current *Node
	defer Blame(func() string { return current.Origin })
	for _, current = range g.Nodes {
		out := visit(current)
		if out == nil {
			out = w.Keep(current)
		}
		for i, v := range out {
			if v != current.Out[i] {
				w.Replace(current.Out[i], v)
			}
		}
	}
}

// Graph returns the graph that stands for g, which is g if nothing was replaced.
// Nodes that its results no longer need are gone.
func (w *Rewriter) Graph(g *Graph) *Graph {
	if w.replaced == nil {
		return g
	}
	outputs := make([]Output, len(g.Outputs))
	for i, out := range g.Outputs {
		outputs[i] = Output{Name: out.Name, Value: w.Value(out.Value)}
	}
	inputs := slices.DeleteFunc(w.Values(g.Inputs), func(v *Value) bool { return v.Constant != nil })
	return New(inputs, outputs)
}

// Inline applies g to other values, and returns its outputs.
func Inline(g *Graph, in []*Value) []*Value { return new(Rewriter).Inline(g, in) }

// Inline is [Inline] with the replacements that w has already.
func (w *Rewriter) Inline(g *Graph, in []*Value) []*Value {
	for i, v := range g.Inputs {
		w.Replace(v, in[i])
	}
	w.Walk(g, func(*Node) []*Value { return nil })
	return w.Values(g.Results())
}
