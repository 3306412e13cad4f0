package graph

import (
	"math"
	"sort"

	"github.com/skiff/skiff/tensor"
)

// minifloat is a signed floating-point type of 8 bits or fewer.
type minifloat struct {
	exponentBits, fractionBits, bias int
	// The codes of the largest finite number, of NaN, and of what overflows
	// without saturation.
	largest, nan, overflow int
}

// In the UZ types, the code of -0 is NaN. Float4 has no NaN, and gives -0 for it.
var minifloats = map[tensor.DType]minifloat{
	tensor.Float8E4M3FN:   {4, 3, 7, 0x7e, 0x7f, 0x7f},
	tensor.Float8E4M3FNUZ: {4, 3, 8, 0x7f, 0x80, 0x80},
	tensor.Float8E5M2:     {5, 2, 15, 0x7b, 0x7e, 0x7c},
	tensor.Float8E5M2FNUZ: {5, 2, 16, 0x7f, 0x80, 0x80},
	tensor.Float4E2M1:     {2, 1, 1, 0x7, 0x8, 0x7},
}

func (f minifloat) sign() int { return 1 << (f.exponentBits + f.fractionBits) }

func (f minifloat) hasNegativeZero() bool { return f.nan != 0x80 }

// magnitude also serves the code after the largest, as if the exponent went on.
func (f minifloat) magnitude(code int) float64 {
	fraction := code & (1<<f.fractionBits - 1)
	exponent := code >> f.fractionBits
	if exponent > 0 {
		fraction += 1 << f.fractionBits
	}
	return math.Ldexp(float64(fraction), max(exponent, 1)-f.bias-f.fractionBits)
}

func (f minifloat) decode(code int) float64 {
	unsigned := code &^ f.sign()
	x := f.magnitude(unsigned)
	switch {
	case code == f.sign() && !f.hasNegativeZero(),
		unsigned > f.largest && (unsigned != f.overflow || f.overflow == f.nan):
		return math.NaN()
	case unsigned > f.largest:
		x = math.Inf(1)
	}
	if code != unsigned {
		return -x
	}
	return x
}

func (f minifloat) encode(x float64, saturate bool) int {
	if math.IsNaN(x) {
		return f.nan
	}
	size := math.Abs(x)
	code := sort.Search(f.largest+1, func(code int) bool {
		half := (f.magnitude(code) + f.magnitude(code+1)) / 2
		return size < half || size == half && code%2 == 0
	})
	if code > f.largest {
		code = f.overflow
		if saturate {
			code = f.largest
		}
	}
	if math.Signbit(x) && (code != 0 || f.hasNegativeZero()) {
		code |= f.sign()
	}
	return code
}

// IsNarrow reports whether a type is numbers of 8 bits or fewer that Go has no
// type for. They can be converted, but not computed with.
func IsNarrow(dtype tensor.DType) bool {
	return !IsReal(dtype) && (dtype.IsFloat() || dtype.IsInteger())
}

// NarrowAt returns an element of a narrow type.
func NarrowAt(dtype tensor.DType, data []byte, i int) float64 {
	bits := dtype.Bits()
	code := int(data[i/(8/bits)]) >> (i % (8 / bits) * bits) & (1<<bits - 1)
	switch {
	case dtype.IsUnsigned():
		return float64(code)
	case dtype.IsInteger():
		return float64(int8(code<<(8-bits)) >> (8 - bits))
	case dtype != tensor.Float8E8M0:
		return minifloats[dtype].decode(code)
	case code == 0xff:
		return math.NaN()
	}
	return math.Ldexp(1, code-127)
}

// Rounding says which power of two stands for a number, in Float8E8M0.
type Rounding uint8

// The roundings.
const (
	RoundUp Rounding = iota
	RoundDown
	RoundNearest // with ties up
)

// Encode writes src as a narrow type. Integers round toward zero and wrap. Floats
// round to nearest, and overflow to the largest number if saturate is set.
func Encode[T Wide](dst []byte, dtype tensor.DType, src []T, saturate bool, rounding Rounding) {
	bits, format := dtype.Bits(), minifloats[dtype]
	clear(dst[:(len(src)+8/bits-1)/(8/bits)])
	for i, x := range src {
		code := int(int64(x))
		if dtype == tensor.Float8E8M0 {
			code = encodePower(math.Abs(float64(x)), saturate, rounding)
		} else if dtype.IsFloat() {
			code = format.encode(float64(x), saturate)
		}
		dst[i/(8/bits)] |= byte(code&(1<<bits-1)) << (i % (8 / bits) * bits)
	}
}

func encodePower(x float64, saturate bool, rounding Rounding) int {
	fraction, exponent := math.Frexp(x)
	if rounding == RoundUp && fraction > 0.5 || rounding == RoundNearest && fraction >= 0.75 {
		exponent++
	}
	switch code := exponent + 126; {
	case math.IsNaN(x) || (code > 0xfe || math.IsInf(x, 0)) && !saturate:
		return 0xff
	case math.IsInf(x, 0):
		return 0xfe
	case x > 0:
		return min(max(code, 0), 0xfe)
	}
	return 0
}
