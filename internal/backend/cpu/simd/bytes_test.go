package simd

import (
	"math"
	"slices"
	"testing"

	"github.com/skiff/skiff/internal/base/memory"
)

// weights returns quads of int8 that keep to PairLimit, and often reach it.
func (r *trial) weights(n int) []Quad {
	limit := int(PairLimit())
	s := quadsOf(r.output(n))
	for i := 0; i < 4*n; i += 2 {
		a := r.between(-128, 127)
		b := min(max(r.between(-200, 200), -128, -limit-min(a, 0)), 127, limit-max(a, 0))
		bytesOf(s)[i], bytesOf(s)[i+1] = byte(a), byte(b)
	}
	return s
}

func dotOfBytes(a, b Quad) (sum float64) {
	for i := range a {
		sum += valueOf(ByteGemmInput(), a[:], i) * float64(int8(b[i]))
	}
	return sum
}

// panelShape is the B of a product, with a stride that its tile can read.
type panelShape struct {
	Tile
	stride, width int
}

func (r *trial) panelShape(tile Tile, columns int) panelShape {
	width := tile.wholeVectors(columns)
	return panelShape{tile, r.stride(width), width}
}

// at is written out here, as the layout's second description.
func (p panelShape) at(row, column int) int {
	if p.Steps == 2 {
		return row/2*2*p.stride + 2*column + row%2
	}
	return row*p.stride + column
}

func (p panelShape) size(rows int) int {
	if rows == 0 {
		return 0
	}
	return p.at(rows-1, p.width-1) + 1
}

// codes is a random Requantization, with the buffer that it writes.
type codes struct {
	Requantization
	buffer []float32
	skip   int // bytes before the first code
	format Format
	zero   int // of the addend
}

func (r *trial) codes(rows, columns int, adds bool) codes {
	c := codes{format: Format(r.IntN(2)), zero: r.IntN(100)}
	c.Zero, c.CodeStride = int32(r.between(-128, 255)), r.stride(columns)
	c.Range = Range{float32(-r.IntN(128)), float32(r.IntN(128))}
	size := extent(rows, c.CodeStride, columns)
	c.buffer, c.skip = r.noise((size+3)/4), -size&3
	c.Codes = bytesOf(c.buffer)[c.skip:]
	if adds {
		c.AddendStride, c.AddendCentring = r.stride(columns), NewCentring(c.format, c.zero)
		size = extent(rows, c.AddendStride, columns)
		c.Addend = bytesOf(r.noise((size + 3) / 4))[-size&3:]
		c.Scale, c.AddendScale, c.SumRange = r.Float32(), 0.5, Range{-100, 100}
	}
	return c
}

func (r *trial) wantCode(c codes, row, column int, result float32) {
	nearest := func(x float32, within Range) float32 {
		return float32(math.RoundToEven(float64(min(max(x, within.Min), within.Max))))
	}
	q := nearest(result, c.Range)
	if c.Addend != nil {
		addend := valueOf(c.format, c.Addend, row*c.AddendStride+column) - float64(c.zero)
		q = nearest(float32(q*c.Scale)+float32(float32(addend)*c.AddendScale), c.SumRange)
	}
	r.wantByte(c.buffer, c.skip+row*c.CodeStride+column, byte(int32(q)+c.Zero))
}

// excess gives a kernel some spots, and returns the vector that each belongs to.
func (r *trial) excess(k *ByteGemm, vectors int) (owners []int) {
	for vector := range vectors * r.IntN(2) {
		for range r.IntN(3) {
			k.Spots, owners = append(k.Spots, int32(r.IntN(k.K))), append(owners, vector)
		}
		k.Spots = append(k.Spots, -1)
	}
	k.Excess = r.weights(len(owners) * Lanes())
	return owners
}

// tileSums returns random sums for a vector kernel to add, or nil.
func (r *trial) tileSums(rows, columns int) []float32 {
	if available.Has(NEON) {
		return nil
	}
	return r.optional(extent(rows, TileSumStride, columns))
}

func TestByteGemm(t *testing.T) {
	sweep(t, 14*64*2, 1e-6, func(r *trial, call int) kernel {
		tile := ByteGemmTile()
		k := &ByteGemm{M: 1 + call%14, N: 1 + call/14%tile.Columns, K: r.between(1, 7) * tile.Steps}
		k.AStride, k.Clamp = r.IntN(20), r.clamp()
		if r.flip() {
			k.Segments = []int32{1, 20}
		}
		segments, b := orOneSegment(k.Segments), r.panelShape(tile, k.N)
		k.A = quadsOf(r.noise((k.M-1)*k.AStride + int(segments[len(segments)-1]) + k.K))
		k.BStride, k.CStride, k.ResidualStride = b.stride, r.stride(k.N), r.stride(k.N)
		k.B = r.weights(b.size(len(segments) * k.K))
		owners := r.excess(k, b.width/Lanes())
		spots := slices.DeleteFunc(slices.Clone(k.Spots), func(spot int32) bool { return spot < 0 })
		k.Offsets, k.Scales, k.Bias = memory.Cast[int32](r.output(b.width)), r.input(b.width), r.optional(k.N)
		k.Residual = r.optional(extent(k.M, k.ResidualStride, k.N))
		if sums := r.tileSums(k.M, b.width); sums != nil {
			k.Sums = quadsOf(sums)
			for i := range sums {
				k.Sums[i] = quadOfBits(uint32(r.between(-9999, 9999)))
			}
		}
		var output codes
		if ByteGemmStoresCodes(k.N) && r.flip() {
			output = r.codes(k.M, k.N, r.flip())
			k.Output, k.Clamp = output.Requantization, Clamp{}
		} else {
			k.C = r.output(extent(k.M, k.CStride, k.N))
		}
		for j := range k.N {
			k.Offsets[j], k.Scales[j] = int32(r.between(-9999, 9999)), k.Scales[j]/(1<<9)
			for i := range k.M {
				sum, a := float64(k.Offsets[j]), k.A[i*k.AStride:]
				for n := range len(segments) * k.K {
					sum += dotOfBytes(a[int(segments[n/k.K])+n%k.K], k.B[b.at(n, j)])
				}
				for n, spot := range spots {
					if owners[n] == j/Lanes() {
						sum += dotOfBytes(a[spot], k.Excess[n*Lanes()+j%Lanes()])
					}
				}
				if k.Sums != nil {
					sum += float64(k.Sums[i*TileSumStride+j].integer())
				}
				y := float32(float32(sum)*k.Scales[j]) + float32(at(k.Bias, j))
				y += float32(at(k.Residual, i*k.ResidualStride+j))
				if k.C == nil {
					r.wantCode(output, i, j, y)
				} else {
					r.want(&k.C[i*k.CStride+j], clamped(k.Clamp, float64(y)))
				}
			}
		}
		return k
	})
}

func TestByteDepthwise(t *testing.T) {
	sweep(t, 32*12, 0, func(r *trial, call int) kernel {
		format, zero := Format(r.IntN(2)), r.IntN(128)
		k := &ByteDepthwise{Centring: NewCentring(format, zero), DepthwiseRow: DepthwiseRow{
			Width: 3 + 2*(call%2), Stride: 1 + call/2%2, Pixels: 1 + call/4%MaxDepthwisePixels,
			Channels: Lanes() + 4*r.IntN(20), Rows: r.IntN(5), Blocks: r.between(1, 3), Valid: math.MaxUint32,
		}}
		first, last := 0, (k.Pixels-1)*k.Stride+k.Width-1
		if r.flip() {
			first, last = r.IntN(2), last-r.IntN(2)
			k.Valid = 2<<last - 1<<first
		}
		k.XPixel, k.YPixel = r.stride(k.Channels/4), r.stride(k.Channels)
		row := extent((k.Blocks-1)*k.Pixels*k.Stride+last-first+1, k.XPixel, k.Channels/4)
		k.XOffset, k.XRow = -first*k.XPixel, r.stride(row)
		k.X = quadsOf(r.noise(extent(k.Rows, k.XRow, row)))
		k.W, k.Bias = r.integers(k.Rows*k.Width*k.Channels, 255), r.integers(k.Channels, 255)
		k.Offsets, k.Scales, k.Shifts = r.integers(k.Channels, 1<<14), r.input(k.Channels), r.input(k.Channels)
		var output codes
		if r.flip() {
			output = r.codes(k.Blocks*k.Pixels, k.Channels, false)
			k.Output = output.Requantization
		} else {
			k.Y, k.Clamp = r.output(extent(k.Blocks*k.Pixels, k.YPixel, k.Channels)), r.clamp()
		}
		for ch := range k.Channels {
			k.Scales[ch] /= 512
			for p := range k.Blocks * k.Pixels {
				sum := at(k.Bias, ch) + at(k.Offsets, ch)
				for tap := range k.Rows * k.Width {
					if k.Valid>>(p%k.Pixels*k.Stride+tap%k.Width)&1 == 1 {
						pixel := k.XOffset + tap/k.Width*k.XRow + (p*k.Stride+tap%k.Width)*k.XPixel
						sum += (valueOf(format, bytesOf(k.X), 4*pixel+ch) - float64(zero)) * at(k.W, tap*k.Channels+ch)
					}
				}
				y := float32(float32(sum)*k.Scales[ch]) + k.Shifts[ch]
				if k.Y == nil {
					r.wantCode(output, p, ch, y)
				} else {
					r.want(&k.Y[p*k.YPixel+ch], clamped(k.Clamp, float64(y)))
				}
			}
		}
		return k
	})
}

// integers returns floats that are whole numbers, up to some size.
func (r *trial) integers(n, most int) []float32 {
	s := r.output(n)
	for i := range s {
		s[i] = float32(r.between(-most, most))
	}
	return s
}

func TestWindowOfBytes(t *testing.T) {
	sweep(t, 280, 0, func(r *trial, call int) kernel {
		format := Format(call % 2)
		k := &Window{Channels: 1 + call/2, Rows: r.between(1, 3), Cols: r.between(1, 3), Pixels: r.between(1, 3)}
		k.Fold = map[Format]Fold{Uint8: FoldMaxUint8, Int8: FoldMaxInt8}[format]
		k.XCol, k.XPixel, k.YPixel = r.stride(k.Channels), r.stride(k.Channels), r.stride(k.Channels)
		k.XRow = r.stride(k.Cols * k.XCol)
		k.X = r.noise(extent(k.Pixels, k.XPixel, extent(k.Rows, k.XRow, extent(k.Cols, k.XCol, k.Channels))))
		k.Y = r.output(extent(k.Pixels, k.YPixel, k.Channels))
		for p := range k.Pixels {
			for ch := range 4 * k.Channels {
				greatest := math.Inf(-1)
				for tap := range k.Rows * k.Cols {
					pixel := p*k.XPixel + tap/k.Cols*k.XRow + tap%k.Cols*k.XCol
					greatest = max(greatest, valueOf(format, bytesOf(k.X), 4*pixel+ch))
				}
				r.wantByte(k.Y, 4*p*k.YPixel+ch, byte(int(greatest)))
			}
		}
		return k
	})
}
