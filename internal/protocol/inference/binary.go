package inference

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/tensor"
)

// lengthBytes come before each string.
const lengthBytes = 4

func fromBinary(meta tensor.Meta, data []byte, account *memory.Account) (*tensor.Tensor, error) {
	if meta.DType == tensor.Bool && slices.ContainsFunc(data, func(b byte) bool { return b > 1 }) {
		return nil, errors.New("a BOOL is a byte of 0 or 1")
	}
	if meta.DType != tensor.String {
		if err := account.Take(len(data)); err != nil { // data that is not aligned is copied
			return nil, err
		}
		return tensor.FromBytes(meta, data)
	}
	return stringsFromBinary(meta, data, account)
}

func stringsFromBinary(meta tensor.Meta, data []byte, account *memory.Account) (*tensor.Tensor, error) {
	mostStrings := min(meta.Shape.Size(), len(data)/lengthBytes)
	most := tensor.Meta{DType: tensor.String, Shape: tensor.ShapeOf(mostStrings)}
	if err := account.Take(footprint(most, data)); err != nil {
		return nil, err
	}
	texts := make([]string, 0, mostStrings)
	for len(data) > 0 && len(texts) < meta.Shape.Size() {
		if len(data) < lengthBytes || uint64(binary.LittleEndian.Uint32(data)) > uint64(len(data)-lengthBytes) {
			return nil, fmt.Errorf("string %d runs past the end of the data", len(texts))
		}
		end := lengthBytes + int(binary.LittleEndian.Uint32(data))
		texts = append(texts, string(data[lengthBytes:end]))
		data = data[end:]
	}
	if len(texts) != meta.Shape.Size() || len(data) > 0 {
		return nil, fmt.Errorf("the shape has %d strings, but the data has %d and %d more bytes",
			meta.Shape.Size(), len(texts), len(data))
	}
	return tensor.Of(texts, meta.Shape.Dims()...), nil
}

func binarySize(t *tensor.Tensor) int {
	if t.DType() != tensor.String {
		return len(t.Bytes())
	}
	size := 0
	for _, text := range tensor.Data[string](t) {
		size += lengthBytes + len(text)
	}
	return size
}

func writeBinary(w io.Writer, t *tensor.Tensor) error {
	if t.DType() != tensor.String {
		_, err := w.Write(t.Bytes())
		return err
	}
	var item []byte
	for _, text := range tensor.Data[string](t) {
		item = binary.LittleEndian.AppendUint32(item[:0], uint32(len(text)))
		item = append(item, text...)
		if _, err := w.Write(item); err != nil {
			return err
		}
	}
	return nil
}
