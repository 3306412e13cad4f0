package graph

import (
	"math"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/tensor"
)

// Wide is the set of types that plain kernels compute in. Between them they
// hold every real element type exactly, so this file is the one place that
// switches over element types.
type Wide interface{ float64 | int64 | uint64 }

type native interface {
	float32 | float64 | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

// IsReal reports whether plain kernels can compute with an element type.
func IsReal(dtype tensor.DType) bool {
	switch dtype {
	case tensor.Bool, tensor.Float16, tensor.BFloat16, tensor.Float32, tensor.Float64:
		return true
	}
	return dtype.IsInteger() && dtype.Bits() >= 8
}

// Values returns the elements of a dense array in a new slice.
func Values[T Wide](a *Array) []T {
	values := make([]T, a.Size())
	Widen(values, a.DType, a.Bytes)
	return values
}

// Widen fills dst from the first elements in src.
func Widen[T Wide](dst []T, dtype tensor.DType, src []byte) {
	switch dtype {
	case tensor.Float32:
		convert(dst, memory.Cast[float32](src))
	case tensor.Float64:
		convert(dst, memory.Cast[float64](src))
	case tensor.Int8:
		convert(dst, memory.Cast[int8](src))
	case tensor.Int16:
		convert(dst, memory.Cast[int16](src))
	case tensor.Int32:
		convert(dst, memory.Cast[int32](src))
	case tensor.Int64:
		convert(dst, memory.Cast[int64](src))
	case tensor.Uint8, tensor.Bool:
		convert(dst, src)
	case tensor.Uint16:
		convert(dst, memory.Cast[uint16](src))
	case tensor.Uint32:
		convert(dst, memory.Cast[uint32](src))
	case tensor.Uint64:
		convert(dst, memory.Cast[uint64](src))
	case tensor.Float16:
		for i, h := range memory.Cast[tensor.F16](src)[:len(dst)] {
			dst[i] = T(h.Float32())
		}
	case tensor.BFloat16:
		for i, h := range memory.Cast[tensor.BF16](src)[:len(dst)] {
			dst[i] = T(h.Float32())
		}
	default:
		mustBeNarrow(dtype)
		for i := range dst {
			dst[i] = T(NarrowAt(dtype, src, i))
		}
	}
}

// WidenFloats is [Widen] from float32, float16 or bfloat16.
func WidenFloats(dst []float32, dtype tensor.DType, src []byte) {
	switch dtype {
	case tensor.Float16:
		for i, h := range memory.Cast[tensor.F16](src) {
			dst[i] = h.Float32()
		}
	case tensor.BFloat16:
		for i, h := range memory.Cast[tensor.BF16](src) {
			dst[i] = h.Float32()
		}
	default:
		copy(dst, memory.Cast[float32](src))
	}
}

// Narrow writes src to the first elements in dst. Floats round to nearest, and
// integers wrap.
func Narrow[T Wide](dst []byte, dtype tensor.DType, src []T) {
	n := len(src)
	switch dtype {
	case tensor.Float32:
		convert(memory.Cast[float32](dst)[:n], src)
	case tensor.Float64:
		convert(memory.Cast[float64](dst)[:n], src)
	case tensor.Int8, tensor.Uint8:
		wrap(dst[:n], src)
	case tensor.Int16, tensor.Uint16:
		wrap(memory.Cast[uint16](dst)[:n], src)
	case tensor.Int32, tensor.Uint32:
		wrap(memory.Cast[uint32](dst)[:n], src)
	case tensor.Int64:
		convert(memory.Cast[int64](dst)[:n], src)
	case tensor.Uint64:
		convert(memory.Cast[uint64](dst)[:n], src)
	case tensor.Bool:
		truths := memory.Cast[bool](dst)[:n]
		for i, x := range src {
			truths[i] = x != 0
		}
	case tensor.Float16:
		halves := memory.Cast[tensor.F16](dst)[:n]
		for i, x := range src {
			halves[i] = tensor.F16Of(roundToOdd(float64(x)))
		}
	case tensor.BFloat16:
		halves := memory.Cast[tensor.BF16](dst)[:n]
		for i, x := range src {
			halves[i] = tensor.BF16Of(roundToOdd(float64(x)))
		}
	default:
		mustBeNarrow(dtype)
		Encode(dst, dtype, src, true, RoundUp)
	}
}

func mustBeNarrow(dtype tensor.DType) {
	if !IsNarrow(dtype) {
		Failf("cannot compute with %v", dtype)
	}
}

func convert[To, From native](dst []To, src []From) {
	for i, x := range src[:len(dst)] {
		dst[i] = To(x)
	}
}

// wrap goes by way of int64, since Go leaves a float that does not fit a small
// integer to the processor.
func wrap[To native, From Wide](dst []To, src []From) {
	for i, x := range src[:len(dst)] {
		dst[i] = To(int64(x))
	}
}

// roundToOdd narrows x so that a second, coarser rounding is still correct.
func roundToOdd(x float64) float32 {
	near := float32(x)
	bits := math.Float32bits(near)
	if float64(near) == x || x != x || bits&1 == 1 {
		return near
	}
	if math.Abs(float64(near)) > math.Abs(x) {
		return math.Float32frombits(bits - 1)
	}
	return math.Float32frombits(bits + 1)
}
