// Package element reads single elements of a tensor of any type, for comparing
// and printing them.
package element

import (
	"math"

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
	case !graph.IsReal(dtype):
		bits := dtype.Bits()
		perByte := 8 / bits
		return narrow(dtype, int(t.Bytes()[i/perByte])>>(i%perByte*bits)&(1<<bits-1))
	case dtype.IsFloat():
		return wide[float64](t, i)
	case dtype.IsUnsigned():
		return wide[uint64](t, i)
	}
	return wide[int64](t, i)
}

func wide[T graph.Wide](t *tensor.Tensor, i int) T {
	var x [1]T
	size := t.DType().Bits() / 8
	graph.Widen(x[:], t.DType(), t.Bytes()[i*size:(i+1)*size])
	return x[0]
}

// narrow decodes the types that Go lacks.
func narrow(dtype tensor.DType, code int) any {
	switch bits := dtype.Bits(); {
	case dtype.IsUnsigned():
		return uint64(code)
	case dtype.IsInteger():
		return int64(code) << (64 - bits) >> (64 - bits)
	case dtype == tensor.Float4E2M1:
		return finite(code, 2, 1, 1)
	case dtype == tensor.Float8E8M0 && code != 0xff:
		return math.Ldexp(1, code-127)
	case dtype == tensor.Float8E4M3FN && code&0x7f != 0x7f:
		return finite(code, 4, 3, 7)
	case dtype == tensor.Float8E4M3FNUZ && code != 0x80:
		return finite(code, 4, 3, 8)
	case dtype == tensor.Float8E5M2FNUZ && code != 0x80:
		return finite(code, 5, 2, 16)
	case dtype == tensor.Float8E5M2:
		return float64(tensor.F16(code << 8).Float32())
	}
	return math.NaN()
}

func finite(code, exponentBits, fractionBits, bias int) float64 {
	fraction, exponent := code&(1<<fractionBits-1), code>>fractionBits&(1<<exponentBits-1)
	if exponent > 0 {
		fraction += 1 << fractionBits
	}
	x := math.Ldexp(float64(fraction), max(exponent, 1)-bias-fractionBits)
	if code>>(exponentBits+fractionBits) != 0 {
		return -x
	}
	return x
}
