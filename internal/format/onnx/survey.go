package onnx

import (
	"slices"

	"github.com/skiff/skiff/internal/format/onnxpb"
	"github.com/skiff/skiff/internal/graph"
)

const (
	// maxDepth bounds the nesting of subgraphs and function calls together.
	maxDepth = 100
	// maxNodes bounds a model's nodes, once its functions are expanded.
	maxNodes = 1 << 20
)

// survey is what can be told of a model without converting it.
type survey struct {
	functions   map[operatorID]*function
	outlines    map[*onnxpb.Graph]*outline
	counts      map[string]int
	unsupported map[string]bool
}

// function is one that the model defines.
type function struct {
	*onnxpb.Function
	body   *onnxpb.Graph // nil until a call is seen
	opsets opsets
}

// outline is the structure of one graph.
type outline struct {
	nodes []*onnxpb.Node // each after those that it needs
	free  []string       // the outer values that it uses, at any depth
	// needs has the values that each node uses, at any depth.
	needs map[*onnxpb.Node][]string
	// size and depth take in subgraphs and the functions that are called.
	size, depth int
}

func newSurvey(functions []*onnxpb.Function) *survey {
	s := &survey{
		functions: map[operatorID]*function{}, outlines: map[*onnxpb.Graph]*outline{},
		counts: map[string]int{}, unsupported: map[string]bool{},
	}
	for _, f := range functions {
		s.functions[operatorID{domainOf(f.Domain), f.Name, f.Overload}] = &function{Function: f}
	}
	return s
}

func (s *survey) outline(g *onnxpb.Graph, versions opsets, depth int) *outline {
	checkDepth(depth)
	checkSize(len(g.Nodes))
	o := &outline{needs: map[*onnxpb.Node][]string{}}
	needs := make([][]string, len(g.Nodes))
	for i, n := range g.Nodes {
		s.counts[idOf(n).String()]++
		o.size++
		needs[i] = append(slices.Clip(n.Inputs), differentiated(n)...)
		for _, inner := range s.nested(n, versions, depth+1) {
			needs[i] = append(needs[i], inner.free...)
			o.size = min(o.size+inner.size, maxNodes+1)
			o.depth = max(o.depth, inner.depth+1)
		}
		o.needs[n] = needs[i]
		checkDepth(o.depth)
		checkSize(o.size)
	}
	o.nodes, o.free = sortNodes(g, needs)
	s.outlines[g] = o
	return o
}

func checkSize(nodes int) {
	if nodes > maxNodes {
		graph.Failf("the model has over %d nodes, once its functions are expanded", maxNodes)
	}
}

func checkDepth(depth int) {
	if depth > maxDepth {
		graph.Failf("subgraphs and functions nest over %d deep", maxDepth)
	}
}

// nested surveys a node, and returns the outlines of the graphs that it runs.
func (s *survey) nested(n *onnxpb.Node, versions opsets, depth int) []*outline {
	if n.OpType == "" {
		graph.Failf("%s names no operator", originOf(n))
	}
	var inner []*outline
	for _, a := range n.Attributes {
		if a.Graph != nil {
			inner = append(inner, s.outline(a.Graph, versions, depth))
		}
	}
	if f := s.functions[idOf(n)]; f != nil {
		return append(inner, s.outlineOfFunction(f, versions, depth))
	}
	if name := objection(n, versions); name != "" {
		s.unsupported[name] = true
	}
	return inner
}

func (s *survey) outlineOfFunction(f *function, versions opsets, depth int) *outline {
	if f.body == nil {
		f.body = &onnxpb.Graph{Nodes: f.Nodes, Inputs: untyped(f.Inputs), Outputs: untyped(f.Outputs)}
		f.opsets = opsetsOf(f.Opsets, versions)
		if free := s.outline(f.body, f.opsets, depth).free; len(free) > 0 {
			graph.Failf("nothing in the function %q defines the value %q", f.Name, free[0])
		}
	}
	if s.outlines[f.body] == nil {
		graph.Failf("the function %q calls itself", f.Name)
	}
	return s.outlines[f.body]
}

func untyped(names []string) []onnxpb.ValueInfo {
	infos := make([]onnxpb.ValueInfo, len(names))
	for i, name := range names {
		infos[i].Name = name
	}
	return infos
}
