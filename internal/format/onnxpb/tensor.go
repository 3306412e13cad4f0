package onnxpb

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/tensor"
)

// Storage says where a tensor's elements are.
type Storage uint8

const (
	// InMemory elements are in Data, or in Strings.
	InMemory Storage = iota
	// InFile elements are at Offset in the file that was decoded.
	InFile
	// External elements are at Offset in the file that Location names.
	External
)

// Tensor is a TensorProto. However the file stores them, its bytes are those of
// a tensor.Tensor, except that a true bool may be any byte but 0. Only Name is
// meaningful if [Tensor.Meta] fails.
type Tensor struct {
	Name    string
	Storage Storage
	Data    []byte
	Strings []string
	// Location is a clean path with slashes, inside the model's folder as far as
	// its text goes. Whoever opens it must mind symbolic links.
	Location       string
	Offset, Length int64

	dtype tensor.DType
	shape tensor.Shape
	err   error
}

// ReadTensor decodes a file that holds one tensor.
func ReadTensor(file io.ReaderAt, size int64) (*Tensor, error) {
	return decode(file, size, (*decoder).tensor)
}

// Meta returns the type and shape, or why the tensor is not valid. A fault waits
// until here so that a model can be inspected, and can hold weights of an
// unsupported type that it never uses.
func (t *Tensor) Meta() (tensor.Meta, error) {
	if t.err != nil {
		return tensor.Meta{}, t.named(t.err)
	}
	return tensor.Meta{DType: t.dtype, Shape: t.shape}, nil
}

// ReadInto fills dst, of Length bytes, with the elements. The file is the one
// that Storage speaks of, and may be nil for InMemory.
func (t *Tensor) ReadInto(dst []byte, file io.ReaderAt) error {
	if t.err == nil && t.dtype != tensor.String && int64(len(dst)) != t.Length {
		return t.named(fmt.Errorf("%d bytes cannot fill a buffer of %d", t.Length, len(dst)))
	}
	return t.ReadPart(dst, 0, file)
}

// ReadPart is [Tensor.ReadInto] for the bytes from an offset on.
func (t *Tensor) ReadPart(dst []byte, offset int, file io.ReaderAt) error {
	switch {
	case t.err != nil:
		return t.named(t.err)
	case t.dtype == tensor.String:
		return t.named(errors.New("strings cannot be read as bytes"))
	case t.Storage == InMemory:
		copy(dst, t.Data[offset:])
	default:
		if err := readFull(file, dst, t.Offset+int64(offset)); err != nil {
			return t.named(err)
		}
	}
	if t.dtype == tensor.Bool {
		for i, b := range dst {
			dst[i] = min(b, 1)
		}
	}
	return nil
}

// Load is [Tensor.ReadInto] a new tensor. It reads strings too.
func (t *Tensor) Load(file io.ReaderAt) (*tensor.Tensor, error) {
	meta, err := t.Meta()
	if err != nil {
		return nil, err
	}
	if t.dtype == tensor.String {
		return tensor.Of(slices.Clone(t.Strings), t.shape.Dims()...), nil
	}
	// An external file may be far shorter than the tensor claims.
	if t.Storage == External && t.Length > 0 {
		if err := readFull(file, make([]byte, 1), t.Offset+t.Length-1); errors.Is(err, ErrTruncated) {
			return nil, t.named(fmt.Errorf("%w: want %d bytes at offset %d", ErrTruncated, t.Length, t.Offset))
		}
	}
	if err := memory.DefaultBudget().Check(int(t.Length)); err != nil {
		return nil, t.named(fmt.Errorf("%v %w", meta, err))
	}
	data := memory.Raw(int(t.Length))
	if err := t.ReadInto(data, file); err != nil {
		return nil, err
	}
	return tensor.FromBytes(meta, data)
}

func (t *Tensor) named(err error) error {
	if t.Storage == External && t.Location != "" {
		err = fmt.Errorf("external data %q: %w", t.Location, err)
	}
	if t.Name == "" {
		return err
	}
	return fmt.Errorf("tensor %q: %w", t.Name, err)
}

func shapeOf(dims []int64) (tensor.Shape, error) {
	if len(dims) > tensor.MaxRank {
		return tensor.Shape{}, fmt.Errorf("%d dimensions, but the limit is %d", len(dims), tensor.MaxRank)
	}
	var ints [tensor.MaxRank]int
	for i, dim := range dims {
		if dim < 0 || dim > math.MaxInt {
			return tensor.Shape{}, fmt.Errorf("the shape %v has a dimension that is negative or overflows", dims)
		}
		ints[i] = int(dim)
	}
	return tensor.ShapeOf(ints[:len(dims)]...), nil
}
