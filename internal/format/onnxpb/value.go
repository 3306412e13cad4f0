package onnxpb

import (
	"fmt"
	"io"
)

// Value is a value of any kind, as ONNX's test data stores them.
type Value struct {
	Name string
	Kind Kind

	Tensor       *Tensor
	SparseTensor *SparseTensor
	// Elems are a sequence's elements, a map's values, or what an optional holds.
	Elems []*Value
	// A map's keys are of KeyType, and there is one for each of Elems.
	KeyType    int64
	Keys       []int64
	StringKeys []string
}

// ReadValue decodes a file that holds one value. Nothing in the file says which
// kind that is.
func ReadValue(file io.ReaderAt, size int64, kind Kind) (*Value, error) {
	if kind < KindTensor || kind > KindOptional {
		return nil, fmt.Errorf("cannot read a value of kind %v", kind)
	}
	return decode(file, size, func(d *decoder, message field) *Value { return d.value(message, kind) })
}

func (d *decoder) value(message field, kind Kind) *Value {
	v := &Value{Kind: kind}
	switch kind {
	case KindTensor:
		v.Tensor = d.tensor(message)
		v.Name = v.Tensor.Name
	case KindSparseTensor:
		v.SparseTensor = d.sparseTensor(message)
	case KindMap:
		d.mapValue(message, v)
	default:
		// A sequence and an optional have the same fields, one for each kind.
		d.fields(message, func(f field) {
			if f.number == 1 {
				v.Name = d.string(f)
			} else if f.number >= 3 && f.number <= 7 {
				v.Elems = append(v.Elems, d.value(f, KindTensor+Kind(f.number-3)))
			}
		})
		if kind == KindOptional && len(v.Elems) > 1 {
			d.malformed(message.start, "an optional holds %d values", len(v.Elems))
		}
	}
	return v
}

func (d *decoder) mapValue(message field, v *Value) {
	d.fields(message, func(f field) {
		switch f.number {
		case 1:
			v.Name = d.string(f)
		case 2:
			v.KeyType = d.int(f)
		case 3:
			v.Keys = d.ints(v.Keys, f)
		case 4:
			v.StringKeys = append(v.StringKeys, d.string(f))
		case 5:
			v.Elems = d.value(f, KindSequence).Elems
		}
	})
	if keys := len(v.Keys) + len(v.StringKeys); keys != len(v.Elems) {
		d.malformed(message.start, "a map has %d keys and %d values", keys, len(v.Elems))
	} else if len(v.Keys) > 0 && len(v.StringKeys) > 0 {
		d.malformed(message.start, "a map has keys of two types")
	}
}
