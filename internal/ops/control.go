package ops

import (
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// If runs Then or Else, as its first input says. The other inputs are those of
// both graphs: a body sees nothing of the graph around it but constants.
type If struct{ Then, Else *graph.Graph }

func (If) sizing() {}

func (o If) Bodies() []*graph.Graph { return []*graph.Graph{o.Then, o.Else} }

func (If) WithBodies(bodies []*graph.Graph) graph.Op { return If{bodies[0], bodies[1]} }

func (o If) Infer(r *graph.Rule) {
	inputs := len(r.In) - 1
	if len(o.Then.Inputs) != inputs || len(o.Else.Inputs) != inputs || len(o.Then.Outputs) != len(o.Else.Outputs) {
		graph.Failf("the branches differ in their inputs or outputs")
	}
	needOne(r.In[0], tensor.Bool, "the condition")
	for i, out := range o.Then.Outputs {
		r.Out = append(r.Out, either(out.Type, o.Else.Outputs[i].Type))
	}
}

// Loop runs Body while a condition holds, up to some number of times. Its inputs
// are that int64 limit, the first condition, Carried values, and values that stay
// the same. Body takes the trip number and then all but the limit. It gives the
// next condition, the next carried values, and tensors to stack. Loop's outputs
// are the last carried values and the stacks.
type Loop struct {
	Body    *graph.Graph
	Carried int
}

func (Loop) sizing() {}

func (o Loop) Bodies() []*graph.Graph { return []*graph.Graph{o.Body} }

func (o Loop) WithBodies(bodies []*graph.Graph) graph.Op { return Loop{bodies[0], o.Carried} }

func (o Loop) Infer(r *graph.Rule) {
	results := o.Body.Outputs
	if len(r.In) != len(o.Body.Inputs) || len(r.In) < 2+o.Carried || len(results) < max(1+o.Carried, 2) {
		graph.Failf("the body's %d inputs and %d outputs do not fit the loop", len(o.Body.Inputs), len(results))
	}
	needOne(r.In[0], tensor.Int64, "the limit")
	needOne(r.In[1], tensor.Bool, "the condition")
	needOne(results[0].Type, tensor.Bool, "the body's condition")
	for i, out := range results[1:] {
		if i < o.Carried {
			r.Out = append(r.Out, either(r.In[2+i], out.Type))
			continue
		}
		if out.Kind != graph.Tensor {
			graph.Failf("cannot stack %v", out.Type)
		}
		r.Declare(out.DType)
		if out.Ranked {
			r.Shape(i, slices.Insert(either(out.Type, out.Type).Dims, 0, graph.Unknown))
		}
	}
}

func needOne(t graph.Type, dtype tensor.DType, what string) {
	if t.Kind != graph.Tensor || t.DType != dtype || t.Size().Differs(graph.Int(1)) {
		graph.Failf("%s is %v, want one %v", what, t, dtype)
	}
}

// either returns what is known of a value that has one of two types. No symbol
// survives, since a body's mean nothing outside it.
func either(a, b graph.Type) graph.Type {
	if a.Kind != b.Kind || a.Kind == graph.Tensor && a.DType != b.DType {
		graph.Failf("a value is %v one way and %v the other", a, b)
	}
	t := graph.Type{Kind: a.Kind, DType: a.DType, Item: generic.Pick(a.Item != nil, a.Item, b.Item)}
	t.Ranked = a.Ranked && a.Rank() == b.Rank()
	if t.Ranked {
		for i, d := range a.Dims {
			t.Dims = append(t.Dims, generic.Pick(d.IsConst() && d == b.Dims[i], d, graph.Unknown))
		}
	}
	return t
}
