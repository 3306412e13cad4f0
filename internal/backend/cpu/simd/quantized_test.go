package simd

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/skiff/skiff/internal/base/quant"
	"github.com/x448/float16"
)

// block returns a random one. Now and then its codes are all at one end of their range.
func (r *trial) block(l *quant.Layout) (b quant.Block) {
	data, fill := make([]byte, l.Bytes), []byte{0, 0xff, 0x80}[r.IntN(3)]
	isExtreme := r.IntN(4) == 0
	for i := range data {
		data[i] = fill
		if !isExtreme {
			data[i] = byte(r.Uint32())
		}
	}
	l.Unpack(&b, data)
	size := float32(int(1) << l.Bits)
	if l.Nonlinear {
		size = 256
	}
	if l.HasFactors() {
		size *= 64
	}
	b.Scale = float16.Fromfloat32(r.value() / size)
	if l.HasMin {
		b.Min = float16.Fromfloat32(r.value() / size)
	}
	return b
}

// quantized returns random panels, and the weights of each column.
func (r *trial) quantized(f quant.Format, panels int) (Quantized, [][]float32) {
	p := PanelsOf(f)
	blocks := r.between(1, 2)
	k := Quantized{Format: f, Panels: panels, Runs: blocks * p.Weights / quant.Run}
	k.PanelStride = 4 * r.stride(p.StoredBytes(k.Runs)/4)
	k.Data = bytesOf(r.noise(extent(panels, k.PanelStride, p.StoredBytes(k.Runs)) / 4))
	columns := make([][]float32, panels*p.Columns)
	for j := range columns {
		columns[j] = make([]float32, blocks*p.Weights)
		for i := range blocks {
			b := r.block(p.Layout)
			p.Put(k.Data[j/p.Columns*k.PanelStride+i*p.BlockBytes:], j%p.Columns, &b)
			p.Weigh(columns[j][i*p.Weights:], &b)
		}
	}
	return k, columns
}

// roundable returns rows that rounding leaves as they are.
func (r *trial) roundable(n int) []float32 {
	x := make([]float32, n)
	for run := range slices.Chunk(x, quant.Run) {
		unit, isExtreme := float32(math.Ldexp(1, -7-r.IntN(3))), r.IntN(4) == 0
		run[0] = float32(127*(2*r.IntN(2)-1)) * unit
		for i := 1; i < len(run); i++ {
			run[i] = run[0]
			if !isExtreme {
				run[i] = float32(r.between(-127, 127)) * unit
			}
		}
	}
	return x
}

func (r *trial) quantGemm(f quant.Format, tiles, tileRows, panels int) (k *QuantGemm, x []float32, w [][]float32) {
	k = &QuantGemm{Tiles: tiles, TileRows: tileRows}
	k.Quantized, w = r.quantized(f, panels)
	rows, depth, group := tiles*tileRows, k.Runs*quant.Run, f.Layout().Group
	x = r.roundable(rows * depth)
	k.AStride, k.CStride = r.stride(k.Runs*RunQuads(group)), r.stride(len(w))
	k.A = quadsOf(r.noise(extent(rows, k.AStride, k.Runs*RunQuads(group))))
	k.C = r.input(extent(rows, k.CStride, len(w)))
	rounding := RoundRuns{
		Rows: rows, Runs: k.Runs, Group: group, Zero: float32(QuantZero(f)), Factor: 1,
		X: x, XStride: depth, Y: k.A, YStride: k.AStride,
	}
	rounding.Run()
	return k, x, w
}

func (r *trial) widen(k *QuantGemm) {
	p := PanelsOf(k.Format)
	widening := Widening{Quantized: k.Quantized, Y: bytesOf(r.noise(p.WidenedBytes(k.Runs) / 4))}
	widening.Run()
	k.Data, k.Widened = widening.Y, true
}

func TestQuantGemm(t *testing.T) {
	sweep(t, 16*len(quant.Formats), 2e-5, func(r *trial, call int) kernel {
		f, shape := quant.Formats[call%len(quant.Formats)], call/len(quant.Formats)%4
		widened, panels := shape == 3 && f.Layout().Bits < 8, r.between(1, 2)
		if widened {
			panels = 1
		}
		k, x, w := r.quantGemm(f, r.between(1, 2), min(1<<shape, QuantTile().Rows), panels)
		if widened {
			r.widen(k)
		}
		k.Accumulate, k.Prefetch, k.PrefetchStep = r.flip(), k.Data, r.IntN(100)
		for i, row := range slices.Collect(slices.Chunk(x, len(w[0]))) {
			for j, column := range w {
				sum := 0.0
				if k.Accumulate {
					sum = float64(k.C[i*k.CStride+j])
				}
				for n, weight := range column {
					sum += float64(row[n]) * float64(weight)
				}
				r.want(&k.C[i*k.CStride+j], sum)
			}
		}
		return k
	})
}

func newTrial(t *testing.T, seed int) *trial {
	r := &trial{Rand: rand.New(rand.NewPCG(2, uint64(seed)))}
	for range 4 {
		r.regions = append(r.regions, guarded(t, 1<<14))
	}
	return r
}

func TestARowHasTheSameBitsInAnyQuantTile(t *testing.T) {
	eachSet(t, func(t *testing.T) {
		for seed, f := range quant.Formats {
			r := newTrial(t, seed)
			k, _, _ := r.quantGemm(f, QuantTile().Rows, 1, 1)
			k.Run()
			want := slices.Clone(k.C)
			check := func() {
				k.Run()
				if !slices.Equal(k.C, want) {
					t.Errorf("%v differs in tiles of %d rows, widened: %v", f, k.TileRows, k.Widened)
				}
			}
			for k.Tiles > 1 {
				k.Tiles, k.TileRows = k.Tiles/2, k.TileRows*2
				check()
			}
			if f.Layout().Bits < 8 {
				r.widen(k)
				check()
			}
		}
	})
}

func TestPanelsGiveBackTheirBlocks(t *testing.T) {
	eachSet(t, func(t *testing.T) {
		r := newTrial(t, 0)
		for _, f := range quant.Formats {
			p := PanelsOf(f)
			if size := float64(p.BlockBytes) / float64(p.Columns*p.Bytes); size > 1.04 {
				t.Errorf("%v takes %.2f times its size in a file", f, size)
			}
			data, want := make([]byte, p.BlockBytes), r.block(p.Layout)
			p.Put(data, 5, &want)
			var got quant.Block
			p.Get(&got, data, 5)
			if got != want {
				t.Errorf("%v: got %v, want %v", f, got, want)
			}
		}
	})
}

func TestWidening(t *testing.T) {
	sweep(t, 3*len(quant.Formats), 0, func(r *trial, call int) kernel {
		f := quant.Formats[call%len(quant.Formats)]
		if f.Layout().Bits == 8 {
			f = quant.Q4_0
		}
		p, k := PanelsOf(f), &Widening{}
		k.Quantized, _ = r.quantized(f, 1)
		y := r.output(p.WidenedBytes(k.Runs) / 4)
		// TestQuantGemm holds what is written to the formula.
		k.Y = make([]byte, 4*len(y))
		runTwin(k)
		for i, value := range k.Y {
			r.wantByte(y, i, value)
		}
		k.Y = bytesOf(y)
		return k
	})
}

// The sweep holds the assembly to what the twin gives, after that has been held to the bound.
func TestRoundRuns(t *testing.T) {
	sweep(t, 60, 0, func(r *trial, call int) kernel {
		k := &RoundRuns{Rows: r.between(1, 3), Runs: r.between(1, 3), Group: 16 << (call % 2), Zero: 16, Factor: 0.5}
		quads := RunQuads(k.Group)
		k.XStride, k.YStride = r.stride(k.Runs*quant.Run), r.stride(k.Runs*quads)
		k.X = r.input(extent(k.Rows, k.XStride, k.Runs*quant.Run))
		y := r.output(extent(k.Rows, k.YStride, k.Runs*quads))
		k.Y = quadsOf(y)
		for i := range k.Rows * k.Runs {
			x, run := k.X[i/k.Runs*k.XStride+i%k.Runs*quant.Run:][:quant.Run], make([]Quad, quads)
			k.round(run, x)
			scale := run[runSteps].float() / k.Factor
			for j, v := range x {
				if got := float32(int8(run[j/4][j%4])) * scale; max(got-v, v-got) > 0.501*scale || scale > 1.0/127 {
					t.Fatalf("%v became %v, in steps of %v", v, got, scale)
				}
			}
			for j, value := range bytesOf(run) {
				r.wantByte(y, 4*(i/k.Runs*k.YStride+i%k.Runs*quads)+j, value)
			}
		}
		return k
	})
}

func TestARunWithANaNOrAnInfinityHasNoFiniteScale(t *testing.T) {
	eachSet(t, func(t *testing.T) {
		for at := range quant.Run {
			k := RoundRuns{Rows: 1, Runs: 1, Group: 32, Factor: 1}
			k.X, k.Y = make([]float32, 32), make([]Quad, RunQuads(32))
			k.X[at] = specials[at%3]
			k.Run()
			if scale := k.Y[runSteps].float(); scale-scale == 0 {
				t.Errorf("%v at %d gives the scale %v", k.X[at], at, scale)
			}
		}
	})
}
