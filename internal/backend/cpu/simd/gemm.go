package simd

import (
	"math"

	"github.com/x448/float16"
)

// Gemm computes one column panel of C = clamp(start + A·B + Residual), where
// start is C if Accumulate is set, else Bias, else 0. Each sum is one chain of
// multiply-adds in the order of B's rows.
type Gemm struct {
	M, N, K int // N is at most the columns of [GemmTile]; K may be 0

	// Row i of A starts at ARows[i], or at i*AStride if ARows is nil. The sum
	// takes K elements from row+s for each s of Segments in turn, while B's
	// rows run on. Nil Segments are one segment at 0. Both tables ascend.
	A               []float32
	AStride         int
	ARows, Segments []int32

	// Each row of B is readable up to N rounded up to Lanes.
	B       []float32
	BStride int
	Halves  Halves

	C          []float32
	CStride    int
	Accumulate bool

	Bias, Residual []float32 // either may be nil; Residual may be C
	ResidualStride int
	Clamp          Clamp

	// Prefetch is pulled into the L2 cache evenly over the call.
	Prefetch []float32
}

// Halves says that each element of a B holds two numbers of 16 bits, the first lowest. Strides still count elements.
type Halves int

// The kinds of halves.
const (
	NoHalves Halves = iota
	F16Halves
	BF16Halves
)

// Elements returns how many an even count of numbers takes.
func (h Halves) Elements(numbers int) int {
	if h == NoHalves {
		return numbers
	}
	return numbers / 2
}

// At returns one number of a row of halves.
func (h Halves) At(row []float32, i int) float32 {
	bits := math.Float32bits(row[i/2]) >> (i % 2 * 16)
	if h == BF16Halves {
		return math.Float32frombits(bits << 16)
	}
	return float16.Frombits(uint16(bits)).Float32()
}

// four returns the first numbers of a row of halves.
func (h Halves) four(row []float32) [4]float32 {
	return [4]float32{h.At(row, 0), h.At(row, 1), h.At(row, 2), h.At(row, 3)}
}

// GemmTile returns the tile of [Gemm]. A panel of B has as many columns.
func GemmTile() Tile { return gemmFamily.tile }

// MostPrefetched returns how many floats a Gemm of m rows and depth k can fetch:
// half a row of a panel for every step of each tile.
func MostPrefetched(m, k int) int { return m * k * GemmTile().Columns / 2 / GemmTile().Rows }

// Run computes the panel.
func (k *Gemm) Run() {
	if k.check() && !k.vector() {
		k.portable()
	}
}

// check reports whether there is work to do.
func (k *Gemm) check() bool {
	if k.M <= 0 || k.N <= 0 {
		return false
	}
	if k.N > GemmTile().Columns || k.K < 0 {
		panic("simd: Gemm needs N within a tile, and K ≥ 0")
	}
	lastRow := k.row(k.M - 1)
	if segments := orOneSegment(k.Segments); len(segments) > 0 && k.K > 0 {
		reach(k.A, lastRow+int(segments[len(segments)-1]), k.K)
		reach(k.B, (len(segments)*k.K-1)*k.BStride, k.Halves.Elements(roundUpToLanes(k.N)))
	}
	reach(k.C, (k.M-1)*k.CStride, k.N)
	reachOptional(k.Bias, 0, k.N)
	reachOptional(k.Residual, (k.M-1)*k.ResidualStride, k.N)
	return true
}

func (k *Gemm) row(i int) int { return rowStart(k.ARows, k.AStride, i) }

// rowStart returns where a row of a product's left side starts.
func rowStart(table []int32, stride, row int) int {
	if table != nil {
		return int(table[row])
	}
	return row * stride
}

var oneSegment = []int32{0}

func orOneSegment(segments []int32) []int32 {
	if segments == nil {
		return oneSegment
	}
	return segments
}

// A block is the part of C that the twin keeps in registers.
type block [3][4]float32

func (k *Gemm) portable() {
	for i := 0; i < k.M; i += len(block{}) {
		for j := 0; j < k.N; j += len(block{}[0]) {
			var c block
			rows, cols := min(len(c), k.M-i), min(len(c[0]), k.N-j)
			for r := range rows {
				if k.Accumulate {
					copy(c[r][:cols], k.C[(i+r)*k.CStride+j:])
				} else if k.Bias != nil {
					copy(c[r][:cols], k.Bias[j:])
				}
			}
			if k.K > 0 {
				// A ragged block repeats its last row.
				a0 := k.row(i)
				a1 := k.row(i + min(1, rows-1))
				a2 := k.row(i + rows - 1)
				for n, s := range orOneSegment(k.Segments) {
					a, b := k.A[s:], k.B[n*k.K*k.BStride+k.Halves.Elements(j):]
					c.addProduct(a[a0:][:k.K], a[a1:], a[a2:], b, k.BStride, k.Halves)
				}
			}
			for r := range rows {
				for n, sum := range c[r][:cols] {
					if k.Residual != nil {
						sum += k.Residual[(i+r)*k.ResidualStride+j+n]
					}
					k.C[(i+r)*k.CStride+j+n] = k.Clamp.apply(sum)
				}
			}
		}
	}
}

func (c *block) addProduct(a0, a1, a2, b []float32, stride int, halves Halves) {
	c00, c01, c02, c03 := c[0][0], c[0][1], c[0][2], c[0][3]
	c10, c11, c12, c13 := c[1][0], c[1][1], c[1][2], c[1][3]
	c20, c21, c22, c23 := c[2][0], c[2][1], c[2][2], c[2][3]
	a1 = a1[:len(a0)]
	a2 = a2[:len(a0)]
	for n, x := range a0 {
		var row [4]float32
		if halves == NoHalves {
			row = [4]float32(b[n*stride:])
		} else {
			row = halves.four(b[n*stride:])
		}
		b0, b1, b2, b3 := row[0], row[1], row[2], row[3]
		c00 = c00 + x*b0
		c01 = c01 + x*b1
		c02 = c02 + x*b2
		c03 = c03 + x*b3
		x = a1[n]
		c10 = c10 + x*b0
		c11 = c11 + x*b1
		c12 = c12 + x*b2
		c13 = c13 + x*b3
		x = a2[n]
		c20 = c20 + x*b0
		c21 = c21 + x*b1
		c22 = c22 + x*b2
		c23 = c23 + x*b3
	}
	*c = block{{c00, c01, c02, c03}, {c10, c11, c12, c13}, {c20, c21, c22, c23}}
}

// Gemv is Gemm for one row and any number of panels, with the same results.
type Gemv struct {
	N, K int
	A    []float32

	// Row k of panel p starts at p*PanelStride + k*BStride. The rows of the
	// last panel are readable up to a whole number of vectors.
	B                    []float32
	BStride, PanelStride int
	Halves               Halves

	C              []float32
	Accumulate     bool
	Bias, Residual []float32 // either may be nil; Residual may be C
	Clamp          Clamp
}

// Run computes the row.
func (k *Gemv) Run() {
	if k.N <= 0 {
		return
	}
	if k.K > 0 {
		last := (k.N - 1) / GemmTile().Columns
		reach(k.A, 0, k.K)
		reach(k.B, last*k.PanelStride+(k.K-1)*k.BStride, k.Halves.Elements(roundUpToLanes(k.N-last*GemmTile().Columns)))
	}
	reach(k.C, 0, k.N)
	reachOptional(k.Bias, 0, k.N)
	reachOptional(k.Residual, 0, k.N)
	if !k.vector() {
		k.portable()
	}
}

func (k *Gemv) portable() {
	const run = 4 // the fewest lanes of any set
	for j := 0; j < k.N; j += run {
		var c [run]float32
		cols := min(len(c), k.N-j)
		if k.Accumulate {
			copy(c[:cols], k.C[j:])
		} else if k.Bias != nil {
			copy(c[:cols], k.Bias[j:])
		}
		c0, c1, c2, c3 := c[0], c[1], c[2], c[3]
		start := j/GemmTile().Columns*k.PanelStride + k.Halves.Elements(j%GemmTile().Columns)
		for n := range k.K {
			x, row := k.A[n], k.B[start+n*k.BStride:]
			var b [run]float32
			if k.Halves == NoHalves {
				b = [run]float32(row)
			} else {
				b = k.Halves.four(row)
			}
			c0 = c0 + x*b[0]
			c1 = c1 + x*b[1]
			c2 = c2 + x*b[2]
			c3 = c3 + x*b[3]
		}
		c = [...]float32{c0, c1, c2, c3}
		for n, sum := range c[:cols] {
			if k.Residual != nil {
				sum += k.Residual[j+n]
			}
			k.C[j+n] = k.Clamp.apply(sum)
		}
	}
}

// Dots computes C[n] = Σk A[k]·B[n*BStride+k], in another order than Gemm.
type Dots struct {
	N, K    int
	A, B    []float32
	BStride int
	C       []float32
}

// Run computes the products.
func (k *Dots) Run() {
	if k.N <= 0 {
		return
	}
	reach(k.C, 0, k.N)
	if k.K <= 0 {
		clear(k.C[:k.N])
		return
	}
	reach(k.A, 0, k.K)
	reach(k.B, (k.N-1)*k.BStride, k.K)
	if !k.vector() {
		k.portable()
	}
}

func (k *Dots) portable() {
	for n := range k.N {
		a, b := k.A[:k.K], k.B[n*k.BStride:][:k.K]
		var s0, s1, s2, s3 float32
		for ; len(a) >= 4; a, b = a[4:], b[4:] {
			s0 = s0 + a[0]*b[0]
			s1 = s1 + a[1]*b[1]
			s2 = s2 + a[2]*b[2]
			s3 = s3 + a[3]*b[3]
		}
		for i, x := range a {
			s0 += x * b[i]
		}
		k.C[n] = (s0 + s1) + (s2 + s3)
	}
}
