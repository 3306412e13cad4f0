// Package element reads single elements of a tensor of any type, for comparing
// and printing them.
package element

import (
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// At returns the element of a host tensor at a row-major offset, exactly, as a
// bool, an int64, a uint64, a float64, a complex128 or a string.
func At(t *tensor.Tensor, i int) any {
	switch dtype := t.DType(); {
	case dtype == tensor.String:
		return tensor.Data[string](t)[i]
	case dtype == tensor.Bool:
		return t.Bytes()[i] != 0
	case dtype == tensor.Complex64:
		return complex128(tensor.Data[complex64](t)[i])
	case dtype == tensor.Complex128:
		return tensor.Data[complex128](t)[i]
	case dtype.IsFloat():
		return wide[float64](t, i)
	case dtype.IsUnsigned():
		return wide[uint64](t, i)
	}
	return wide[int64](t, i)
}

func wide[T graph.Wide](t *tensor.Tensor, i int) T {
	if graph.IsNarrow(t.DType()) {
		return T(graph.NarrowAt(t.DType(), t.Bytes(), i))
	}
	var x [1]T
	size := t.DType().Bits() / 8
	graph.Widen(x[:], t.DType(), t.Bytes()[i*size:(i+1)*size])
	return x[0]
}
