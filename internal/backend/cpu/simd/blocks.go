package simd

import (
	"unsafe"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/tensor"
)

// A Block is a matrix of any element type, whose row r starts at element r*Stride. Stride may be 0.
type Block struct {
	Data   []byte
	Stride int
	Scalar bool // one value stands for the whole row
}

// Blocks are the operands of an element-wise kernel. Y is not Scalar, and may be
// exactly an input of its own size.
type Blocks struct {
	Type       tensor.DType // of A
	Rows, Cols int
	A, B, C, Y Block
}

// Size returns the bytes of one element.
func Size(dtype tensor.DType) int { return dtype.Bits() / 8 }

func (k *Blocks) isEmpty() bool { return k.Rows <= 0 || k.Cols <= 0 }

func (k *Blocks) reach(b *Block, dtype tensor.DType) {
	cols := k.Cols
	if b.Scalar {
		cols = 1
	}
	reach(b.Data, (k.Rows-1)*b.Stride*Size(dtype), cols*Size(dtype))
}

// vectorColumns returns how many the assembly does. It takes bytes four at a time, and
// elements of two sizes a whole vector at a time.
func (k *Blocks) vectorColumns(other tensor.DType, f *family) int {
	switch {
	case Size(k.Type) != Size(other):
		return k.Cols &^ (f.tile.Lanes - 1)
	case Size(k.Type) == 1:
		return k.Cols &^ 3
	}
	return k.Cols
}

// key is how the generated dispatch tells a function of one type from the others.
func key(fn int, dtype tensor.DType) int { return fn<<8 | int(dtype) }

// signed returns the type of the same size, for a function to which the sign of integers is all one.
func signed(dtype tensor.DType) tensor.DType {
	if dtype.IsFloat() {
		return dtype
	}
	return ofSize(Size(dtype))
}

// ofSize returns the signed integer of some bytes.
func ofSize(bytes int) tensor.DType {
	return [...]tensor.DType{1: tensor.Int8, 2: tensor.Int16, 4: tensor.Int32, 8: tensor.Int64}[bytes]
}

// A row is that of a Block, from some column on. Its mask is 0 if it has one value.
type row[T any] struct {
	values []T
	mask   int
}

func rowOf[T any](b *Block, r, first int) row[T] {
	values := memory.Cast[T](b.Data)[r*b.Stride:]
	if b.Scalar {
		return row[T]{values, 0}
	}
	return row[T]{values[first:], -1}
}

func (r row[T]) at(i int) T { return r.values[i&r.mask] }

// outputRow returns one of Y's from some column on.
func outputRow[T any](k *Blocks, r, first int) []T {
	return memory.Cast[T](k.Y.Data)[r*k.Y.Stride:][first:k.Cols]
}

func asBytes[T any](values []T) []byte { return memory.Cast[byte](values) }

func sizeOf[T any]() int {
	var element T
	return int(unsafe.Sizeof(element))
}

// Number is an element type that the typed kernels compute with. Booleans are uint8.
type Number interface{ integer | float }

type (
	float   interface{ float32 | float64 }
	integer interface {
		int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
	}
)

// typedTwins are the portable kernels of one element type. Each begins at some column.
type typedTwins interface {
	mapFrom(k Map, first int)
	zipFrom(k Zip, first int)
	compareFrom(k Compare, first int)
	selectFrom(k Select, first int)
	castFrom(k Cast, first int)
	total(k Total)
}

type (
	numberTwins[T Number]   struct{}
	floatTwins[T float]     struct{ numberTwins[T] }
	integerTwins[T integer] struct{ numberTwins[T] }
)

var twinsOf = [256]typedTwins{
	tensor.Float32: floatTwins[float32]{}, tensor.Float64: floatTwins[float64]{}, tensor.Bool: integerTwins[uint8]{},
	tensor.Int8: integerTwins[int8]{}, tensor.Uint8: integerTwins[uint8]{},
	tensor.Int16: integerTwins[int16]{}, tensor.Uint16: integerTwins[uint16]{},
	tensor.Int32: integerTwins[int32]{}, tensor.Uint32: integerTwins[uint32]{},
	tensor.Int64: integerTwins[int64]{}, tensor.Uint64: integerTwins[uint64]{},
}

// Types are those that the typed kernels compute with.
func Types() (all []tensor.DType) {
	for dtype, twins := range twinsOf {
		if twins != nil {
			all = append(all, tensor.DType(dtype))
		}
	}
	return all
}

// Computes reports whether a type is one of [Types].
func Computes(dtype tensor.DType) bool { return twinsOf[dtype] != nil }
