package skiff

import (
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/tensor"
)

// Port describes an input or an output of a model.
type Port struct {
	Name string
	// Type is the whole type as text: "float32[batch, 3]", "sequence<int64[...]>".
	Type string
	// DType is Invalid unless the port is a tensor.
	DType tensor.DType
	// Shape has -1 for each dimension that varies.
	Shape tensor.Shape
	// DimNames has, for each dimension, the model's name for it or "".
	DimNames []string
	// AnyRank says that not even the rank is fixed. Shape is then empty.
	AnyRank bool
	// Optional says that the input may be left out.
	Optional bool
}

func (p Port) String() string { return p.Name + " " + p.Type }

func describe(ports []format.Port) []Port {
	described := make([]Port, len(ports))
	for i, port := range ports {
		described[i] = Port(engine.Describe(port))
	}
	return described
}
