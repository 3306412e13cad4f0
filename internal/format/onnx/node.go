package onnx

import (
	"maps"
	"math"
	"slices"

	"github.com/skiff/skiff/internal/format/onnxpb"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// node is what a converter works on.
type node struct {
	ops.Builder
	scope  *scope
	source *onnxpb.Node
	opset  int
	inputs []value // nil where one is left out
	read   int     // how many inputs the converter knows of
}

// optional returns an input, or nil if it is left out.
func (n *node) optional(i int) value {
	n.read = max(n.read, i+1)
	if i < len(n.inputs) {
		return n.inputs[i]
	}
	return nil
}

// in returns an input that is required.
func (n *node) in(i int) value {
	if n.optional(i) == nil {
		graph.Failf("input %d is missing", i)
	}
	return n.inputs[i]
}

// inOr returns an input, or fallback if it is left out.
func (n *node) inOr(i int, fallback value) value {
	if v := n.optional(i); v != nil {
		return v
	}
	return fallback
}

// rest returns the inputs from one on.
func (n *node) rest(from int) []value {
	var values []value
	for i := from; i < len(n.inputs); i++ {
		values = append(values, n.in(i))
	}
	return values
}

// wants reports whether an optional output is asked for.
func (n *node) wants(i int) bool { return i < len(n.source.Outputs) && n.source.Outputs[i] != "" }

// moved returns a list that was an attribute until, in some opset, it became an
// input; or nil if it is left out.
func (n *node) moved(name string, opset, input int) value {
	if n.opset >= opset {
		return n.optional(input)
	}
	if !n.has(name) {
		return nil
	}
	return ops.Ints(n.ints(name)...)
}

// mustMoved is moved for a list that is required.
func (n *node) mustMoved(name string, opset, input int) value {
	if n.opset >= opset {
		return n.in(input)
	}
	return ops.Ints(n.need(name).ints(name)...)
}

// resolve follows a reference to an attribute of the enclosing function's call.
func (n *node) resolve(a *onnxpb.Attribute) *onnxpb.Attribute {
	if a.RefName != "" {
		return n.scope.arguments[a.RefName]
	}
	return a
}

func (n *node) find(name string) *onnxpb.Attribute {
	for _, a := range n.source.Attributes {
		if a.Name == name {
			return n.resolve(a)
		}
	}
	return nil
}

func (n *node) has(name string) bool { return n.find(name) != nil }

// need fails unless the node has an attribute.
func (n *node) need(name string) *node {
	if !n.has(name) {
		graph.Failf("attribute %q is missing", name)
	}
	return n
}

// attribute returns an attribute of some kind, or nil if it is left out.
func (n *node) attribute(name string, kind onnxpb.AttrKind) *onnxpb.Attribute {
	a := n.find(name)
	if a != nil && a.Kind != kind {
		graph.Failf("attribute %q is of type %v, want %v", name, a.Kind, kind)
	}
	return a
}

func (n *node) mustAttribute(name string, kind onnxpb.AttrKind) *onnxpb.Attribute {
	return n.need(name).attribute(name, kind)
}

func saturate(x int64) int { return int(min(max(x, math.MinInt), math.MaxInt)) }

func (n *node) int(name string, fallback int) int {
	if a := n.attribute(name, onnxpb.AttrInt); a != nil {
		return saturate(a.Int)
	}
	return fallback
}

// count returns a required attribute that is a positive number.
func (n *node) count(name string) int {
	count := n.need(name).int(name, 0)
	if count < 1 || count > math.MaxInt32 {
		graph.Failf("attribute %q is %d, which is out of range", name, count)
	}
	return count
}

// flag returns an attribute that is false unless it is set.
func (n *node) flag(name string) bool { return n.int(name, 0) != 0 }

// float returns an attribute. Its fallback is rounded as the file would have.
func (n *node) float(name string, fallback float32) float64 {
	if a := n.attribute(name, onnxpb.AttrFloat); a != nil {
		return float64(a.Float)
	}
	return float64(fallback)
}

func (n *node) ints(name string) []int {
	var list []int
	if a := n.attribute(name, onnxpb.AttrInts); a != nil {
		for _, x := range a.Ints {
			list = append(list, saturate(x))
		}
	}
	return list
}

func (n *node) floats(name string) []float32 {
	if a := n.attribute(name, onnxpb.AttrFloats); a != nil {
		return a.Floats
	}
	return nil
}

func (n *node) text(name, fallback string) string {
	if a := n.attribute(name, onnxpb.AttrString); a != nil && a.String != "" {
		return a.String
	}
	return fallback
}

func (n *node) dtype(name string, fallback tensor.DType) tensor.DType {
	if !n.has(name) {
		return fallback
	}
	dtype, err := onnxpb.DTypeOf(int64(n.int(name, 0)))
	graph.Check(err)
	return dtype
}

func (n *node) subgraph(name string) *onnxpb.Graph {
	return n.mustAttribute(name, onnxpb.AttrGraph).Graph
}

// choice returns what the word in an attribute stands for.
func choice[T any](n *node, name, fallback string, meanings map[string]T) T {
	word := n.text(name, fallback)
	meaning, ok := meanings[word]
	if !ok {
		graph.Failf("attribute %q is %q, want one of %q", name, word, slices.Sorted(maps.Keys(meanings)))
	}
	return meaning
}
