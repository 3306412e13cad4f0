package simd

import (
	"math"
	"slices"
	"testing"

	"github.com/skiff/skiff/internal/base/memory"
)

// brains returns quads of two bfloat16 between -1 and 1.
func (r *trial) brains(n int) []Quad {
	s := quadsOf(r.output(n))
	for i := range s {
		s[i] = quadOfBits(math.Float32bits(r.value())>>16 | math.Float32bits(r.value())&0xffff0000)
	}
	return s
}

func dotOfBrains(a, b Quad) float64 {
	return valueOf(BFloat16, a[:], 0)*valueOf(BFloat16, b[:], 0) + valueOf(BFloat16, a[:], 1)*valueOf(BFloat16, b[:], 1)
}

// quadProduct returns one with no A or B, whose segments and rows start at multiples of some number of quads.
func (r *trial) quadProduct(call, columns, depth, unit int) (k QuadProduct, sizeOfA int) {
	k = QuadProduct{M: 1 + call%14, N: 1 + call/14%columns, K: depth, Accumulate: r.flip(), Clamp: r.clamp()}
	k.AStride, k.CStride, k.ResidualStride = r.IntN(4)*unit, r.stride(k.N), r.stride(k.N)
	if r.flip() {
		k.Segments = []int32{int32(unit), int32(5 * unit)}
	}
	k.C, k.Bias = r.input(extent(k.M, k.CStride, k.N)), r.optional(k.N)
	k.Residual = r.optional(extent(k.M, k.ResidualStride, k.N))
	return k, (k.M-1)*k.AStride + int(slices.Max(orOneSegment(k.Segments))) + k.K
}

// wantProduct takes the sum for a segment of a row, which starts at a row of B, and a column.
func (r *trial) wantProduct(k *QuadProduct, sums []float32, segment func(a []Quad, first, column int) float64) {
	for i := range k.M {
		for j := range k.N {
			sum := at(k.Bias, j)
			if k.Accumulate {
				sum = at(k.C, i*k.CStride+j)
			}
			for n, offset := range orOneSegment(k.Segments) {
				sum += segment(k.A[i*k.AStride+int(offset):][:k.K], n*k.K, j)
			}
			sum += at(sums, i*TileSumStride+j) + at(k.Residual, i*k.ResidualStride+j)
			r.want(&k.C[i*k.CStride+j], clamped(k.Clamp, sum))
		}
	}
}

func TestPairGemm(t *testing.T) {
	needs := AVX512BF16
	if detect(NEON) != 0 {
		needs = NEONBF16
	}
	sweepWhere(t, needs, 14*64*2, 1e-5, func(r *trial, call int) kernel {
		tile := PairGemmTile()
		product, sizeOfA := r.quadProduct(call, tile.Columns, r.IntN(8)*tile.Steps, 3)
		k, b := &PairGemm{QuadProduct: product}, r.panelShape(tile, product.N)
		k.A, k.B, k.BStride = r.brains(sizeOfA), r.brains(b.size(k.depth())), b.stride
		sums := r.tileSums(k.M, b.width)
		if sums != nil {
			k.Sums = quadsOf(sums)
		}
		r.wantProduct(&k.QuadProduct, sums, func(a []Quad, first, column int) (sum float64) {
			for step, x := range a {
				sum += dotOfBrains(x, k.B[b.at(first+step, column)])
			}
			return sum
		})
		return k
	})
}

func TestBlockGemm(t *testing.T) {
	sweep(t, 14*64, 1e-5, func(r *trial, call int) kernel {
		tile, block := ByteGemmTile(), 4*r.between(1, 4)
		steps := block + BlockExtras
		product, sizeOfA := r.quadProduct(call, tile.Columns, r.between(1, 2)*steps, steps)
		k, b := &BlockGemm{product, block}, r.panelShape(tile, product.N)
		k.A, k.B, k.BStride = quadsOf(r.noise(sizeOfA)), r.weights(extent(k.depth(), b.stride, b.width)), b.stride
		for i := block; i < len(k.A); i += steps {
			k.A[i], k.A[i+1] = QuadOf(r.value()/256), QuadOf(r.value())
		}
		for row := block; row < k.depth(); row += steps {
			for j := range b.width {
				k.B[row*b.stride+j], k.B[(row+1)*b.stride+j] = QuadOf(r.value()/256), QuadOf(r.value())
			}
		}
		floatOf := func(q Quad) float64 { return float64(q.float()) }
		r.wantProduct(&k.QuadProduct, nil, func(a []Quad, row, column int) (sum float64) {
			for ; len(a) > 0; a, row = a[steps:], row+steps {
				codes := 0.0
				for step, x := range a[:block] {
					codes += dotOfBytes(x, k.B[b.at(row+step, column)])
				}
				extras := k.B[(row+block)*b.stride+column:]
				sum += codes*floatOf(a[block])*floatOf(extras[0]) + floatOf(a[block+1])*floatOf(extras[b.stride])
			}
			return sum
		})
		return k
	})
}

// The sweep holds the assembly to what the twin gives, after that has been held to the bound.
func TestRoundBlocks(t *testing.T) {
	sweep(t, 150, 0, func(r *trial, call int) kernel {
		k := &RoundBlocks{Rows: r.between(1, 3), Blocks: r.between(1, 3), Length: 32 + call%3*16}
		quads := k.Length/4 + BlockExtras
		k.XStride, k.YStride = r.stride(k.Blocks*k.Length), r.stride(k.Blocks*quads)
		k.X = r.input(extent(k.Rows, k.XStride, k.Blocks*k.Length))
		y := r.output(extent(k.Rows, k.YStride, k.Blocks*quads))
		k.Y = quadsOf(y)
		for i := range k.Rows * k.Blocks {
			x := k.X[i/k.Blocks*k.XStride+i%k.Blocks*k.Length:][:k.Length]
			if r.IntN(8) == 0 {
				copy(x, slices.Repeat(x[:1], len(x)))
			}
			block := make([]Quad, quads)
			roundBlock(block, x)
			scale, offset := float64(block[quads-2].float()), float64(block[quads-1].float())
			halfStep := float64(slices.Max(x)-slices.Min(x)) / 510
			for j, want := range x {
				got := valueOf(ByteGemmInput(), bytesOf(block), j)*scale + offset
				if math.Abs(got-float64(want)) > halfStep+1e-6 {
					t.Fatalf("%v became %v, with steps of %v", want, got, 2*halfStep)
				}
			}
			for j, b := range bytesOf(block) {
				r.wantByte(y, 4*(i/k.Blocks*k.YStride+i%k.Blocks*quads)+j, b)
			}
		}
		return k
	})
}

func TestABlockWithANaNOrAnInfinityHasNoFiniteScale(t *testing.T) {
	eachSet(t, func(t *testing.T) {
		for i := range 3 * 64 {
			k := RoundBlocks{Rows: 1, Blocks: 1, Length: 64, X: random(64), Y: make([]Quad, 18)}
			k.X[i%64] = specials[i/64]
			k.Run()
			if scale := k.Y[16].float(); scale-scale == 0 {
				t.Fatalf("with %v at %d, the scale is %v", specials[i/64], i%64, scale)
			}
		}
	})
}

// brainOf rounds to 8 bits by the definition, with ties away from zero.
func brainOf(x float64) float64 {
	fraction, exponent := math.Frexp(x)
	return math.Ldexp(math.Round(fraction*256), exponent-8)
}

// wantPairs takes the places of two floats' leading parts and rests.
func (r *trial) wantPairs(y []float32, leading, rest int, split bool, first, second float32) {
	for half, x := range []float64{float64(first), float64(second)} {
		parts := map[int]float64{leading: brainOf(x)}
		if split && math.IsInf(x, 0) {
			parts[leading] = math.Copysign(1, x)
		}
		if split {
			parts[rest] = brainOf(x - parts[leading])
		}
		for at, part := range parts {
			bits := math.Float32bits(float32(part))
			r.wantByte(y, 4*at+2*half, byte(bits>>16))
			r.wantByte(y, 4*at+2*half+1, byte(bits>>24))
		}
	}
}

// withInfinities puts one of each sign somewhere.
func (r *trial) withInfinities(s []float32) []float32 {
	s[r.IntN(len(s))], s[r.IntN(len(s))] = inf, -inf
	return s
}

func TestRoundPairs(t *testing.T) {
	sweep(t, 160, 0, func(r *trial, call int) kernel {
		k := &RoundPairs{Rows: r.between(1, 3), Cols: 1 + call/2%40, Split: call%2 == 1}
		k.XStride, k.YStride = r.stride(k.Cols), r.stride(k.Cols)
		k.First = r.withInfinities(r.input(extent(k.Rows, k.XStride, k.Cols)))
		k.Second = r.optional(len(k.First))
		size := extent(k.Rows, k.YStride, k.Cols)
		y := r.output(size * (1 + call%2))
		k.Y, k.Rest = quadsOf(y), quadsOf(y[size:])
		for i := range k.Rows * k.Cols {
			from, to := i/k.Cols*k.XStride+i%k.Cols, i/k.Cols*k.YStride+i%k.Cols
			r.wantPairs(y, to, size+to, k.Split, k.First[from], float32(at(k.Second, from)))
		}
		return k
	})
}

func TestRoundGroups(t *testing.T) {
	sweep(t, 60, 0, func(r *trial, call int) kernel {
		k := &RoundGroups{Rows: r.between(1, 3), Groups: r.between(1, 3), Split: call%2 == 1}
		quads := 16 * (1 + call%2)
		k.XStride, k.YStride = r.stride(32*k.Groups), r.stride(quads*k.Groups)
		k.X = r.withInfinities(r.input(extent(k.Rows, k.XStride, 32*k.Groups)))
		y := r.output(extent(k.Rows, k.YStride, quads*k.Groups))
		k.Y = quadsOf(y)
		for row := range k.Rows {
			for i := range 16 * k.Groups {
				from, to := row*k.XStride+i/16*32+i%16, row*k.YStride+i/16*quads+i%16
				r.wantPairs(y, to, to+16, k.Split, k.X[from], k.X[from+16])
			}
		}
		return k
	})
}

func TestRoundingKeepsNaNAndSplittingKeepsTheLargestFloat(t *testing.T) {
	eachSet(t, func(t *testing.T) {
		large := math.Float32bits(math.MaxFloat32 / 1.001)
		x := memory.Cast[float32]([]uint32{0x7f800001, 0x7fffffff, 0xffffffff, large})
		for _, split := range []bool{false, true} {
			k := RoundPairs{Rows: 1, Cols: 4, First: x, Y: make([]Quad, 4), Rest: make([]Quad, 4), Split: split}
			k.Run()
			for i, want := range x {
				got := valueOf(BFloat16, k.Y[i][:], 0) + valueOf(BFloat16, k.Rest[i][:], 0)
				if (split || want != want) && !near(float32(got), float64(want), 1e-5) {
					t.Errorf("split: %v: %v became %v", split, want, got)
				}
			}
		}
	})
}

func TestTileGemm(t *testing.T) {
	heights := []int{1, 15, 16, 17, 31, 32, 33, 48, 64, 70}
	sweepWhere(t, AMX, 4*4*len(heights), 1e-5, func(r *trial, call int) kernel {
		k := &TileGemm{Arithmetic: TileArithmetic(call % 4), M: heights[call/16], Steps: r.between(1, 3)}
		width := 16 * (1 + call/4%4)
		k.N = width - r.IntN(16)
		inA, inB := 1+call%4/2, []int{1, 1, 2, 1}[call%4]
		k.AStride, k.BStride = r.stride(16*inA*k.Steps), r.stride(width)
		fill, dot := r.brains, dotOfBrains
		if k.Arithmetic == Bytes {
			fill, dot = func(n int) []Quad { return quadsOf(r.noise(n)) }, dotOfBytes
		}
		k.A, k.B = fill(extent(k.M, k.AStride, 16*inA*k.Steps)), fill(extent(16*inB*k.Steps, k.BStride, width))
		sums := r.output(extent(k.M, TileSumStride, width))
		k.Sums, k.Prefetch = quadsOf(sums), quadsOf(r.optional(r.IntN(9000)))
		for e := range k.M * width {
			i, j, sum := e/width, e%width, 0.0
			for step := range 16 * k.Steps {
				a, b := k.A[i*k.AStride+step/16*16*inA+step%16:], k.B[(step/16*16*inB+step%16)*k.BStride+j:]
				sum += dot(a[0], b[0])
				if inA == 2 {
					sum += dot(a[16], b[0])
				}
				if inB == 2 {
					sum += dot(a[0], b[16*k.BStride])
				}
			}
			if k.Arithmetic == Bytes {
				r.wantedBits[&sums[i*TileSumStride+j]] = uint32(int32(sum))
			} else {
				r.want(&sums[i*TileSumStride+j], sum)
			}
		}
		return k
	})
}
