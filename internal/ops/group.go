package ops

import (
	"strings"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
)

// Group is some nodes that a back end computes as one step.
type Group struct {
	// Body has an input for each of the node's.
	Body *graph.Graph
}

func (o Group) Name() string {
	names := generic.Map(o.Body.Nodes, func(n *graph.Node) string { return graph.OpName(n.Op) })
	return strings.Join(names, "+")
}

func (o Group) Infer(r *graph.Rule) {
	r.Tensors(len(o.Body.Inputs), len(o.Body.Inputs))
	types := o.Types(r)
	for _, v := range o.Body.Results() {
		r.Out = append(r.Out, types[v])
	}
}

// Types returns those of all the body's values, given the inputs of a rule.
func (o Group) Types(r *graph.Rule) map[Value]graph.Type {
	types := map[Value]graph.Type{}
	for i, v := range o.Body.Inputs {
		types[v] = r.In[i]
	}
	for _, n := range o.Body.Nodes {
		inner := graph.Rule{In: generic.Map(n.In, func(v Value) graph.Type { return types[v] })}
		inner.Apply(n.Op)
		r.Starved = r.Starved || inner.Starved
		for i, v := range n.Out {
			types[v] = inner.Out[i]
			r.Starved = r.Starved || !inner.Out[i].Static()
		}
	}
	return types
}

func (o Group) Expand(_ *Builder, in []Value) []Value { return graph.Inline(o.Body, in) }

// NewGroup returns the group of some nodes, which are in order, and the values that it reads.
func NewGroup(nodes []*graph.Node, results []Value) (op Group, in []Value) {
	var w graph.Rewriter
	var inputs []Value
	made := map[Value]bool{}
	for _, n := range nodes {
		for _, v := range n.In {
			if made[v] {
				continue
			}
			made[v] = true
			input := &graph.Value{Type: v.Type}
			w.Replace(v, input)
			in = append(in, v)
			inputs = append(inputs, input)
		}
		for i, v := range w.Keep(n) {
			made[n.Out[i]] = true
			w.Replace(n.Out[i], v)
		}
	}
	outputs := generic.Map(results, func(v Value) graph.Output { return graph.Output{Value: w.Value(v)} })
	return Group{Body: graph.New(inputs, outputs)}, in
}
