package simd

import (
	"encoding/binary"
	"math"
)

// A Quad is four bytes that go through a lane together: four integers of a sum, two bfloat16, or one number.
type Quad [4]byte

// QuadOf returns the bytes of a float32.
func QuadOf(x float32) Quad { return quadOfBits(math.Float32bits(x)) }

func quadOfBits(bits uint32) (q Quad) {
	binary.LittleEndian.PutUint32(q[:], bits)
	return q
}

func (q Quad) bits() uint32   { return binary.LittleEndian.Uint32(q[:]) }
func (q Quad) integer() int32 { return int32(q.bits()) }
func (q Quad) float() float32 { return math.Float32frombits(q.bits()) }

func (q Quad) pair() (first, second float32) {
	return math.Float32frombits(q.bits() << 16), math.Float32frombits(q.bits() &^ 0xffff)
}

// A QuadProduct is the arguments of [Gemm], for factors that were rounded to fewer bits.
type QuadProduct struct {
	M, N, K int

	A               []Quad
	AStride         int
	ARows, Segments []int32

	B        []Quad
	BStride  int
	Prefetch []Quad

	C          []float32
	CStride    int
	Accumulate bool

	Bias, Residual []float32
	ResidualStride int
	Clamp          Clamp
}

// check reports whether there is work to do.
func (k *QuadProduct) check(tile Tile) bool {
	if k.M <= 0 || k.N <= 0 {
		return false
	}
	if k.N > tile.Columns || k.K < 0 || k.K%tile.Steps != 0 {
		panic("simd: no product kernel of this shape")
	}
	if segments := orOneSegment(k.Segments); len(segments) > 0 && k.K > 0 {
		reach(k.A, rowStart(k.ARows, k.AStride, k.M-1)+int(segments[len(segments)-1]), k.K)
	}
	reach(k.C, (k.M-1)*k.CStride, k.N)
	reachOptional(k.Bias, 0, k.N)
	reachOptional(k.Residual, (k.M-1)*k.ResidualStride, k.N)
	return true
}

// depth returns how many rows B has.
func (k *QuadProduct) depth() int { return len(orOneSegment(k.Segments)) * k.K }

// start sets the sums of one row to what products are added to.
func (k *QuadProduct) start(sums []float32, row int) {
	if k.Accumulate {
		copy(sums, k.C[row*k.CStride:])
	} else if k.Bias != nil {
		copy(sums, k.Bias)
	}
}

// segment returns one of a row of A.
func (k *QuadProduct) segment(row int, offset int32) []Quad {
	if k.K == 0 {
		return nil
	}
	return k.A[rowStart(k.ARows, k.AStride, row)+int(offset):][:k.K]
}

func (k *QuadProduct) finish(sums []float32, row int) {
	for j, sum := range sums {
		if k.Residual != nil {
			sum += k.Residual[row*k.ResidualStride+j]
		}
		k.C[row*k.CStride+j] = k.Clamp.apply(sum)
	}
}
