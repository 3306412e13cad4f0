package graph

import (
	"fmt"
	"slices"
	"strings"

	"github.com/skiff/skiff/tensor"
)

// Kind is the sort of thing that a value holds.
type Kind uint8

// The kinds of value.
const (
	Tensor Kind = iota
	Sequence
	Optional
	Map
)

func (k Kind) String() string { return [...]string{"tensor", "sequence", "optional", "map"}[k] }

// MaxElems is the most elements that are tracked one by one as symbols.
const MaxElems = 64

// maxInts is the longest list of integers that a shape rule will read.
const maxInts = 1 << 16

// Type is what is known of a value before it is computed.
type Type struct {
	Kind   Kind
	DType  tensor.DType // of a tensor's elements, or a map's keys
	Ranked bool
	Dims   []Dim
	Item   *Type // what a sequence, an optional or a map holds

	// Elems are the contents of a short list of integers made from dimensions.
	Elems []Dim
	// Data is the contents, if they are at hand.
	Data *Array
}

// TensorType returns the type of tensors of a known rank.
func TensorType(dtype tensor.DType, dims ...Dim) Type {
	return Type{DType: dtype, Ranked: true, Dims: dims}
}

// TypeOf returns the type of tensors like meta, whose negative dimensions are unknown.
func TypeOf(meta tensor.Meta) Type {
	t := TensorType(meta.DType, Dims(meta.Shape.Dims())...)
	for i, d := range t.Dims {
		if d.n < 0 {
			t.Dims[i] = Unknown
		}
	}
	return t
}

// Meta returns the element type and the shape, with -1 for what is not a number.
func (t *Type) Meta() tensor.Meta {
	var dims [tensor.MaxRank]int
	for i, d := range t.Dims {
		dims[i] = -1
		if d.IsConst() {
			dims[i] = d.Int()
		}
	}
	return tensor.Meta{DType: t.DType, Shape: tensor.ShapeOf(dims[:len(t.Dims)]...)}
}

// Rank returns the number of dimensions, or -1 if that is unknown.
func (t *Type) Rank() int {
	if !t.Ranked {
		return -1
	}
	return len(t.Dims)
}

// KnownRank is Rank for a formula that cannot do without it.
func (t *Type) KnownRank() int {
	if !t.Ranked {
		Failf("the rank of %v must be known before the model runs", *t)
	}
	return len(t.Dims)
}

// Static reports whether t is a tensor's type with every dimension a number.
func (t *Type) Static() bool {
	return t.Ranked && !slices.ContainsFunc(t.Dims, func(d Dim) bool { return !d.IsConst() })
}

// Size returns the number of elements.
func (t *Type) Size() Dim {
	if !t.Ranked {
		return Unknown
	}
	return Product(t.Dims)
}

// Contents returns the elements of a list of integers or booleans, if they are
// known as numbers or symbols.
func (t *Type) Contents() ([]Dim, bool) {
	if t.Elems != nil {
		return t.Elems, true
	}
	if t.Size() == Int(0) {
		return []Dim{}, true
	}
	if t.Data == nil || t.Data.Size() > maxInts || !t.DType.IsInteger() && t.DType != tensor.Bool {
		return nil, false
	}
	values := Values[int64](t.Data)
	elems := make([]Dim, len(values))
	for i, n := range values {
		elems[i] = Int(n)
	}
	return elems, true
}

// Ints is Contents for a list whose elements are all known numbers.
func (t *Type) Ints() ([]int, bool) {
	elems, ok := t.Contents()
	if !ok {
		return nil, false
	}
	return Numbers(elems)
}

// Scalar returns the value of a known tensor of one real number.
func (t *Type) Scalar() (float64, bool) {
	if t.Data == nil || t.Size() != Int(1) || !t.DType.IsFloat() && !t.DType.IsInteger() {
		return 0, false
	}
	return Values[float64](t.Data)[0], true
}

// String returns the type as in "float32[batch, 3]".
func (t Type) String() string {
	switch {
	case t.Kind == Tensor && t.Ranked:
		return t.DType.String() + FormatDims(t.Dims)
	case t.Kind == Tensor:
		return t.DType.String() + "[...]"
	case t.Item == nil:
		return t.Kind.String()
	case t.Kind == Map:
		return fmt.Sprintf("map<%v, %v>", t.DType, t.Item)
	}
	return fmt.Sprintf("%v<%v>", t.Kind, t.Item)
}

// FormatDims returns dimensions as in "[batch, 3]".
func FormatDims[T int | Dim](dims []T) string {
	parts := make([]string, len(dims))
	for i, d := range dims {
		parts[i] = fmt.Sprint(d)
	}
	return "[" + strings.Join(parts, ", ") + "]"
}
