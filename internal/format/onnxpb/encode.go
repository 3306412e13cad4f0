package onnxpb

import (
	"io"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/skiff/skiff/tensor"
)

// WriteTensor writes a host tensor as a TensorProto.
func WriteTensor(w io.Writer, name string, t *tensor.Tensor) error {
	var head, data []byte
	for _, dim := range t.Shape().Dims() {
		head = protowire.AppendVarint(protowire.AppendTag(head, 1, protowire.VarintType), uint64(dim))
	}
	head = protowire.AppendTag(head, 2, protowire.VarintType)
	head = protowire.AppendVarint(head, uint64(ElemTypeOf(t.DType())))
	if name != "" {
		head = protowire.AppendString(protowire.AppendTag(head, 8, protowire.BytesType), name)
	}
	if t.DType() == tensor.String {
		for _, s := range tensor.Data[string](t) {
			data = protowire.AppendString(protowire.AppendTag(data, stringData, protowire.BytesType), s)
		}
	} else {
		data = t.Bytes()
		head = protowire.AppendVarint(protowire.AppendTag(head, rawData, protowire.BytesType), uint64(len(data)))
	}
	if _, err := w.Write(head); err != nil {
		return err
	}
	_, err := w.Write(data)
	return err
}
