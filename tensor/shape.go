package tensor

import (
	"math/bits"
	"slices"
	"strconv"
	"strings"
)

// MaxRank is the most dimensions that a shape can have.
const MaxRank = 12

// Shape is a list of dimensions, in which -1 means unknown. It is a value:
// == compares it, and its methods return new shapes without allocating. The
// zero Shape is a scalar's. A negative axis counts from the end.
type Shape struct {
	rank int
	dims [MaxRank]int // zero past rank, so that == works
}

// ShapeOf returns the shape with the given dimensions.
func ShapeOf(dims ...int) Shape {
	if len(dims) > MaxRank {
		panic(misuse("tensor.ShapeOf", "%d dimensions, but the limit is %d", len(dims), MaxRank))
	}
	s := Shape{rank: len(dims)}
	copy(s.dims[:], dims)
	return s
}

// Rank returns the number of dimensions.
func (s Shape) Rank() int { return s.rank }

// Dims returns a copy of the dimensions.
func (s Shape) Dims() []int { return slices.Clone(s.dims[:s.rank]) }

// At returns one dimension.
func (s Shape) At(axis int) int { return s.dims[axisIndex(axis, s.rank)] }

// With returns s with one dimension changed.
func (s Shape) With(axis, dim int) Shape {
	s.dims[axisIndex(axis, s.rank)] = dim
	return s
}

// Size returns the number of elements, or -1 if a dimension is unknown or the
// product overflows.
func (s Shape) Size() int {
	size, empty := 1, false
	for _, dim := range s.dims[:s.rank] {
		switch {
		case dim < 0:
			return -1
		case dim == 0:
			empty = true
		default:
			size = product(size, dim)
			if size < 0 {
				return -1
			}
		}
	}
	if empty {
		return 0
	}
	return size
}

// Strides returns how many elements apart the neighbours along each axis are.
// A stride that depends on an unknown dimension is -1.
func (s Shape) Strides() Shape {
	stride := 1
	for i := s.rank - 1; i >= 0; i-- {
		dim := s.dims[i]
		s.dims[i] = stride
		stride = product(stride, dim)
	}
	return s
}

// Slice returns the dimensions from axis from up to, but without, axis to.
func (s Shape) Slice(from, to int) Shape {
	start := s.cut("Slice", from)
	end := s.cut("Slice", to)
	if start > end {
		panic(misuse("Shape.Slice", "axis %d comes after axis %d", from, to))
	}
	return ShapeOf(s.dims[start:end]...)
}

// Flatten returns the shape of a matrix whose rows are the axes before axis,
// and whose columns are the rest.
func (s Shape) Flatten(axis int) Shape {
	cut := s.cut("Flatten", axis)
	return ShapeOf(s.Slice(0, cut).Size(), s.Slice(cut, s.rank).Size())
}

// Prefix returns the first n dimensions.
func (s Shape) Prefix(n int) Shape { return ShapeOf(s.dims[:s.count("Prefix", n)]...) }

// WithPrefix returns s with its first dimensions replaced by those of prefix.
func (s Shape) WithPrefix(prefix Shape) Shape {
	copy(s.dims[:s.count("WithPrefix", prefix.rank)], prefix.dims[:])
	return s
}

// Fill returns s with its first n dimensions set to dim.
func (s Shape) Fill(n, dim int) Shape {
	for i := range s.count("Fill", n) {
		s.dims[i] = dim
	}
	return s
}

// Add returns the sums of the dimensions of two shapes of one rank.
func (s Shape) Add(other Shape) Shape {
	for i := range s.sameRank("Add", other) {
		s.dims[i] = sum(s.dims[i], other.dims[i])
	}
	return s
}

// Mul returns the products of the dimensions of two shapes of one rank.
func (s Shape) Mul(other Shape) Shape {
	for i := range s.sameRank("Mul", other) {
		s.dims[i] = product(s.dims[i], other.dims[i])
	}
	return s
}

// Dot returns the sum of the products of the dimensions, or -1 if that is
// unknown. An index dotted with [Shape.Strides] is an offset.
func (s Shape) Dot(other Shape) int {
	dot := 0
	for i := range s.sameRank("Dot", other) {
		dot = sum(dot, product(s.dims[i], other.dims[i]))
	}
	return dot
}

// String returns the dimensions as in "2, 3, 4".
func (s Shape) String() string {
	parts := make([]string, s.rank)
	for i := range parts {
		parts[i] = strconv.Itoa(s.dims[i])
	}
	return strings.Join(parts, ", ")
}

func axisIndex(axis, rank int) int {
	if axis < -rank || axis >= rank {
		panic(misuse("Shape", "no axis %d in a shape of rank %d", axis, rank))
	}
	if axis < 0 {
		return axis + rank
	}
	return axis
}

// cut resolves a position between axes.
func (s Shape) cut(method string, at int) int {
	if at < 0 && at >= -s.rank {
		return at + s.rank
	}
	return s.count(method, at)
}

func (s Shape) count(method string, n int) int {
	if n < 0 || n > s.rank {
		panic(misuse("Shape."+method, "%d is out of range for rank %d", n, s.rank))
	}
	return n
}

func (s Shape) sameRank(method string, other Shape) int {
	if s.rank != other.rank {
		panic(misuse("Shape."+method, "ranks %d and %d differ", s.rank, other.rank))
	}
	return s.rank
}

// sum and product give -1 for an unknown operand or an overflow.

func sum(a, b int) int {
	if a < 0 || b < 0 || a+b < 0 {
		return -1
	}
	return a + b
}

func product(a, b int) int {
	high, low := bits.Mul(uint(a), uint(b))
	if a < 0 || b < 0 || high != 0 || int(low) < 0 {
		return -1
	}
	return int(low)
}
