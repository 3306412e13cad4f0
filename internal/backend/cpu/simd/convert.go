package simd

import (
	"encoding/binary"
	"math"

	"github.com/x448/float16"
)

// A Format is a way to hold a number in fewer bits than a float32.
type Format int

// The formats. The integers stand for (code - zero)·scale.
const (
	Uint8 Format = iota
	Int8
	Float16
	BFloat16
	Uint4 // in Encoded alone
)

// Bits returns the size of one number.
func (f Format) Bits() int { return [...]int{8, 8, 16, 16, 4}[f] }

// A Conversion pairs a matrix of floats with one in some format.
type Conversion struct {
	Format      Format
	Rows, Cols  int
	Floats      []float32
	FloatStride int
	Codes       []byte
	CodeStride  int // in bytes
	Scale, Zero float32
}

// vectors checks the arguments, and returns those for the columns that fill whole vectors.
func (c *Conversion) vectors() Conversion {
	whole := *c
	if c.Rows <= 0 || c.Cols <= 0 {
		return Conversion{}
	}
	reach(c.Floats, (c.Rows-1)*c.FloatStride, c.Cols)
	_ = c.Codes[(c.Rows-1)*c.CodeStride:][c.Cols*c.Format.Bits()/8-1]
	whole.Cols &^= Lanes() - 1
	return whole
}

// Widen sets Floats from Codes, exactly.
type Widen struct{ Conversion }

// Run converts the matrix.
func (k *Widen) Run() {
	whole := Widen{k.vectors()}
	if whole.Cols > 0 && !whole.vector() {
		whole.Cols = 0
	}
	c := k.Conversion
	for row := 0; row < c.Rows && whole.Cols < c.Cols; row++ {
		for col := whole.Cols; col < c.Cols; col++ {
			c.Floats[row*c.FloatStride+col] = c.decode(c.Codes[row*c.CodeStride:], col)
		}
	}
}

func (c *Conversion) decode(codes []byte, i int) float32 {
	switch c.Format {
	case Uint8:
		return (float32(codes[i]) - c.Zero) * c.Scale
	case Int8:
		return (float32(int8(codes[i])) - c.Zero) * c.Scale
	case Uint4:
		return (float32(codes[i/2]>>(i%2*4)&15) - c.Zero) * c.Scale
	case Float16:
		return float16.Frombits(binary.LittleEndian.Uint16(codes[2*i:])).Float32()
	}
	return math.Float32frombits(uint32(binary.LittleEndian.Uint16(codes[2*i:])) << 16)
}

// Narrow sets Codes from Floats, rounding to nearest and ties to even. Integers are
// round(x/Scale) + Zero, or the nearest that fits; NaN gives the least.
type Narrow struct{ Conversion }

// Run converts the matrix.
func (k *Narrow) Run() {
	whole := Narrow{k.vectors()}
	if whole.Cols > 0 && !whole.vector() {
		whole.Cols = 0
	}
	c := k.Conversion
	for row := 0; row < c.Rows && whole.Cols < c.Cols; row++ {
		for col := whole.Cols; col < c.Cols; col++ {
			c.encode(c.Codes[row*c.CodeStride:], col, c.Floats[row*c.FloatStride+col])
		}
	}
}

func (c *Conversion) encode(codes []byte, i int, x float32) {
	switch bits := math.Float32bits(x); {
	case c.Format == Float16:
		binary.LittleEndian.PutUint16(codes[2*i:], float16.Fromfloat32(x).Bits())
	case c.Format == BFloat16 && x != x:
		binary.LittleEndian.PutUint16(codes[2*i:], uint16(bits>>16|0x40))
	case c.Format == BFloat16:
		binary.LittleEndian.PutUint16(codes[2*i:], uint16((bits+0x7fff+bits>>16&1)>>16))
	default:
		code := math.RoundToEven(float64(x/c.Scale)) + float64(c.Zero)
		least := -128 * float64(c.Format-Uint8)
		if !(code > least) {
			code = least
		}
		codes[i] = byte(int(min(code, least+255)))
	}
}
