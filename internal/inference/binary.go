package inference

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/skiff/skiff/tensor"
)

// lengthBytes come before each string.
const lengthBytes = 4

func fromBinary(meta tensor.Meta, data []byte) (*tensor.Tensor, error) {
	if meta.DType == tensor.Bool && slices.ContainsFunc(data, func(b byte) bool { return b > 1 }) {
		return nil, errors.New("a BOOL is a byte of 0 or 1")
	}
	if meta.DType != tensor.String {
		return tensor.FromBytes(meta, data)
	}
	var texts []string
	for len(data) > 0 && len(texts) < meta.Shape.Size() {
		if len(data) < lengthBytes || uint64(binary.LittleEndian.Uint32(data)) > uint64(len(data)-lengthBytes) {
			return nil, fmt.Errorf("string %d runs past the end of the data", len(texts))
		}
		end := lengthBytes + int(binary.LittleEndian.Uint32(data))
		texts, data = append(texts, string(data[lengthBytes:end])), data[end:]
	}
	if len(texts) != meta.Shape.Size() || len(data) > 0 {
		return nil, fmt.Errorf("the shape has %d strings, but the data has %d and %d more bytes", meta.Shape.Size(), len(texts), len(data))
	}
	return tensor.Of(texts, meta.Shape.Dims()...), nil
}

func toBinary(t *tensor.Tensor) []byte {
	if t.DType() != tensor.String {
		return t.Bytes()
	}
	var data []byte
	for _, text := range tensor.Data[string](t) {
		data = append(binary.LittleEndian.AppendUint32(data, uint32(len(text))), text...)
	}
	return data
}
