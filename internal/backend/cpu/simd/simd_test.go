package simd

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func random(n int) []float32 {
	r, s := rand.New(rand.NewPCG(2, uint64(n))), make([]float32, n)
	for i := range s {
		s[i] = float32(r.NormFloat64())
	}
	return s
}

func sameBits(a, b []float32) bool {
	return slices.EqualFunc(a, b, func(x, y float32) bool { return math.Float32bits(x) == math.Float32bits(y) })
}

func TestCuttingTheWorkChangesNoBit(t *testing.T) {
	eachSet(t, func(t *testing.T) {
		const rows, depth = 19, 67
		n := GemmTile().Columns
		a, b, bias := random(rows*depth), random(depth*n), random(n)
		whole, parts := make([]float32, rows*n), make([]float32, rows*n)
		check := func(what string) {
			if !sameBits(whole, parts) {
				t.Errorf("%s differs", what)
			}
			clear(parts)
		}

		(&Gemm{M: rows, N: n, K: depth, A: a, AStride: depth, B: b, BStride: n, C: whole, CStride: n, Bias: bias}).Run()
		for i := range rows {
			(&Gemv{N: n, K: depth, A: a[i*depth:], B: b, BStride: n, C: parts[i*n:], Bias: bias}).Run()
		}
		check("Gemv")
		for i := range rows {
			(&Gemm{M: 1, N: n, K: 5, A: a[i*depth:], B: b, BStride: n, C: parts[i*n:], Bias: bias}).Run()
		}
		rest := Gemm{
			M: rows, N: n, K: depth - 5,
			A: a[5:], AStride: depth, B: b[5*n:], BStride: n, C: parts, CStride: n, Accumulate: true,
		}
		rest.Run()
		check("Gemm in parts")

		clear(whole)
		(&Dots{N: rows, K: depth, A: b, B: a, BStride: depth, C: whole}).Run()
		for i := range rows {
			(&Dots{N: 1, K: depth, A: b, B: a[i*depth:], C: parts[i:]}).Run()
		}
		check("Dots")

		ch := Lanes() + 5
		depthwise := Depthwise{X: a, DepthwiseRow: DepthwiseRow{
			Channels: ch, Width: 3, Stride: 1, Rows: 3, Pixels: 7, Blocks: 1, Valid: math.MaxUint32,
			XPixel: ch, XRow: 9 * ch, W: b, Bias: bias, Y: whole, YPixel: ch,
		}}
		depthwise.Run()
		window := Window{
			Fold: FoldDot, Channels: ch, Rows: 3, Cols: 3, Pixels: 7,
			X: a, XRow: 9 * ch, XCol: ch, XPixel: ch, W: b, WRow: 3 * ch, Bias: bias, Y: parts, YPixel: ch,
		}
		window.Run()
		check("Window from Depthwise")

		for _, f := range unaryFormulas {
			(&Unary{Fn: f.fn, Rows: rows, Cols: n, X: a, XStride: n, Y: whole, YStride: n, Alpha: 0.3, Beta: 0.7}).Run()
			for i := range parts {
				(&Unary{Fn: f.fn, Rows: 1, Cols: 1, X: a[i:], Y: parts[i:], Alpha: 0.3, Beta: 0.7}).Run()
			}
			check(f.name)
		}
	})
}

func TestDenormalsAreFlushedOnlyWithinAKernel(t *testing.T) {
	tiny, c := []float32{1e-40}, []float32{1}
	(&Gemm{M: 1, N: 1, K: 1, A: tiny, B: slices.Repeat(c, Lanes()), C: c}).Run()
	if flushed := math.Float32bits(c[0]) == 0; flushed != (gemmFamily.set != portable) {
		t.Errorf("1e-40·1 = %v on %s", c[0], Name())
	}
	if math.Float32bits(tiny[0]*2) == 0 {
		t.Error("denormals are still flushed after the call")
	}
}

func TestTransposeKeepsEveryBit(t *testing.T) {
	eachSet(t, func(t *testing.T) {
		const n = 17
		x, y, back := make([]float32, n*n), make([]float32, n*n), make([]float32, n*n)
		for i := range x {
			x[i] = math.Float32frombits(uint32(i%2*0x7f800000 + i)) // denormals and signalling NaNs
		}
		(&Transpose{n, n, x, n, y, n}).Run()
		(&Transpose{n, n, y, n, back, n}).Run()
		if !sameBits(x, back) {
			t.Error("transposing twice changed the bits")
		}
	})
}

func TestShortSlicesPanic(t *testing.T) {
	s, long := make([]float32, 31, 1000), make([]float32, 1000)
	for name, k := range map[string]kernel{
		"Gemm's table": &Gemm{
			M: 2, N: 1, K: 2, A: s, ARows: []int32{0, 20}, Segments: []int32{0, 10}, B: long, C: long,
		},
		"Gemm's padded B": &Gemm{M: 1, N: 1, K: 2, A: long, B: s, BStride: 24, C: long},
		"Gemv":            &Gemv{N: 32, K: 1, A: long, B: s, PanelStride: 16, C: long},
		"Dots":            &Dots{N: 2, K: 16, A: long, B: s, BStride: 16, C: long},
		"Depthwise": &Depthwise{X: long, DepthwiseRow: DepthwiseRow{
			Channels: 16, Width: 3, Stride: 1, Rows: 1, Pixels: 1, Blocks: 1, Valid: 7,
			XOffset: -1, W: long, Bias: long, Y: long,
		}},
		"Window":          &Window{Fold: FoldMax, Channels: 16, Rows: 2, Cols: 1, Pixels: 1, X: s, XRow: 16, Y: long},
		"Reduce":          &Reduce{Fold: FoldSum, Rows: 32, Cols: 1, X: long, Y: s},
		"Binary":          &Binary{Rows: 1, Cols: 32, A: Operand{Data: long}, B: Operand{Data: s}, Y: long},
		"negative stride": &Unary{Rows: 2, Cols: 8, X: long, XStride: -1, Y: long},
		"Softmax":         &Softmax{Rows: 1, Cols: 32, X: long, Mask: s, Y: long},
		"Norm":            &Norm{Rows: 1, Cols: 32, X: long, Gain: s, Y: long},
		"Transpose":       &Transpose{Rows: 4, Cols: 8, X: long, Y: s, YStride: 4},
		"few channels":    &WinogradInput{Tile: 2, Channels: 3, Tiles: 1, X: long, V: long},
		"WinogradOutput":  &WinogradOutput{Tile: 2, Channels: 16, Tiles: 1, M: long, Bias: long, Y: s, YRow: 16},
	} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if recover() == nil {
					t.Error("no panic")
				}
			}()
			k.Run()
		})
	}
}

func TestEmptyWorkNeedsNoMemory(t *testing.T) {
	// The literals also show that arguments stay on the stack.
	allocations := testing.AllocsPerRun(1, func() {
		(&Gemm{M: 1}).Run()
		(&Gemv{K: 1}).Run()
		(&Dots{K: 1}).Run()
		(&Depthwise{DepthwiseRow: DepthwiseRow{Channels: 16, Pixels: 1}}).Run()
		(&Window{Channels: 1}).Run()
		(&Reduce{Cols: 1}).Run()
		(&Binary{Rows: 1}).Run()
		(&Unary{Rows: 1}).Run()
		(&Softmax{Rows: 1}).Run()
		(&Norm{Rows: 1}).Run()
		(&Transpose{Rows: 1}).Run()
		(&WinogradInput{Tile: 4}).Run()
		(&WinogradOutput{Tile: 4}).Run()
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestPeakIsAFiniteRate(t *testing.T) {
	eachSet(t, func(t *testing.T) {
		if rate := PeakGFLOPS(); !(rate > 0) || math.IsInf(rate, 0) {
			t.Errorf("%v GFLOP/s", rate)
		}
	})
}

func TestEachFamilyChoosesByItsOwnNeeds(t *testing.T) {
	f := family{choices: []implementation{{set: 1, needs: AVX2}, {set: 2, needs: AVX2 | AVX512 | AVX512VNNI}}}
	for features, want := range map[Features]instructionSet{
		0: portable, AVX512: portable, AVX2: 1, AVX2 | AVX512VNNI: 1, AVX2 | AVX512 | AVX512VNNI: 2,
	} {
		f.choose(features)
		if f.set != want {
			t.Errorf("features %b choose set %d, want %d", features, f.set, want)
		}
	}
}
