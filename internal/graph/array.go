package graph

import (
	"slices"
	"unsafe"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/tensor"
)

// Array is the contents of a value. Its Dims and Strides are replaced, never
// changed, so copies of an Array may share them.
type Array struct {
	Kind  Kind
	DType tensor.DType
	Dims  []int
	// Strides are in elements, and nil if the array is dense. Only a kernel
	// that says it can take a strided array is given one.
	Strides []int
	Bytes   []byte
	Strings []string
	// Remote stands for Bytes if the array is on a device.
	Remote *Remote
	// Items are a sequence's tensors, an optional's one or none, or a map's
	// keys and its values. They never change.
	Items []Array
}

// ArrayOf returns an array that aliases data.
func ArrayOf[T tensor.Element](data []T, dims ...int) *Array {
	a := FromTensor(tensor.Of(data, dims...))
	return &a
}

// FromTensor returns an array that aliases a host tensor.
func FromTensor(t *tensor.Tensor) Array {
	var a Array
	a.Alias(t)
	return a
}

// Alias points a at a host tensor. It allocates only if the shape is new.
func (a *Array) Alias(t *tensor.Tensor) {
	dims := a.Dims
	if shape := t.Shape(); len(dims) > tensor.MaxRank || tensor.ShapeOf(dims...) != shape {
		dims = shape.Dims()
	}
	*a = Array{DType: t.DType(), Dims: dims}
	if a.DType == tensor.String {
		a.Strings = tensor.Data[string](t)
	} else {
		a.Bytes = t.Bytes()
	}
}

// Tensor returns a tensor that aliases a dense array.
func (a *Array) Tensor() *tensor.Tensor {
	if a.Remote != nil {
		return a.Remote.Owner
	}
	if a.DType == tensor.String {
		return tensor.Of(a.Strings, a.Dims...)
	}
	t, err := tensor.FromBytes(tensor.Meta{DType: a.DType, Shape: tensor.ShapeOf(a.Dims...)}, a.Bytes)
	Check(err)
	return t
}

// NewArray returns a dense array with unspecified contents, or fails if it is
// over the budget.
func NewArray(dtype tensor.DType, dims []int, budget memory.Budget) Array {
	a := Array{DType: dtype, Dims: dims}
	size := ByteSize(dtype, dims, budget)
	if dtype == tensor.String {
		a.Strings = memory.Make[string](a.Size())
	} else {
		a.Bytes = memory.Raw(size)
	}
	return a
}

// ByteSize returns the size of a dense array, or fails if it is over the budget.
func ByteSize(dtype tensor.DType, dims []int, budget memory.Budget) int {
	meta := tensor.Meta{DType: dtype, Shape: tensor.ShapeOf(dims...)}
	size, err := meta.ByteSize()
	Check(err)
	if err := budget.Check(size); err != nil {
		Failf("%v %w", meta.String(), err)
	}
	return size
}

// Clone returns a copy of a dense array that shares no memory that can change.
func (a *Array) Clone() Array {
	clone := *a
	clone.Strings = slices.Clone(a.Strings)
	clone.Bytes = append(memory.Raw(len(a.Bytes))[:0], a.Bytes...)
	return clone
}

// Size returns the number of elements.
func (a *Array) Size() int { return Size(a.Dims) }

// Size returns the product of dimensions that are known not to overflow.
func Size(dims []int) int {
	size := 1
	for _, d := range dims {
		size *= d
	}
	return size
}

// Type returns the type of a, without its contents.
func (a *Array) Type() Type {
	if a.Kind == Tensor {
		return TensorType(a.DType, Dims(a.Dims)...)
	}
	t := Type{Kind: a.Kind, DType: a.DType}
	if len(a.Items) > 0 {
		item := a.Items[len(a.Items)-1]
		t.Item = &Type{Kind: item.Kind, DType: item.DType}
	}
	return t
}

// Floats returns the memory of a float32 array.
func (a *Array) Floats() []float32 { return memory.Cast[float32](a.Bytes) }

// Footprint returns the bytes that a takes, with its items and its strings' contents.
func (a *Array) Footprint() int {
	size := len(a.Bytes) + len(a.Strings)*int(unsafe.Sizeof("")) + len(a.Items)*int(unsafe.Sizeof(*a))
	for _, text := range a.Strings {
		size += len(text)
	}
	for i := range a.Items {
		size += a.Items[i].Footprint()
	}
	return size
}
