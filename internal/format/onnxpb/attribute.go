package onnxpb

import (
	"encoding/binary"
	"fmt"
	"math"
)

// AttrKind says which field of an [Attribute] holds its value.
type AttrKind int32

// The kinds, numbered as in ONNX.
const (
	AttrUndefined AttrKind = iota
	AttrFloat
	AttrInt
	AttrString
	AttrTensor
	AttrGraph
	AttrFloats
	AttrInts
	AttrStrings
	AttrTensors
	AttrGraphs
	AttrSparseTensor
	AttrSparseTensors
	AttrType
	AttrTypes
)

var attrKindNames = [...]string{
	"undefined", "float", "int", "string", "tensor", "graph", "floats", "ints", "strings", "tensors", "graphs",
	"sparse tensor", "sparse tensors", "type", "types",
}

func (k AttrKind) String() string {
	if k < 0 || int(k) >= len(attrKindNames) {
		return fmt.Sprintf("AttrKind(%d)", int32(k))
	}
	return attrKindNames[k]
}

// Attribute is an AttributeProto. Unless it has a RefName, the field that Kind
// names is never a nil pointer.
type Attribute struct {
	Name string
	// RefName is the attribute of the enclosing function that gives the value.
	RefName string
	Kind    AttrKind

	Float         float32
	Int           int64
	String        string
	Tensor        *Tensor
	Graph         *Graph
	SparseTensor  *SparseTensor
	Type          *Type
	Floats        []float32
	Ints          []int64
	Strings       []string
	Tensors       []*Tensor
	Graphs        []*Graph
	SparseTensors []*SparseTensor
	Types         []*Type
}

func (d *decoder) attribute(message field) *Attribute {
	a := &d.attributes.clone(Attribute{})[0]
	var floats []byte
	var seen AttrKind // the first version of the format states no kind
	d.fields(message, func(f field) {
		switch f.number {
		case 1:
			a.Name = d.string(f)
		case 20:
			a.Kind = AttrKind(d.int(f))
		case 21:
			a.RefName = d.string(f)
		case 2:
			seen = AttrFloat
			a.Float = d.float(f)
		case 3:
			seen = AttrInt
			a.Int = d.int(f)
		case 4:
			seen = AttrString
			a.String = d.string(f)
		case 5:
			seen = AttrTensor
			a.Tensor = d.tensor(f)
		case 6:
			seen = AttrGraph
			a.Graph = d.graph(f)
		case 7:
			seen = AttrFloats
			floats = d.fixed(floats, f, 4)
		case 8:
			seen = AttrInts
			a.Ints = d.ints(a.Ints, f)
		case 9:
			seen = AttrStrings
			a.Strings = append(a.Strings, d.string(f))
		case 10:
			seen = AttrTensors
			a.Tensors = append(a.Tensors, d.tensor(f))
		case 11:
			seen = AttrGraphs
			a.Graphs = append(a.Graphs, d.graph(f))
		case 14:
			seen = AttrType
			a.Type = d.valueType(f)
		case 15:
			seen = AttrTypes
			a.Types = append(a.Types, d.valueType(f))
		case 22:
			seen = AttrSparseTensor
			a.SparseTensor = d.sparseTensor(f)
		case 23:
			seen = AttrSparseTensors
			a.SparseTensors = append(a.SparseTensors, d.sparseTensor(f))
		}
	})
	for ; len(floats) > 0; floats = floats[4:] {
		a.Floats = append(a.Floats, math.Float32frombits(binary.LittleEndian.Uint32(floats)))
	}
	if a.Kind == AttrUndefined {
		a.Kind = seen
	}
	if a.RefName == "" && a.lacksValue() {
		d.malformed(message.start, "attribute %q lacks its %v", a.Name, a.Kind)
	}
	return a
}

// lacksValue reports whether the field that Kind names is a nil pointer.
func (a *Attribute) lacksValue() bool {
	switch a.Kind {
	case AttrTensor:
		return a.Tensor == nil
	case AttrGraph:
		return a.Graph == nil
	case AttrSparseTensor:
		return a.SparseTensor == nil
	case AttrType:
		return a.Type == nil
	}
	return false
}
