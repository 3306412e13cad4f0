package onnx

import (
	"maps"
	"slices"

	"github.com/skiff/skiff/internal/format/onnxpb"
	"github.com/skiff/skiff/internal/grad"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

var gradientID = operatorID{domain: "ai.onnx.preview.training", name: "Gradient"}

const tooManyGradients = "gradients of gradients nest too deeply"

// gradient differentiates the value that the attribute y names by those that xs
// names. It does so where xs, and then zs, have the values of the node's inputs.
func gradient(n *node) []value {
	xs := n.mustAttribute("xs", onnxpb.AttrStrings).Strings
	names := slices.Clone(xs)
	if zs := n.attribute("zs", onnxpb.AttrStrings); zs != nil {
		names = append(names, zs.Strings...)
	}
	in := n.rest(0)
	if len(in) != len(names) {
		graph.Failf("it has %d inputs, but xs and zs name %d values", len(in), len(names))
	}
	arguments := map[string]value{}
	for i, name := range names {
		if arguments[name] != nil {
			graph.Failf("xs and zs name %q twice", name)
		}
		if i < len(xs) {
			if !in[i].DType.IsFloat() {
				graph.Failf("%q is %v, which has no gradient: list it in zs", name, in[i].Type)
			}
			in[i] = n.Op(ops.Identity{}, in[i]) // so that one value may be given for two names
		}
		arguments[name] = in[i]
	}
	y := n.scope.recompute(n.mustAttribute("y", onnxpb.AttrString).String, arguments)
	if !y.DType.IsFloat() {
		graph.Failf("y is %v, which has no gradient", y.Type)
	}
	ones := n.Op(ops.Expand{}, ops.Like(y, 1), n.Shape(y))
	gradients := grad.Pull([]value{y}, []value{ones}, in[:len(xs)], in[len(xs):])
	for i := range gradients {
		if gradients[i] == nil {
			gradients[i] = grad.Zeros(&n.Builder, in[i])
		}
	}
	// Each order of derivative may be several times the size of the one before.
	const nodesPerCredit = 16
	n.scope.spend(len(graph.Between(in, gradients))/nodesPerCredit, tooManyGradients)
	return gradients
}

// recompute converts again the nodes that lead to a result, with other values for some
// names. The file's names decide what depends on what, since several may stand for one value.
func (s *scope) recompute(result string, arguments map[string]value) value {
	if result == "" {
		graph.Failf(`attribute "y" is empty`)
	}
	inner := s.child()
	inner.outline = s.outline
	inner.values = maps.Clone(arguments)
	for _, source := range s.outline.between(arguments, result) {
		s.spend(1, tooManyGradients)
		inner.convertNode(source)
		for _, name := range source.Outputs {
			if given := arguments[name]; given != nil {
				inner.values[name] = given
			}
		}
	}
	if inner.values[result] == nil {
		graph.Failf("y is %q, which no node of the same graph computes", result)
	}
	return inner.values[result]
}

// between returns, in order, the nodes that a result needs once some values are given.
func (o *outline) between(given map[string]value, result string) []*onnxpb.Node {
	wanted := map[string]bool{result: true}
	isMissing := func(name string) bool { return name != "" && wanted[name] && given[name] == nil }
	var nodes []*onnxpb.Node
	for _, n := range slices.Backward(o.nodes) {
		if !slices.ContainsFunc(n.Outputs, isMissing) {
			continue
		}
		nodes = append(nodes, n)
		for _, name := range o.needs[n] {
			wanted[name] = true
		}
	}
	slices.Reverse(nodes)
	return nodes
}

// differentiated returns the values that a Gradient names in its attributes, and none for other nodes.
func differentiated(n *onnxpb.Node) (names []string) {
	if idOf(n) != gradientID {
		return nil
	}
	for _, a := range n.Attributes {
		names = append(names, a.String)
		names = append(names, a.Strings...)
	}
	return names
}

// namesByReference objects to names that only a function's caller knows, since nodes are ordered before any call.
func namesByReference(n *onnxpb.Node) string {
	if slices.ContainsFunc(n.Attributes, func(a *onnxpb.Attribute) bool { return a.RefName != "" }) {
		return "with a function's attributes"
	}
	return ""
}
