package onnxpb

import (
	"errors"
	"fmt"

	"github.com/skiff/skiff/tensor"
)

// SparseTensor is a SparseTensorProto. Its name is that of its Values. Neither
// tensor is nil.
type SparseTensor struct {
	Values, Indices *Tensor
	Dims            []int64
}

func (d *decoder) sparseTensor(message field) *SparseTensor {
	s := &SparseTensor{}
	d.fields(message, func(f field) {
		switch f.number {
		case 1:
			s.Values = d.tensor(f)
		case 2:
			s.Indices = d.tensor(f)
		case 3:
			s.Dims = d.ints(s.Dims, f)
		}
	})
	if s.Values == nil {
		d.malformed(message.start, "a sparse tensor lacks its values")
	}
	if s.Indices == nil { // allowed if there are no values
		s.Indices = &Tensor{dtype: tensor.Int64, shape: tensor.ShapeOf(0)}
	}
	return s
}

// Meta returns the type and shape of the dense tensor.
func (s *SparseTensor) Meta() (tensor.Meta, error) {
	meta, err := s.Values.Meta()
	if err != nil {
		return meta, err
	}
	meta.Shape, err = shapeOf(s.Dims)
	if err == nil {
		_, err = meta.ByteSize()
	}
	if err != nil {
		return tensor.Meta{}, s.Values.named(err)
	}
	return meta, nil
}

// Dense returns the dense tensor, given a way to load the two parts.
func (s *SparseTensor) Dense(load func(*Tensor) (*tensor.Tensor, error)) (*tensor.Tensor, error) {
	meta, err := s.Meta()
	if err != nil {
		return nil, err
	}
	values, err := load(s.Values)
	if err != nil {
		return nil, err
	}
	indices, err := load(s.Indices)
	if err != nil {
		return nil, err
	}
	dense, err := scatter(meta, values, indices)
	if err != nil {
		return nil, s.Values.named(err)
	}
	return dense, nil
}

func scatter(meta tensor.Meta, values, indices *tensor.Tensor) (*tensor.Tensor, error) {
	count := values.Shape().Size()
	bounds := meta.Shape
	switch {
	case meta.DType.Bits()%8 != 0:
		return nil, fmt.Errorf("sparse tensors of %v are not supported", meta.DType)
	case indices.DType() != tensor.Int64:
		return nil, errors.New("the indices of a sparse tensor must be int64")
	case indices.Shape() == tensor.ShapeOf(count):
		bounds = tensor.ShapeOf(meta.Shape.Size())
	case indices.Shape() != tensor.ShapeOf(count, bounds.Rank()):
		return nil, fmt.Errorf("indices %v do not fit %d values of a sparse %v", indices.Meta(), count, meta)
	}
	dense, err := tensor.Alloc(tensor.DefaultAllocator(), meta)
	if err != nil {
		return nil, err
	}
	coordinates := tensor.Data[int64](indices)
	width := meta.DType.Bits() / 8
	dims := bounds.Dims()
	for i := range count {
		at := 0
		for axis, dim := range dims {
			index := coordinates[i*len(dims)+axis]
			if index < 0 || index >= int64(dim) {
				return nil, fmt.Errorf("index %d is out of range for a sparse %v", index, meta)
			}
			at = at*dim + int(index)
		}
		if meta.DType == tensor.String {
			tensor.Data[string](dense)[at] = tensor.Data[string](values)[i]
		} else {
			copy(dense.Bytes()[at*width:], values.Bytes()[i*width:][:width])
		}
	}
	return dense, nil
}
