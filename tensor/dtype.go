package tensor

import (
	"fmt"
	"math"

	"github.com/x448/float16"
)

// DType is the type of a tensor's elements.
type DType uint8

// The element types. Those narrower than a byte are packed from the low bits
// up. They and the 8-bit floats have no Go type: use [Tensor.Bytes].
const (
	Invalid DType = iota
	Float32
	Float64
	Float16
	BFloat16
	Int8
	Int16
	Int32
	Int64
	Uint8
	Uint16
	Uint32
	Uint64
	Bool
	String
	Complex64
	Complex128
	Float8E4M3FN
	Float8E4M3FNUZ
	Float8E5M2
	Float8E5M2FNUZ
	Float8E8M0
	Float4E2M1
	Int4
	Uint4
	Int2
	Uint2
)

type class uint8

const (
	other class = iota
	float
	signed
	unsigned
)

// The table has a row for every uint8, so that no DType is out of range.
var dtypes = [256]struct {
	name  string
	bits  int
	class class
}{
	Invalid:        {"invalid", 0, other},
	Float32:        {"float32", 32, float},
	Float64:        {"float64", 64, float},
	Float16:        {"float16", 16, float},
	BFloat16:       {"bfloat16", 16, float},
	Int8:           {"int8", 8, signed},
	Int16:          {"int16", 16, signed},
	Int32:          {"int32", 32, signed},
	Int64:          {"int64", 64, signed},
	Uint8:          {"uint8", 8, unsigned},
	Uint16:         {"uint16", 16, unsigned},
	Uint32:         {"uint32", 32, unsigned},
	Uint64:         {"uint64", 64, unsigned},
	Bool:           {"bool", 8, other},
	String:         {"string", 0, other},
	Complex64:      {"complex64", 64, other},
	Complex128:     {"complex128", 128, other},
	Float8E4M3FN:   {"float8e4m3fn", 8, float},
	Float8E4M3FNUZ: {"float8e4m3fnuz", 8, float},
	Float8E5M2:     {"float8e5m2", 8, float},
	Float8E5M2FNUZ: {"float8e5m2fnuz", 8, float},
	Float8E8M0:     {"float8e8m0", 8, float},
	Float4E2M1:     {"float4e2m1", 4, float},
	Int4:           {"int4", 4, signed},
	Uint4:          {"uint4", 4, unsigned},
	Int2:           {"int2", 2, signed},
	Uint2:          {"uint2", 2, unsigned},
}

func (d DType) String() string {
	if dtypes[d].name == "" {
		return fmt.Sprintf("DType(%d)", uint8(d))
	}
	return dtypes[d].name
}

// MarshalText writes what [DType.String] does.
func (d DType) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads a name such as "float32".
func (d *DType) UnmarshalText(text []byte) error {
	for i := range dtypes {
		if DType(i).String() == string(text) {
			*d = DType(i)
			return nil
		}
	}
	return fmt.Errorf("%.40q is not an element type", text)
}

// Bits returns the size of one element, or 0 for String.
func (d DType) Bits() int { return dtypes[d].bits }

// IsFloat reports whether d is a real floating-point type.
func (d DType) IsFloat() bool { return dtypes[d].class == float }

// IsInteger reports whether d is a signed or unsigned integer type.
func (d DType) IsInteger() bool { return dtypes[d].class == signed || d.IsUnsigned() }

// IsUnsigned reports whether d is an unsigned integer type.
func (d DType) IsUnsigned() bool { return dtypes[d].class == unsigned }

// Element is the set of Go types that have a DType.
type Element interface {
	float32 | float64 | F16 | BF16 |
		int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 |
		bool | string | complex64 | complex128
}

// DTypeOf returns the DType of a Go type.
func DTypeOf[T Element]() DType {
	switch any((*T)(nil)).(type) {
	case *float32:
		return Float32
	case *float64:
		return Float64
	case *F16:
		return Float16
	case *BF16:
		return BFloat16
	case *int8:
		return Int8
	case *int16:
		return Int16
	case *int32:
		return Int32
	case *int64:
		return Int64
	case *uint8:
		return Uint8
	case *uint16:
		return Uint16
	case *uint32:
		return Uint32
	case *uint64:
		return Uint64
	case *bool:
		return Bool
	case *complex64:
		return Complex64
	case *complex128:
		return Complex128
	default:
		return String
	}
}

// F16 holds the bits of an IEEE half-precision float.
type F16 uint16

// F16Of rounds x to the nearest F16, ties to even.
func F16Of(x float32) F16 { return F16(float16.Fromfloat32(x)) }

// Float32 returns h exactly.
func (h F16) Float32() float32 { return float16.Float16(h).Float32() }

func (h F16) String() string { return fmt.Sprint(h.Float32()) }

// BF16 holds the bits of a bfloat16: the upper half of a float32.
type BF16 uint16

// BF16Of rounds x to the nearest BF16, ties to even.
func BF16Of(x float32) BF16 {
	bits := math.Float32bits(x)
	if x != x {
		return BF16(bits>>16 | 0x40) // truncation alone could leave an infinity
	}
	return BF16((bits + 0x7fff + bits>>16&1) >> 16)
}

// Float32 returns h exactly.
func (h BF16) Float32() float32 { return math.Float32frombits(uint32(h) << 16) }

func (h BF16) String() string { return fmt.Sprint(h.Float32()) }
