package skiffbeam

import (
	"bytes"
	"encoding/binary"
	"errors"
	"maps"
	"reflect"
	"slices"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/skiff/skiff/tensor"
	"github.com/skiff/skiff/tensorfile"
)

// Tensors are one element's inputs or outputs, by name. Beam has a coder for them,
// which keeps neither a tensor's layout nor its LoD.
type Tensors map[string]*tensor.Tensor

func init() { beam.RegisterCoder(reflect.TypeFor[Tensors](), encodeTensors, decodeTensors) }

// encodeTensors writes each tensor's length and then its TensorProto, which holds any type.
func encodeTensors(ts Tensors) ([]byte, error) {
	var all []byte
	for _, name := range slices.Sorted(maps.Keys(ts)) {
		var one bytes.Buffer
		if err := tensorfile.Encode(&one, tensorfile.PB, &tensorfile.File{Tensors: []tensorfile.Named{{Name: name, Tensor: ts[name]}}}); err != nil {
			return nil, err
		}
		all = append(binary.AppendUvarint(all, uint64(one.Len())), one.Bytes()...)
	}
	return all, nil
}

func decodeTensors(data []byte) (Tensors, error) {
	ts := Tensors{}
	for len(data) > 0 {
		size, n := binary.Uvarint(data)
		if n <= 0 || size > uint64(len(data)-n) {
			return nil, errors.New("skiffbeam: the encoded tensors are cut short")
		}
		file, err := tensorfile.Parse(data[n:][:size])
		if err != nil {
			return nil, err
		}
		for _, named := range file.Tensors {
			ts[named.Name] = named.Tensor
		}
		data = data[n:][size:]
	}
	return ts, nil
}
