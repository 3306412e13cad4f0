package engine

import (
	"slices"

	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// Call is the operator that runs a model, with the plan and the packed weights
// that it already has.
type Call struct {
	ops.Foreign
	Model *Model
	// Inputs has the model's name for each input of the node.
	Inputs []string
}

func byName[T any](names []string, values []T) map[string]T {
	named := make(map[string]T, len(names))
	for i, name := range names {
		named[name] = values[i]
	}
	return named
}

// checkInputs reports whether any of them stands in for a default.
func (o Call) checkInputs(given map[string]graph.Type) bool {
	overrides, err := checkNames(o.Model.inputs, given)
	graph.Check(err)
	for _, port := range o.Model.inputs {
		if t, ok := given[port.Name]; ok && !mayConform(&t, &port.Type) {
			graph.Failf("input %q: want %v, got %v", port.Name, port.Type, t)
		}
	}
	return overrides
}

func (o Call) Infer(r *graph.Rule) {
	given := byName(o.Inputs, r.In)
	overrides := o.checkInputs(given)
	for _, port := range o.Model.inputs {
		if _, ok := given[port.Name]; !ok && port.Fill != nil {
			given[port.Name] = given[o.Model.inputs[0].Name]
		}
	}
	var g *graph.Graph // nil once the model is closed
	if c := o.Model.open.Load(); c != nil {
		g = c.usual.graph
		if overrides || !namesHold(g.Inputs, given) {
			var err error
			g, err = c.loose()
			graph.Check(err)
		}
	}
	for i, port := range o.Model.outputs {
		if port.Type.Kind != graph.Tensor {
			graph.Failf("output %q is %v, not a tensor", port.Name, port.Type)
		}
		r.Declare(port.Type.DType)
		if g == nil || !g.Outputs[i].Ranked {
			continue
		}
		dims := slices.Clone(g.Outputs[i].Dims)
		for axis, d := range dims {
			dims[axis] = d.Substitute(func(s graph.Source) graph.Dim { return givenDim(given, s) })
		}
		r.Shape(i, dims)
	}
}

func givenDim(given map[string]graph.Type, s graph.Source) graph.Dim {
	if t := given[s.Value.Name]; s.Value.Node == nil && s.Axis < t.Rank() {
		return t.Dims[s.Axis]
	}
	return graph.Unknown
}

// namesHold reports whether the dimensions that share a name are sure to be equal.
func namesHold(inputs []*graph.Value, given map[string]graph.Type) bool {
	hold := true
	for _, v := range inputs {
		for axis, d := range v.Dims {
			here := graph.Source{Value: v, Axis: axis}
			d.Substitute(func(first graph.Source) graph.Dim {
				hold = hold && (first == here || givenDim(given, first).Equal(givenDim(given, here)))
				return graph.Unknown
			})
		}
	}
	return hold
}

func mayConform(t, want *graph.Type) bool {
	if want.Kind == graph.Optional {
		return true
	}
	return want.Kind == graph.Tensor && t.DType == want.DType &&
		(!t.Ranked || !want.Ranked || graph.MayEqual(t.Dims, want.Dims))
}

func (o Call) Run(c *ops.Call) {
	// The model has a team of its own, which needs this one's cores.
	c.Team.End()
	defer c.Team.Begin()
	next := 0
	graph.Check(Run(c.Context, o.Model, Request[*graph.Array]{
		Inputs:  byName(o.Inputs, c.In),
		Convert: func(dst, a *graph.Array, _ *graph.Type) error { *dst = *a; return nil },
		Deliver: func(_ *format.Port, result *graph.Array) error {
			*c.Out[next], next = *result, next+1
			return nil
		},
	}))
}

// Inline applies the model's own operators to in, with the replacements that w has.
func (o Call) Inline(w *graph.Rewriter, in []*graph.Value) []*graph.Value {
	imported, err := o.Model.Imported()
	graph.Check(err)
	given := byName(o.Inputs, in)
	all := make([]*graph.Value, len(imported.Inputs))
	types := map[string]graph.Type{}
	for name, v := range given {
		types[name] = v.Type
	}
	o.checkInputs(types)
	for i, port := range imported.Inputs {
		all[i] = given[port.Name]
		if all[i] == nil && port.Fill != nil {
			b := ops.Builder{Origin: port.Name}
			shape := b.Shape(all[0])
			if port.FillAxes != nil {
				shape = b.Op(ops.Gather{}, shape, ops.Ints(port.FillAxes...))
			}
			all[i] = b.Op(ops.Expand{}, port.Fill, shape)
		} else if all[i] == nil {
			all[i] = w.Value(port.Default)
		}
		if all[i] == nil || port.Type.Kind != graph.Tensor {
			graph.Failf("input %q is %v, not a tensor", port.Name, port.Type)
		}
	}
	return w.Inline(imported.Graph, all)
}
