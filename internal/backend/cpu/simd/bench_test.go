package simd

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/base/quant"
)

// measure reports work per nanosecond in the quickest batch of calls, which
// other programs have disturbed least.
func measure(b *testing.B, name string, work int, unit string, k kernel) {
	b.Run(name, func(b *testing.B) {
		const batch = 16
		best := time.Hour
		for range (b.N + batch - 1) / batch {
			start := time.Now()
			for range batch {
				k.Run()
			}
			best = min(best, time.Since(start))
		}
		b.ReportMetric(batch*float64(work)/float64(best), unit)
	})
}

func BenchmarkPeak(b *testing.B) {
	best := 0.0
	for b.Loop() {
		best = max(best, PeakGFLOPS())
	}
	b.ReportMetric(best, "GFLOP/s")
}

func BenchmarkGemm(b *testing.B) {
	width := GemmTile().Columns
	sizes := [][3]int{
		{128, width, 384}, {16, width, 384}, {49, width, 256},
		{96, width, 64}, {96, width, 32}, {96, width, 16}, {96, width, 9}, {96, width / 2, 96},
	}
	for _, s := range sizes {
		m, n, k := s[0], s[1], s[2]
		measure(b, fmt.Sprintf("%dx%dx%d", m, n, k), 2*m*n*k, "GFLOP/s", &Gemm{
			M: m, N: n, K: k,
			A: random(m * k), AStride: k, B: aligned(k * width), BStride: width, C: aligned(m * 80), CStride: 80,
			Bias: random(n), Clamp: Clamp{true, 0, 6}, Prefetch: random(k * width),
		})
	}
}

// aligned relies on the allocator, which starts large objects on a page.
func aligned(n int) []float32 { return random(max(n, 1<<14))[:n] }

func BenchmarkMemoryBound(b *testing.B) {
	const n, k = 32768, 768
	w, x, y := random(n*k), random(k), random(n)
	width := GemmTile().Columns
	measure(b, "Gemv", 4*n*k, "GB/s", &Gemv{N: n, K: k, A: x, B: w, BStride: width, PanelStride: k * width, C: y})
	measure(b, "Dots", 4*n*k, "GB/s", &Dots{N: n, K: k, A: x, B: w, BStride: k, C: y})
	measure(b, "Reduce", 4*n*k, "GB/s", &Reduce{Fold: FoldSum, Rows: n, Cols: k, X: w, XStride: k, Y: y})
}

func BenchmarkDepthwise(b *testing.B) {
	const ch, pixels = 144, 56
	for _, s := range [][2]int{{3, 1}, {3, 2}, {5, 1}, {7, 1}} {
		width, stride := s[0], s[1]
		row := (pixels*stride + width) * ch
		name := fmt.Sprintf("%dx%[1]d_stride%d", width, stride)
		measure(b, name, 2*pixels*ch*width*width, "GFLOP/s", &Depthwise{DepthwiseRow{
			Channels: ch, Width: width, Stride: stride, Rows: width,
			Pixels: 8, Blocks: pixels / 8, Valid: math.MaxUint32,
			XPixel: ch, XRow: row,
			W: aligned(width * width * ch), Bias: aligned(ch), Y: aligned(pixels * ch), YPixel: ch,
		}, aligned(width * row)})
	}
}

func BenchmarkRows(b *testing.B) {
	const n, unit = 3072, "values/ns"
	x, y := aligned(1<<15), aligned(1<<15)
	for _, f := range unaryFormulas[Exp:] {
		measure(b, f.name, n, unit, &Unary{Fn: f.fn, Rows: n / 16, Cols: 16, X: x, XStride: 16, Y: y, YStride: 16})
	}
	measure(b, "Softmax", n, unit, &Softmax{
		Rows: n / 128, Cols: 128, X: x, XStride: 128, Scale: 1, Mask: x, Y: y, YStride: 128,
	})
	measure(b, "Norm", n, unit, &Norm{
		Rows: n / 384, Cols: 384, X: x, XStride: 384, Gain: x, Bias: x, Y: y, YStride: 384,
	})
	measure(b, "Transpose", n, unit, &Transpose{Rows: 64, Cols: 48, X: x, XStride: 48, Y: y, YStride: 64})
	measure(b, "Transpose3Rows", n, unit, &Transpose{Rows: 3, Cols: 1024, X: x, XStride: 1024, Y: y, YStride: 3})
	measure(b, "MaxPool3x3", 28*64, unit, &Window{
		Fold: FoldMax, Channels: 64, Rows: 3, Cols: 3, Pixels: 28,
		X: x, XRow: 58 * 64, XCol: 64, XPixel: 128, Y: y, YPixel: 64,
	})
	measure(b, "WinogradInput", 7*16*64, unit, &WinogradInput{
		Tile: 4, Channels: 64, Tiles: 7, X: x, XPixel: 64, XRow: 30 * 64, V: y, VTile: 64, VPoint: 7*64 + 16,
	})
	measure(b, "WinogradOutput", 7*16*64, unit, &WinogradOutput{
		Tile: 4, Channels: 64, Tiles: 7, M: x, MTile: 64, MPoint: 7*64 + 16, Bias: x, Y: y, YPixel: 64, YRow: 28 * 64,
	})
}

func BenchmarkRoundedProducts(b *testing.B) {
	const m, channels = 126, 768
	n := ByteGemmTile().Columns
	c, x := aligned(m*n), aligned(m*channels)
	product := func(depth int) QuadProduct {
		return QuadProduct{
			M: m, N: n, K: depth, C: c, CStride: n,
			A: make([]Quad, m*depth), AStride: depth, B: quadsOf(aligned(depth * n)), BStride: n,
		}
	}
	blocks := &BlockGemm{product(channels / 64 * 18), 16}
	measure(b, "BlockGemm", 2*m*n*channels, "GFLOP/s", blocks)
	if HasPairGemm() {
		measure(b, "PairGemm", 2*m*n*channels, "GFLOP/s", &PairGemm{QuadProduct: product(channels / 2)})
	}
	measure(b, "RoundBlocks", m*channels, "values/ns", &RoundBlocks{
		Rows: m, Blocks: channels / 64, Length: 64, X: x, XStride: channels, Y: blocks.A, YStride: blocks.K,
	})
	measure(b, "RoundGroups", m*channels, "values/ns", &RoundGroups{
		Rows: m, Groups: channels / 32, X: x, XStride: channels,
		Y: quadsOf(aligned(m * channels)), YStride: channels / 2,
	})
}

// The panel is in the first-level cache, so this is the limit of the arithmetic.
func BenchmarkQuantGemm(b *testing.B) {
	const runs = 16
	for _, f := range []quant.Format{quant.Q8_0, quant.Q4_0, quant.Q4_K, quant.Q5_0, quant.Q6_K} {
		for _, rows := range []int{1, 4, 32} {
			p := PanelsOf(f)
			k := QuantGemm{TileRows: min(rows, 4), Tiles: max(rows/4, 1), Widened: rows == 32 && p.Bits < 8}
			k.Quantized = Quantized{Format: f, Panels: 1, Runs: runs, Data: memory.Zeroed(p.WidenedBytes(runs))}
			k.AStride, k.CStride, k.Prefetch = runs*RunQuads(p.Group), p.Columns, k.Data
			k.A, k.C = make([]Quad, rows*k.AStride), make([]float32, rows*k.CStride)
			b.Run(fmt.Sprint(f, "/", rows), func(b *testing.B) {
				for b.Loop() {
					k.Run()
				}
				b.ReportMetric(float64(2*rows*runs*quant.Run*p.Columns)*float64(b.N)/float64(b.Elapsed()), "GOP/s")
			})
		}
	}
}
