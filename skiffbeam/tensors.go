package skiffbeam

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/skiff/skiff/tensor"
	"github.com/skiff/skiff/tensorfile"
)

// Tensors are one element's inputs or outputs, by name. Beam has a coder for them.
type Tensors map[string]*tensor.Tensor

func init() { beam.RegisterCoder(reflect.TypeFor[Tensors](), encodeTensors, decodeTensors) }

// Runners store encoded elements, so the encoding has a version. After it, each tensor has
// its labels in JSON and then its TensorProto, which holds any type, each after its length.
const coderVersion = 1

type labels struct {
	Layout tensor.Layout `json:"layout,omitempty"`
	LoD    tensor.LoD    `json:"lod,omitempty"`
}

func encodeTensors(ts Tensors) ([]byte, error) {
	all := []byte{coderVersion}
	for _, name := range slices.Sorted(maps.Keys(ts)) {
		t := ts[name]
		var proto bytes.Buffer
		file := &tensorfile.File{Tensors: []tensorfile.Named{{Name: name, Tensor: t}}}
		if err := tensorfile.Encode(&proto, tensorfile.PB, file); err != nil {
			return nil, err
		}
		header, _ := json.Marshal(labels{t.Layout(), t.LoD()}) // integers cannot fail
		all = protowire.AppendBytes(all, header)
		all = protowire.AppendBytes(all, proto.Bytes())
	}
	return all, nil
}

func decodeTensors(data []byte) (Tensors, error) {
	if len(data) == 0 || data[0] != coderVersion {
		return nil, fmt.Errorf("skiffbeam: the encoded tensors are not of version %d", coderVersion)
	}
	ts := Tensors{}
	data = data[1:]
	for len(data) > 0 {
		header, n := protowire.ConsumeBytes(data)
		proto, m := protowire.ConsumeBytes(data[max(n, 0):])
		var l labels
		if n < 0 || m < 0 || json.Unmarshal(header, &l) != nil || l.Layout > tensor.NHWC {
			return nil, errors.New("skiffbeam: the encoded tensors are damaged")
		}
		file, err := tensorfile.Parse(proto)
		if err != nil {
			return nil, err
		}
		for _, named := range file.Tensors {
			ts[named.Name], err = named.Tensor.WithLayout(l.Layout).WithLoD(l.LoD)
			if err != nil {
				return nil, err
			}
		}
		data = data[n+m:]
	}
	return ts, nil
}
