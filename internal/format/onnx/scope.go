package onnx

import (
	"errors"
	"fmt"

	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/format/onnxpb"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// scope gives names their values, in a graph or in one call of a function.
type scope struct {
	*importer
	opsets opsets
	// arguments are the attributes of the call that this is within.
	arguments map[string]*onnxpb.Attribute

	// outline is that of the graph whose nodes are being converted.
	outline *outline

	parent    *scope
	values    map[string]value // nil for an input that a call leaves out
	constants map[string]func() value
	// closure is set if the parent's values belong to another graph.
	closure *format.Closure
}

func (s *scope) child() *scope {
	return &scope{importer: s.importer, opsets: s.opsets, arguments: s.arguments, parent: s}
}

// find returns the value with a name that the survey has seen defined.
func (s *scope) find(name string) value {
	if name == "" {
		return nil
	}
	if v, ok := s.values[name]; ok {
		return v
	}
	if constant, ok := s.constants[name]; ok {
		return constant()
	}
	if s.parent == nil {
		graph.Failf("nothing defines the value %q", name)
	}
	return s.closure.Capture(s.parent.find(name))
}

// convert converts g within s, given its inputs, and returns its outputs.
func (s *scope) convert(g *onnxpb.Graph, inputs map[string]value) []value {
	inner := s.child()
	inner.values = inputs
	inner.constants = s.initializers(g)
	inner.outline = s.outlines[g]
	for _, source := range inner.outline.nodes {
		s.spend(1, "loops nest too deeply for the shapes of their values to be found")
		inner.convertNode(source)
	}
	outputs := make([]value, len(g.Outputs))
	for i, info := range g.Outputs {
		outputs[i] = inner.find(info.Name)
		if outputs[i] == nil {
			graph.Failf("output %d has no value", i)
		}
	}
	return outputs
}

// spend takes some nodes from the importer's credit, and gives a reason if that runs out.
func (s *scope) spend(nodes int, reason string) {
	s.credit -= nodes
	if s.credit < 0 {
		format.RefuseOn(errors.New(reason))
	}
}

func (s *scope) convertNode(source *onnxpb.Node) {
	id := idOf(source)
	n := &node{Builder: ops.Builder{Origin: originOf(source)}, scope: s, source: source, opset: s.opsets[id.domain]}
	defer graph.Blame(func() string { return n.Origin })
	for _, name := range source.Inputs {
		n.inputs = append(n.inputs, s.find(name))
	}
	var outputs []value
	if f := s.functions[id]; f != nil {
		outputs = n.call(f)
	} else if d := custom(id); d != nil {
		outputs = d.Build(&n.Builder, n.rest(0), n.plainAttributes())
	} else {
		outputs = table[id].convert(n)
	}
	for i := n.read; i < len(n.inputs); i++ {
		if n.inputs[i] != nil {
			graph.Failf("it has %d inputs, but takes %d in opset %d", i+1, n.read, n.opset)
		}
	}
	for i, name := range source.Outputs {
		if name == "" {
			continue
		}
		if i >= len(outputs) {
			graph.Failf("it has %d outputs, but gives %d", i+1, len(outputs))
		}
		s.values[name] = outputs[i]
	}
}

// originOf names a node, by its first output if it has no name of its own.
func originOf(n *onnxpb.Node) string {
	name := n.Name
	for i := 0; name == "" && i < len(n.Outputs); i++ {
		name = n.Outputs[i]
	}
	return fmt.Sprintf("node %q (%s)", name, n.OpType)
}

// call expands a call of one of the model's functions.
func (n *node) call(f *function) []value {
	arguments := map[string]*onnxpb.Attribute{}
	for _, a := range f.Defaults {
		if a.RefName == "" {
			arguments[a.Name] = a
		}
	}
	for _, a := range n.source.Attributes {
		if resolved := n.resolve(a); resolved != nil {
			arguments[a.Name] = resolved
		}
	}
	for name, a := range arguments {
		if a.Graph != nil {
			format.RefuseOn(fmt.Errorf("attribute %q: passing a graph to a function is not supported", name))
		}
	}
	inputs := map[string]value{}
	for i, name := range f.Inputs {
		inputs[name] = n.optional(i)
	}
	callee := &scope{importer: n.scope.importer, opsets: f.opsets, arguments: arguments}
	return callee.convert(f.body, inputs)
}
