package simd

import (
	"math"
	"testing"
)

// matrix returns some elements of a B, and a function that reads a number from a row that starts at one.
func (r *trial) matrix(h Halves, elements int) ([]float32, func(start, i int) float64) {
	if h == NoHalves {
		b := r.input(elements)
		return b, func(start, i int) float64 { return at(b, start+i) }
	}
	b := r.noise(elements)
	for i := 1; i < 4*elements; i += 2 {
		bytesOf(b)[i] = bytesOf(b)[i]&0x83 | 0x3c // a modest exponent
	}
	format := map[Halves]Format{F16Halves: Float16, BF16Halves: BFloat16}[h]
	return b, func(start, i int) float64 { return valueOf(format, bytesOf(b), 2*start+i) }
}

func TestGemm(t *testing.T) {
	sweep(t, 22*64*3, 1e-5, func(r *trial, call int) kernel {
		k := &Gemm{
			M: 1 + call%22, N: 1 + call/22%GemmTile().Columns, K: r.IntN(14),
			AStride: r.IntN(20), Accumulate: r.flip(), Clamp: r.clamp(), Halves: Halves(call / (22 * 64)),
		}
		row, segments := func(i int) int { return i * k.AStride }, []int32{0}
		if r.flip() {
			k.ARows = r.offsets(k.M, 20)
			row = func(i int) int { return int(k.ARows[i]) }
		}
		if r.flip() {
			k.Segments = r.offsets(r.between(1, 3), 30)
			segments = k.Segments
		}
		k.A = r.spiked(r.input(row(k.M-1)+int(segments[len(segments)-1])+k.K), 200)
		width := k.Halves.Elements(roundUpToLanes(k.N))
		k.BStride, k.CStride, k.ResidualStride = r.stride(width), r.stride(k.N), r.stride(k.N)
		b, weight := r.matrix(k.Halves, extent(len(segments)*k.K, k.BStride, width))
		k.B, k.Bias = b, r.optional(k.N)
		switch size := extent(k.M, k.CStride, k.N); {
		case r.IntN(4) == 0:
			k.C = r.input(size)
			k.Residual, k.ResidualStride = k.C, k.CStride
		case k.Accumulate:
			k.C, k.Residual = r.input(size), r.optional(extent(k.M, k.ResidualStride, k.N))
		default:
			k.C, k.Residual = r.output(size), r.optional(extent(k.M, k.ResidualStride, k.N))
		}
		k.Prefetch = r.optional(r.IntN(100))
		for i := range k.M {
			for j := range k.N {
				sum := at(k.Bias, j)
				if k.Accumulate {
					sum = at(k.C, i*k.CStride+j)
				}
				for n := range len(segments) * k.K {
					sum += at(k.A, row(i)+int(segments[n/k.K])+n%k.K) * weight(n*k.BStride, j)
				}
				r.want(&k.C[i*k.CStride+j], clamped(k.Clamp, sum+at(k.Residual, i*k.ResidualStride+j)))
			}
		}
		return k
	})
}

func TestGemv(t *testing.T) {
	sweep(t, 900, 1e-5, func(r *trial, call int) kernel {
		k, width := &Gemv{N: 1 + call%150, K: r.IntN(12), Accumulate: r.flip(), Clamp: r.clamp()}, GemmTile().Columns
		k.Halves = Halves(call / 150 % 3)
		panel, padded := k.Halves.Elements(width), roundUpToLanes(k.N)
		if r.flip() {
			k.BStride, k.PanelStride = panel, r.stride(k.K*panel)
		} else {
			k.BStride, k.PanelStride = r.stride(k.Halves.Elements(padded)), panel
		}
		last := (padded - 1) / width
		b, weight := r.matrix(k.Halves, extent(k.K, k.BStride, last*k.PanelStride+k.Halves.Elements(padded-last*width)))
		k.A, k.B = r.input(k.K), b
		k.Bias, k.Residual = r.optional(k.N), r.optional(k.N)
		if k.Accumulate {
			k.C = r.input(k.N)
		} else {
			k.C = r.output(k.N)
		}
		for j := range k.N {
			sum := at(k.Bias, j)
			if k.Accumulate {
				sum = at(k.C, j)
			}
			for n := range k.K {
				sum += at(k.A, n) * weight(n*k.BStride+j/width*k.PanelStride, j%width)
			}
			r.want(&k.C[j], clamped(k.Clamp, sum+at(k.Residual, j)))
		}
		return k
	})
}

func TestDots(t *testing.T) {
	sweep(t, 500, 1e-5, func(r *trial, call int) kernel {
		k := &Dots{N: 1 + call%10, K: call / 10}
		k.BStride = r.stride(k.K)
		k.A, k.B, k.C = r.input(k.K), r.input(extent(k.N, k.BStride, k.K)), r.output(k.N)
		for n := range k.N {
			sum := 0.0
			for i := range k.K {
				sum += at(k.A, i) * at(k.B, n*k.BStride+i)
			}
			r.want(&k.C[n], sum)
		}
		return k
	})
}

func TestDepthwise(t *testing.T) {
	sweep(t, 48*12, 1e-5, func(r *trial, call int) kernel {
		k := &Depthwise{DepthwiseRow: DepthwiseRow{
			Width: 3 + 2*(call%3), Stride: 1 + call/3%2, Pixels: 1 + call/6%MaxDepthwisePixels,
			Channels: Lanes() + r.IntN(18), Rows: r.IntN(5), Blocks: r.between(1, 3),
			Valid: math.MaxUint32, Clamp: r.clamp(),
		}}
		inputs := (k.Pixels-1)*k.Stride + k.Width
		first, last := 0, inputs-1
		if r.flip() {
			first, last = r.IntN(2), last-r.IntN(2)
			k.Valid = (r.Uint32() | 1<<first | 1<<last) & (2<<last - 1<<first)
		}
		k.XPixel, k.YPixel = r.stride(k.Channels), r.stride(k.Channels)
		row := extent((k.Blocks-1)*k.Pixels*k.Stride+last-first+1, k.XPixel, k.Channels)
		k.XOffset, k.XRow = -first*k.XPixel, r.stride(row)
		k.X, k.W, k.Bias = r.input(extent(k.Rows, k.XRow, row)), r.input(k.Rows*k.Width*k.Channels), r.input(k.Channels)
		k.Y = r.output(extent(k.Blocks*k.Pixels, k.YPixel, k.Channels))
		for p := range k.Blocks * k.Pixels {
			for ch := range k.Channels {
				sum := at(k.Bias, ch)
				for tap := range k.Rows * k.Width {
					if j := p%k.Pixels*k.Stride + tap%k.Width; k.Valid>>j&1 == 1 {
						column := p/k.Pixels*k.Pixels*k.Stride + j
						sum += at(k.X, k.XOffset+tap/k.Width*k.XRow+column*k.XPixel+ch) * at(k.W, tap*k.Channels+ch)
					}
				}
				r.want(&k.Y[p*k.YPixel+ch], clamped(k.Clamp, sum))
			}
		}
		return k
	})
}

// The matrices of F(m,3), from the points that it interpolates at.
func winogradPoints(tile int) []float64 {
	if tile == 2 {
		return []float64{0, 1, -1}
	}
	return []float64{0, math.Sqrt2, -math.Sqrt2, 1 / math.Sqrt2, -1 / math.Sqrt2}
}

// inputMatrix is Bᵀ: row i has the coefficients of Π(x − q), over the points q
// other than point i.
func inputMatrix(tile int) (bt [maxPatch][maxPatch]float64) {
	for i := range tile + 2 {
		bt[i][0] = 1
		for j, q := range winogradPoints(tile) {
			if j != i {
				lower := 0.0
				for n, c := range bt[i] {
					bt[i][n], lower = lower-q*c, c
				}
			}
		}
	}
	// The row of the point 0 is scaled to begin with 1.
	for n, first := 0, bt[0][0]; n < maxPatch; n++ {
		bt[0][n] /= first
	}
	return bt
}

// outputMatrix is Aᵀ: the powers of the points.
func outputMatrix(tile int) (a [maxPatch][maxPatch]float64) {
	for i := range tile {
		for j, p := range winogradPoints(tile) {
			a[i][j] = math.Pow(p, float64(i))
		}
	}
	a[tile-1][tile+1] = 1
	return a
}

func TestWinogradFilterCompletesAConvolution(t *testing.T) {
	for _, tile := range []int{2, 4} {
		a, g, bt := outputMatrix(tile), WinogradFilter(tile), inputMatrix(tile)
		for y := range tile {
			for tap := range 3 {
				for x := range tile + 2 {
					got, want := 0.0, 0.0
					for p := range g {
						got += a[y][p] * g[p][tap] * bt[p][x]
					}
					if x == y+tap {
						want = 1
					}
					if math.Abs(got-want) > 1e-12 {
						t.Errorf("F(%d,3): input %d and tap %d reach output %d with weight %v", tile, x, tap, y, got)
					}
				}
			}
		}
	}
}

func TestWinogradInput(t *testing.T) {
	sweep(t, 72, 1e-5, func(r *trial, call int) kernel {
		k := &WinogradInput{Tile: 2 + call%2*2, Channels: Lanes() + call/2%18, Tiles: r.between(1, 3)}
		n, bt := k.Tile+2, inputMatrix(k.Tile)
		k.XPixel, k.VTile = r.stride(k.Channels), r.stride(k.Channels)
		row, point := extent(k.Tiles*k.Tile+2, k.XPixel, k.Channels), extent(k.Tiles, k.VTile, k.Channels)
		k.XRow, k.VPoint = r.stride(row), r.stride(point)
		k.X, k.V = r.input(extent(n, k.XRow, row)), r.output(extent(n*n, k.VPoint, point))
		for e := range k.Tiles * k.Channels {
			tile, ch := e/k.Channels, e%k.Channels
			for p := range n * n {
				sum := 0.0
				for q := range n * n {
					sum += bt[p/n][q/n] * bt[p%n][q%n] * at(k.X, q/n*k.XRow+(tile*k.Tile+q%n)*k.XPixel+ch)
				}
				r.want(&k.V[p*k.VPoint+tile*k.VTile+ch], sum)
			}
		}
		return k
	})
}

func TestWinogradOutput(t *testing.T) {
	sweep(t, 144, 1e-5, func(r *trial, call int) kernel {
		channels := Lanes() + call/2%18
		k := &WinogradOutput{Tile: 2 + call%2*2, Channels: channels, Tiles: r.between(1, 3), Clamp: r.clamp()}
		n, a := k.Tile+2, outputMatrix(k.Tile)
		k.MTile, k.RPixel, k.YPixel = r.stride(k.Channels), r.stride(k.Channels), r.stride(k.Channels)
		point := extent(k.Tiles, k.MTile, k.Channels)
		rRow, yRow := extent(k.Tiles*k.Tile, k.RPixel, k.Channels), extent(k.Tiles*k.Tile, k.YPixel, k.Channels)
		k.MPoint, k.RRow, k.YRow = r.stride(point), r.stride(rRow), r.stride(yRow)
		k.M, k.Bias = r.input(extent(n*n, k.MPoint, point)), r.input(k.Channels)
		k.Residual, k.Y = r.optional(extent(k.Tile, k.RRow, rRow)), r.output(extent(k.Tile, k.YRow, yRow))
		for e := range k.Tiles * k.Tile * k.Channels {
			x, ch := e/k.Channels, e%k.Channels
			for y := range k.Tile {
				sum := at(k.Bias, ch) + at(k.Residual, y*k.RRow+x*k.RPixel+ch)
				for p := range n * n {
					sum += a[y][p/n] * a[x%k.Tile][p%n] * at(k.M, p*k.MPoint+x/k.Tile*k.MTile+ch)
				}
				r.want(&k.Y[y*k.YRow+x*k.YPixel+ch], clamped(k.Clamp, sum))
			}
		}
		return k
	})
}
