package simd

import (
	"math"
	"testing"
	"unsafe"

	"github.com/x448/float16"

	"github.com/skiff/skiff/internal/base/memory"
)

func quadsOf(s []float32) []Quad { return memory.Cast[Quad](s) }

func bytesOf[T float32 | Quad](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), 4*len(s))
}

// noise returns n elements whose bytes are random.
func (r *trial) noise(n int) []float32 {
	s := r.output(n)
	for i := range bytesOf(s) {
		bytesOf(s)[i] = byte(r.Uint32())
	}
	return s
}

// valueOf returns the number, not yet scaled, that element i of some codes holds.
func valueOf(f Format, codes []byte, i int) float64 {
	switch f {
	case Uint4:
		return float64(codes[i/2] >> (4 * (i % 2)) & 15)
	case Uint8:
		return float64(codes[i])
	case Int8:
		return float64(int8(codes[i]))
	case Float16:
		return float64(float16.Frombits(uint16(codes[2*i]) | uint16(codes[2*i+1])<<8).Float32())
	}
	return float64(math.Float32frombits(uint32(codes[2*i])<<16 | uint32(codes[2*i+1])<<24))
}

func TestWiden(t *testing.T) {
	sweep(t, 4*70*3, 0, func(r *trial, call int) kernel {
		k := &Widen{Conversion{
			Format: Format(call % 4), Rows: r.between(1, 3), Cols: 1 + call/4%70,
			Scale: r.value(), Zero: float32(r.IntN(100)),
		}}
		size := k.Format.Bits() / 8
		k.FloatStride, k.CodeStride = r.stride(k.Cols), r.stride(k.Cols)*size
		n := extent(k.Rows, k.CodeStride, k.Cols*size)
		k.Codes, k.Floats = bytesOf(r.noise((n + 3) / 4))[-n&3:], r.output(extent(k.Rows, k.FloatStride, k.Cols))
		for i := range k.Rows * k.Cols {
			x := valueOf(k.Format, k.Codes[i/k.Cols*k.CodeStride:], i%k.Cols)
			if size == 1 {
				x = (x - float64(k.Zero)) * float64(k.Scale)
			}
			r.want(&k.Floats[i/k.Cols*k.FloatStride+i%k.Cols], x)
		}
		return k
	})
}

// Each code must be as near to its number as any, and nothing around it may change.
func TestNarrow(t *testing.T) {
	region := bytesOf(guarded(t, 1<<16))
	eachSet(t, func(t *testing.T) {
		for call := range 4 * 70 * 2 {
			scale := []float32{1, 0.5}[call/280]
			k := Narrow{Conversion{Format: Format(call % 4), Rows: 2, Cols: 1 + call/4%70, Scale: scale, Zero: 3}}
			size := k.Format.Bits() / 8
			k.FloatStride, k.CodeStride, k.Floats = k.Cols, (k.Cols+1)*size, random(2*k.Cols)
			k.Codes = region[len(region)-k.CodeStride-k.Cols*size:]
			for i := range k.Floats {
				k.Floats[i] *= 100
				if size == 1 && i%3 == 0 {
					k.Floats[i] = float32(math.Round(float64(k.Floats[i]))) / 4
				}
			}
			k.Codes[k.Cols*size] = 0xa5
			if k.Run(); k.Codes[k.Cols*size] != 0xa5 {
				t.Fatalf("%+v wrote between its rows", k)
			}
			for i, x := range k.Floats {
				got, want, slack := valueOf(k.Format, k.Codes[i/k.Cols*k.CodeStride:], i%k.Cols), float64(x), 0.0
				if _, exponent := math.Frexp(want); size == 2 {
					slack = math.Ldexp(1, exponent-map[Format]int{Float16: 12, BFloat16: 9}[k.Format])
				} else {
					least := map[Format]float64{Int8: -128}[k.Format]
					want = min(max(math.RoundToEven(want/float64(k.Scale))+3, least), least+255)
				}
				if math.Abs(got-want) > slack {
					t.Fatalf("format %d: %v became %v, want %v", k.Format, x, got, want)
				}
			}
		}
	})
}

// encoded returns random panels, and a function for their elements.
func (r *trial) encoded(call int) (Encoded, func(panel, row, col int) float64) {
	c := Encoded{Format: []Format{Uint4, Uint8}[call%2], Panels: r.between(1, 3)}
	width := GemmTile().Columns
	c.Block = r.between(1, 4) * c.Format.RowsPerLine()
	c.K, c.ZeroStride = c.Block*r.between(1, 3), r.IntN(2)*width
	blocks := c.Panels * c.K / c.Block
	c.Scales, c.Zeros = r.input(blocks*width), r.input(extent(blocks, c.ZeroStride, width))
	c.Lines = bytesOf(r.noise(c.Panels * c.PanelBytes() / 4))
	return c, func(panel, row, col int) float64 {
		x, block := valueOf(c.Format, c.Lines, panel*c.K*width+c.Format.Position(row, col)), (panel*c.K+row)/c.Block
		return (x - at(c.Zeros, block*c.ZeroStride+col)) * at(c.Scales, block*width+col)
	}
}

func TestUnpack(t *testing.T) {
	sweep(t, 200, 1e-6, func(r *trial, call int) kernel {
		c, element := r.encoded(call)
		k := &Unpack{c, r.output(c.Panels * c.K * GemmTile().Columns)}
		for i := range k.Y {
			r.want(&k.Y[i], element(i/GemmTile().Columns/c.K, i/GemmTile().Columns%c.K, i%GemmTile().Columns))
		}
		return k
	})
}

func TestEncodedGemv(t *testing.T) {
	sweep(t, 200, 1e-5, func(r *trial, call int) kernel {
		c, element := r.encoded(call)
		k := &EncodedGemv{c, r.input(c.K), r.input(c.K / c.Block), r.output(c.Panels * GemmTile().Columns)}
		clear(k.Sums)
		for row := range k.A {
			k.A[row] /= float32(int(1) << c.Format.Bits())
			k.Sums[row/c.Block] += k.A[row]
		}
		for j := range k.C {
			sum := 0.0
			for row := range c.K {
				sum += at(k.A, row) * element(j/GemmTile().Columns, row, j%GemmTile().Columns)
			}
			r.want(&k.C[j], sum)
		}
		return k
	})
}
