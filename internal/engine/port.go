package engine

import (
	"strings"

	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Port is skiff.Port, which explains its fields.
type Port struct {
	Name, Type        string
	DType             tensor.DType
	Shape             tensor.Shape
	DimNames          []string
	AnyRank, Optional bool
}

// Describe returns what callers are told of an input or an output.
func Describe(port format.Port) Port {
	t := port.Type
	p := Port{Name: port.Name, Type: t.String(), AnyRank: !t.Ranked, Optional: port.Optional()}
	if t.Kind == graph.Tensor {
		p.DType = t.DType
	}
	p.Shape = t.Meta().Shape
	p.DimNames = make([]string, len(t.Dims))
	for axis, d := range t.Dims {
		if name := d.String(); !d.IsConst() && !strings.Contains(name, "?") {
			p.DimNames[axis] = name
		}
	}
	return p
}
