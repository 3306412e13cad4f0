package onnx

import (
	"errors"
	"fmt"
	"slices"

	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/format/onnxpb"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// anonymous are the names that exporters give to dimensions that are unrelated.
var anonymous = []string{"", "?", "None", "unk", "-1"}

var containers = map[onnxpb.Kind]graph.Kind{
	onnxpb.KindSequence: graph.Sequence, onnxpb.KindOptional: graph.Optional, onnxpb.KindMap: graph.Map,
}

func (im *importer) inputPorts(source *onnxpb.Model) []format.Port {
	var ports []format.Port
	initializers := im.initializers(source.Graph)
	seen := map[string]bool{}
	for _, info := range source.Graph.Inputs {
		if seen[info.Name] {
			graph.Failf("input %q is declared twice", info.Name)
		}
		seen[info.Name] = true
		t, err := typeOf(info.Type)
		port := format.Port{Name: info.Name, Type: t}
		if initializer, ok := initializers[info.Name]; ok {
			if source.IRVersion < 4 {
				continue // every initializer had to be listed as an input
			}
			port.Default = initializer()
			if err != nil || !admits(t, port.Default.Type) {
				port.Type = graph.TensorType(port.Default.DType, port.Default.Dims...)
			}
		} else if err != nil {
			graph.Failf("input %q: %w", info.Name, err)
		}
		ports = append(ports, port)
	}
	return ports
}

func outputPorts(g *onnxpb.Graph) []format.Port {
	if len(g.Outputs) == 0 {
		graph.Failf("the model has no outputs")
	}
	ports := make([]format.Port, len(g.Outputs))
	for i, info := range g.Outputs {
		ports[i].Name = info.Name
		if t, err := typeOf(info.Type); err == nil {
			ports[i].Type = t
		}
	}
	return ports
}

func typeOf(stated *onnxpb.Type) (t graph.Type, err error) {
	if stated == nil || stated.Kind == onnxpb.KindUndefined {
		return t, errors.New("its type is not stated")
	}
	if stated.Kind == onnxpb.KindTensor || stated.Kind == onnxpb.KindMap {
		t.DType, err = onnxpb.DTypeOf(stated.ElemType)
		if err != nil {
			return t, err
		}
	}
	if kind, ok := containers[stated.Kind]; ok {
		item, err := typeOf(stated.Elem)
		t.Kind = kind
		t.Item = &item
		return t, err
	}
	if stated.Kind != onnxpb.KindTensor {
		return t, fmt.Errorf("values of the kind %q are not supported", stated.Kind)
	}
	if len(stated.Dims) > tensor.MaxRank {
		return t, fmt.Errorf("it has %d dimensions, but the limit is %d", len(stated.Dims), tensor.MaxRank)
	}
	t.Ranked = stated.HasShape
	for _, d := range stated.Dims {
		switch {
		case d.Value >= 0:
			t.Dims = append(t.Dims, graph.Int(d.Value))
		case slices.Contains(anonymous, d.Param):
			t.Dims = append(t.Dims, graph.Unknown)
		default:
			t.Dims = append(t.Dims, graph.Named(d.Param))
		}
	}
	return t, nil
}

// admits reports whether a tensor may have both types.
func admits(t, u graph.Type) bool {
	return t.Kind == u.Kind && t.DType == u.DType && (!t.Ranked || mayMatch(t.Dims, u.Dims))
}

// mayMatch reports whether two shapes are not known to differ.
func mayMatch(a, b []graph.Dim) bool {
	return graph.MayEqual(a, b)
}

func isUnstated(t graph.Type) bool { return t.Kind == graph.Tensor && t.DType == tensor.Invalid }
