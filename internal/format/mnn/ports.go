package mnn

import (
	"fmt"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// fixedShapes is the usage of a model that was lowered for the shapes that it declares.
const fixedShapes = 2

// buildForAnyBatch opens each input's first dimension that is 1, which is what MNN's
// converter writes for an open one. It reports whether the graph allows that.
func (im *importer) buildForAnyBatch(g *network, m *format.Model) bool {
	open := format.Model{Inputs: slices.Clone(m.Inputs), Outputs: m.Outputs}
	for i, port := range open.Inputs {
		if dims := port.Type.Dims; len(dims) > 0 && dims[0] == graph.Int(1) {
			open.Inputs[i].Type.Dims = append([]graph.Dim{graph.Unknown}, dims[1:]...)
		}
	}
	if !graph.Succeeds(func() { open.Graph = im.build(g, &open) }) {
		return false
	}
	m.Inputs, m.Graph = open.Inputs, open.Graph
	return true
}

// tieInputs names the open dimensions alike if all inputs are declared alike, as a
// text encoder's are, since the file has no names for them. The graph was built
// without that guess, so a run that belies it gets a plan of its own.
func tieInputs(m *format.Model) {
	differs := func(p format.Port) bool { return !slices.Equal(p.Type.Dims, m.Inputs[0].Type.Dims) }
	if len(m.Inputs) < 2 || slices.ContainsFunc(m.Inputs, differs) {
		return
	}
	dims := slices.Clone(m.Inputs[0].Type.Dims)
	for axis, d := range dims {
		if !d.IsConst() {
			dims[axis] = graph.Named(fmt.Sprint("dim", axis))
		}
	}
	graph.Succeeds(func() {
		var symbols graph.Scope
		ports := slices.Clone(m.Inputs)
		inputs := make([]value, len(m.Inputs))
		outputs := slices.Clone(m.Graph.Outputs)
		for i := range ports {
			ports[i].Type.Dims = dims
			inputs[i] = symbols.Input(ports[i].Name, ports[i].Type)
		}
		for i, v := range graph.Inline(m.Graph, inputs) {
			outputs[i].Value = v
		}
		m.Inputs = ports
		m.Graph = graph.New(inputs, outputs)
	})
}

// ports returns the main graph's. The file does not give the outputs' types.
func (g *network) ports() (inputs, outputs []format.Port) {
	seen := map[string]bool{}
	for _, o := range g.ops {
		if o.kind != "Input" {
			continue
		}
		if len(o.outputs) != 1 {
			graph.Failf("%s has %d outputs, want 1", o.origin(), len(o.outputs))
		}
		name := g.name(o.outputs[0])
		dims := o.parameters.ints("dims")
		if seen[name] {
			graph.Failf("input %q is declared twice", name)
		}
		seen[name] = true
		if len(dims) > tensor.MaxRank {
			graph.Failf("input %q has %d dimensions, but the limit is %d", name, len(dims), tensor.MaxRank)
		}
		t := graph.TensorType(o.parameters.dtype("dtype"))
		for _, d := range dims {
			t.Dims = append(t.Dims, generic.Pick(d > 0, graph.Int(d), graph.Unknown))
		}
		inputs = append(inputs, format.Port{Name: name, Type: t})
	}
	if len(g.outputs) == 0 {
		graph.Failf("the model has no outputs")
	}
	for _, i := range g.outputs {
		outputs = append(outputs, format.Port{Name: g.name(i)})
	}
	return inputs, outputs
}

// build converts the main graph, and gives the outputs their types.
func (im *importer) build(g *network, m *format.Model) *graph.Graph {
	var symbols graph.Scope
	var b ops.Builder
	im.credit = 16*im.nodes + 1<<15
	inputs := make([]value, len(m.Inputs))
	arguments := map[int]tagged{}
	for i, port := range m.Inputs {
		inputs[i] = symbols.Input(port.Name, port.Type)
		arguments[g.inputs[i]] = laidOut(b.Cast(inputs[i], working(port.Type.DType)), declared)
	}
	s := im.convert(g, arguments, 0)
	outputs := make([]graph.Output, len(m.Outputs))
	for i, index := range g.outputs {
		v := s.find(index).value
		if v.Kind != graph.Tensor {
			graph.Failf("the output %q is a TensorArray, which only operators can read", g.name(index))
		}
		if v.DType == tensor.Int64 {
			v = b.Cast(v, tensor.Int32)
		}
		outputs[i] = graph.Output{Name: m.Outputs[i].Name, Value: v}
		m.Outputs[i].Type = portType(v)
	}
	return graph.New(inputs, outputs)
}

// portType is the type of v, with each dimension that is not a number left open.
func portType(v value) graph.Type {
	t := graph.Type{DType: v.DType, Ranked: v.Ranked}
	for _, d := range v.Dims {
		t.Dims = append(t.Dims, generic.Pick(d.IsConst(), d, graph.Unknown))
	}
	return t
}
