package onnx

import (
	"cmp"

	"github.com/skiff/skiff/internal/format/onnxpb"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// custom returns the user's operator for a node outside ONNX's own domain, or
// nil. It is registered as "domain.name", or for any domain as "name".
func custom(id operatorID) *ops.Definition {
	if _, known := table[id]; known || id.domain == "" {
		return nil
	}
	return cmp.Or(ops.Defined(id.String()), ops.Defined(id.name))
}

// plainAttributes returns the node's attributes as Go values.
func (n *node) plainAttributes() ops.Attrs {
	attrs := ops.Attrs{}
	for _, listed := range n.source.Attributes {
		if a := n.resolve(listed); a != nil {
			attrs[listed.Name] = n.plain(a)
		}
	}
	return attrs
}

func (n *node) plain(a *onnxpb.Attribute) any {
	switch a.Kind {
	case onnxpb.AttrInt:
		return a.Int
	case onnxpb.AttrFloat:
		return a.Float
	case onnxpb.AttrString:
		return a.String
	case onnxpb.AttrInts:
		return a.Ints
	case onnxpb.AttrFloats:
		return a.Floats
	case onnxpb.AttrStrings:
		return a.Strings
	case onnxpb.AttrTensor:
		return n.scope.dense(a.Tensor).Constant.Load(n.scope.budget).Tensor()
	}
	graph.Failf("attribute %q is of type %v, which a registered operator cannot take", a.Name, a.Kind)
	return nil
}
