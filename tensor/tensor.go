package tensor

import (
	"fmt"
	"slices"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/base/memory"
)

// Tensor is a dense, row-major array. Any number of goroutines may read one.
type Tensor struct {
	meta    Meta
	place   device.Place
	bytes   []byte
	strings []string
	lease   *lease // nil if the memory is the collector's alone
}

// Of returns a tensor that aliases data. With no dimensions, data must hold
// one element, and the tensor is a scalar. One dimension may be -1, and takes
// what is left.
func Of[T Element](data []T, dims ...int) *Tensor {
	shape := fit("tensor.Of", len(data), dims)
	t := &Tensor{meta: Meta{DType: DTypeOf[T](), Shape: shape}, place: device.CPU}
	if strings, ok := any(&data).(*[]string); ok {
		t.strings = *strings
	} else {
		t.bytes = memory.Cast[byte](data)
	}
	return t
}

// Scalar returns a tensor of rank 0.
func Scalar[T Element](value T) *Tensor { return Of([]T{value}) }

// Zeros returns a new tensor of zeros. For sizes that come from outside the
// program, use [Alloc], which returns an error where Zeros panics.
func Zeros(dtype DType, dims ...int) *Tensor {
	t, err := Alloc(DefaultAllocator(), Meta{DType: dtype, Shape: ShapeOf(dims...)})
	if err != nil {
		panic(&Error{Op: "tensor.Zeros", Err: err})
	}
	return t
}

// FromBytes returns a tensor over little-endian data. It aliases data, unless
// that is not aligned for the element type.
func FromBytes(meta Meta, data []byte) (*Tensor, error) {
	size, err := meta.ByteSize()
	switch {
	case err != nil:
		return nil, err
	case meta.DType == String:
		return nil, fmt.Errorf("%v cannot be made from bytes", meta)
	case size != len(data):
		return nil, fmt.Errorf("%v needs %d bytes, got %d", meta, size, len(data))
	}
	alignment := uintptr(min(meta.DType.Bits()/8, 8))
	if alignment > 1 && memory.Address(data)%alignment != 0 {
		data = append(memory.Raw(size)[:0], data...)
	}
	meta.LoD = meta.LoD.clone()
	return &Tensor{meta: meta, place: device.CPU, bytes: data}, nil
}

// Data returns the elements of a host tensor, without copying. It panics if T
// is not the element type, or if the tensor is on another device.
func Data[T Element](t *Tensor) []T {
	if DTypeOf[T]() != t.meta.DType {
		panic(misuse("tensor.Data", "asked for %v, but the tensor is %v", DTypeOf[T](), t.meta))
	}
	t.mustBeOnHost("tensor.Data")
	if strings, ok := any(&t.strings).(*[]T); ok {
		return *strings
	}
	return memory.Cast[T](t.bytes)
}

// Bytes returns the memory of a host tensor, without copying. It panics for
// strings, or if the tensor is on another device.
func (t *Tensor) Bytes() []byte {
	if t.meta.DType == String {
		panic(misuse("Tensor.Bytes", "strings have no bytes of their own: use Data[string]"))
	}
	t.mustBeOnHost("Tensor.Bytes")
	return t.bytes
}

// Meta returns the type, shape, layout and LoD.
func (t *Tensor) Meta() Meta {
	meta := t.meta
	meta.LoD = meta.LoD.clone()
	return meta
}

// DType returns the element type.
func (t *Tensor) DType() DType { return t.meta.DType }

// Shape returns the dimensions.
func (t *Tensor) Shape() Shape { return t.meta.Shape }

// Layout returns how to read the dimensions.
func (t *Tensor) Layout() Layout { return t.meta.Layout }

// LoD returns a copy of the offsets of the tensor's sequences, or nil.
func (t *Tensor) LoD() LoD { return t.meta.LoD.clone() }

// Place returns where the data is.
func (t *Tensor) Place() device.Place { return t.place }

// Reshape returns a view with other dimensions, one of which may be -1. It
// keeps the LoD if the first dimension stays.
func (t *Tensor) Reshape(dims ...int) *Tensor {
	view := *t
	old := t.meta.Shape
	view.meta.Shape = fit("Tensor.Reshape", old.Size(), dims)
	if old.Rank() == 0 || len(dims) == 0 || view.meta.Shape.At(0) != old.At(0) {
		view.meta.LoD = nil
	}
	return &view
}

// Slice returns a view of a host tensor's rows from up to, but without, to.
// The view has no LoD.
func (t *Tensor) Slice(from, to int) *Tensor {
	const op = "Tensor.Slice"
	t.mustBeOnHost(op)
	shape := t.meta.Shape
	if shape.Rank() == 0 || from < 0 || to < from || to > shape.At(0) {
		panic(misuse(op, "rows %d to %d are out of range for %v", from, to, t.meta))
	}
	view := *t
	view.meta.Shape = shape.With(0, to-from)
	view.meta.LoD = nil
	row := shape.Strides().At(0)
	if t.meta.DType == String {
		view.strings = t.strings[from*row : to*row : to*row]
		return &view
	}
	bits := int64(row) * int64(t.meta.DType.Bits())
	if int64(from)*bits%8 != 0 {
		panic(misuse(op, "row %d of %v starts inside a byte", from, t.meta))
	}
	end := (int64(to)*bits + 7) / 8
	view.bytes = t.bytes[int64(from)*bits/8 : end : end]
	return &view
}

// WithLayout returns a view whose dimensions are read in another way. No data
// moves.
func (t *Tensor) WithLayout(layout Layout) *Tensor {
	if layout > NHWC {
		panic(misuse("Tensor.WithLayout", "%v is not a layout", layout))
	}
	view := *t
	view.meta.Layout = layout
	return &view
}

// WithLoD returns a view whose rows are cut into sequences, or an error if the
// LoD is not valid for them.
func (t *Tensor) WithLoD(lod LoD) (*Tensor, error) {
	view := *t
	view.meta.LoD = lod.clone()
	if _, err := view.meta.ByteSize(); err != nil {
		return nil, err
	}
	return &view, nil
}

// Clone returns a copy of a host tensor in new memory.
func (t *Tensor) Clone() *Tensor {
	t.mustBeOnHost("Tensor.Clone")
	return &Tensor{
		meta: t.meta, place: t.place,
		bytes: append(memory.Raw(len(t.bytes))[:0], t.bytes...), strings: slices.Clone(t.strings),
	}
}

func (t *Tensor) mustBeOnHost(op string) {
	if t.Released() {
		panic(misuse(op, "the tensor was released"))
	}
	if !t.place.IsHost() {
		panic(misuse(op, "the tensor is on %v: copy it with To(device.CPU)", t.place))
	}
}

// fit returns dims as the shape of size elements, filling in one -1.
func fit(op string, size int, dims []int) Shape {
	given := ShapeOf(dims...)
	shape := given
	if open := slices.Index(dims, -1); open >= 0 {
		if rest := shape.With(open, 1).Size(); rest > 0 {
			shape = shape.With(open, size/rest)
		}
	}
	if shape.Size() != size {
		panic(misuse(op, "%d elements do not fit the shape [%s]", size, given.String()))
	}
	return shape
}
