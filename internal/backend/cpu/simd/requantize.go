package simd

import "math"

// A Range has its least and its greatest number.
type Range struct{ Min, Max float32 }

// nearest returns the integer in the range that is nearest to x, or for NaN the least.
func (r Range) nearest(x float32) float32 {
	if !(x > r.Min) {
		x = r.Min
	}
	return float32(math.RoundToEven(float64(min(x, r.Max))))
}

// A Centring makes floats of bytes, less their zero point. A byte goes into the low bits
// of the float 2²³, which serves both kinds, since a signed one then only has its top bit flipped.
type Centring struct {
	bits   uint32
	origin float32
}

// NewCentring returns that of Uint8 or Int8 codes.
func NewCentring(f Format, zero int) Centring {
	const twoToThe23 = 1 << 23
	c := Centring{bits: math.Float32bits(twoToThe23), origin: float32(twoToThe23 + zero)}
	if f == Int8 {
		c.bits |= 0x80
		c.origin += 0x80
	}
	return c
}

func (c Centring) of(code byte) float32 { return math.Float32frombits(c.bits^uint32(code)) - c.origin }

// A Requantization stores results as bytes. Each is rounded to an integer q within Range. If there
// is an Addend, q then becomes the integer within SumRange that is nearest to
// q·Scale + addend·AddendScale. The byte is the low one of q + Zero.
type Requantization struct {
	Codes      []byte // nil if the results are to stay floats
	CodeStride int
	Range      Range
	Zero       int32

	Addend             []byte // may be nil
	AddendStride       int
	AddendCentring     Centring
	Scale, AddendScale float32
	SumRange           Range
}

// At returns the requantisation of the results from a row and a column on.
func (r Requantization) At(row, column int) Requantization {
	r.Codes = r.Codes[row*r.CodeStride+column:]
	if r.Addend != nil {
		r.Addend = r.Addend[row*r.AddendStride+column:]
	}
	return r
}

func (r *Requantization) check(rows, columns int) {
	reach(r.Codes, (rows-1)*r.CodeStride, columns)
	if r.Addend != nil {
		reach(r.Addend, (rows-1)*r.AddendStride, columns)
	}
}

// Store does it for a block of results, with no assembly.
func (r Requantization) Store(results []float32, stride, rows, columns int) {
	for i := range rows {
		for j, result := range results[i*stride:][:columns] {
			r.store(i, j, result)
		}
	}
}

func (r *Requantization) store(row, column int, result float32) {
	q := r.Range.nearest(result)
	if r.Addend != nil {
		addend := r.AddendCentring.of(r.Addend[row*r.AddendStride+column])
		q = r.SumRange.nearest(float32(q*r.Scale) + float32(addend*r.AddendScale))
	}
	r.Codes[row*r.CodeStride+column] = byte(int32(q) + r.Zero)
}
