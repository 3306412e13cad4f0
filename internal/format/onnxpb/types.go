package onnxpb

import (
	"errors"
	"fmt"
	"slices"

	"github.com/skiff/skiff/tensor"
)

// dtypes is indexed by ONNX's number for the type.
var dtypes = []tensor.DType{
	1: tensor.Float32, 2: tensor.Uint8, 3: tensor.Int8, 4: tensor.Uint16, 5: tensor.Int16, 6: tensor.Int32,
	7: tensor.Int64, 8: tensor.String, 9: tensor.Bool, 10: tensor.Float16, 11: tensor.Float64, 12: tensor.Uint32,
	13: tensor.Uint64, 14: tensor.Complex64, 15: tensor.Complex128, 16: tensor.BFloat16,
	17: tensor.Float8E4M3FN, 18: tensor.Float8E4M3FNUZ, 19: tensor.Float8E5M2, 20: tensor.Float8E5M2FNUZ,
	21: tensor.Uint4, 22: tensor.Int4, 23: tensor.Float4E2M1, 24: tensor.Float8E8M0, 25: tensor.Uint2, 26: tensor.Int2,
}

// DTypeOf returns the element type that ONNX gives a number.
func DTypeOf(elemType int64) (tensor.DType, error) {
	switch {
	case elemType == 0:
		return tensor.Invalid, errors.New("the element type is not stated")
	case elemType == 27 || elemType == 28:
		return tensor.Invalid, fmt.Errorf("element type %d (float6) is not supported", elemType)
	case elemType < 0 || elemType >= int64(len(dtypes)):
		return tensor.Invalid, fmt.Errorf("element type %d is unknown", elemType)
	}
	return dtypes[elemType], nil
}

// ElemTypeOf returns ONNX's number for an element type, or 0 if it has none.
func ElemTypeOf(dtype tensor.DType) int64 { return int64(max(0, slices.Index(dtypes, dtype))) }

// ValueInfo is a ValueInfoProto.
type ValueInfo struct {
	Name string
	Type *Type // nil if it is not stated
}

// Kind is a kind of value.
type Kind uint8

// The kinds, numbered as in SequenceProto and OptionalProto.
const (
	KindUndefined Kind = iota
	KindTensor
	KindSparseTensor
	KindSequence
	KindMap
	KindOptional
	KindOpaque
)

var kindNames = [...]string{"undefined", "tensor", "sparse tensor", "sequence", "map", "optional", "opaque"}

func (k Kind) String() string { return kindNames[min(k, KindOpaque)] }

// Type is a TypeProto.
type Type struct {
	Kind Kind
	// ElemType is the type of a tensor's elements, or of a map's keys.
	ElemType int64
	// HasShape is false for a tensor of unknown rank.
	HasShape bool
	Dims     []Dim
	// Elem is what a sequence or an optional holds, or a map's values. It is nil
	// if that is not stated.
	Elem *Type
}

// Dim is a dimension with a size, a name or neither.
type Dim struct {
	Value int64 // -1 if it is not a number
	Param string
}

func (d *decoder) valueInfo(message field) (v ValueInfo) {
	d.fields(message, func(f field) {
		switch f.number {
		case 1:
			v.Name = d.string(f)
		case 2:
			v.Type = d.valueType(f)
		}
	})
	return v
}

func (d *decoder) valueType(message field) *Type {
	t := &Type{}
	d.fields(message, func(f field) {
		switch f.number {
		case 1:
			t = d.tensorType(f, KindTensor)
		case 4:
			t = d.containerType(f, KindSequence)
		case 5:
			t = d.containerType(f, KindMap)
		case 7:
			t = &Type{Kind: KindOpaque}
		case 8:
			t = d.tensorType(f, KindSparseTensor)
		case 9:
			t = d.containerType(f, KindOptional)
		}
	})
	return t
}

func (d *decoder) tensorType(message field, kind Kind) *Type {
	t := &Type{Kind: kind}
	d.fields(message, func(f field) {
		switch f.number {
		case 1:
			t.ElemType = d.int(f)
		case 2:
			t.HasShape = true
			d.fields(f, func(f field) {
				if f.number == 1 {
					t.Dims = append(t.Dims, d.dim(f))
				}
			})
		}
	})
	return t
}

func (d *decoder) containerType(message field, kind Kind) *Type {
	t := &Type{Kind: kind}
	d.fields(message, func(f field) {
		switch {
		case kind == KindMap && f.number == 1:
			t.ElemType = d.int(f)
		case kind == KindMap && f.number == 2, f.number == 1:
			t.Elem = d.valueType(f)
		}
	})
	return t
}

func (d *decoder) dim(message field) Dim {
	dim := Dim{Value: -1}
	d.fields(message, func(f field) {
		switch f.number {
		case 1:
			dim = Dim{Value: max(-1, d.int(f))}
		case 2:
			dim = Dim{Value: -1, Param: d.string(f)}
		}
	})
	return dim
}
