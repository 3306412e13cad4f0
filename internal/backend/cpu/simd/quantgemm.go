package simd

import (
	"encoding/binary"
	"math"

	"github.com/skiff/skiff/internal/base/quant"
)

// RoundRuns writes each run of X as the input of a [QuantGemm]: 32 codes from -127 to 127, and then
// their scale times Factor. Two quads follow for each group. The first is the start of the group's sums,
// which is the sum of its codes times -Zero. Where sums are two int16, so is that: one for the first two
// codes of each step, and one for the others. The second is the sum of its codes times the scale.
//
// A run with a NaN or an infinity has a scale that is not finite.
type RoundRuns struct {
	Rows, Runs, Group int
	Zero, Factor      float32
	X                 []float32
	XStride           int
	Y                 []Quad
	YStride           int
}

// RunQuads returns how many [RoundRuns] writes for each run.
func RunQuads(group int) int { return runSteps + 1 + 2*quant.Run/group }

// Run rounds the rows.
func (k *RoundRuns) Run() {
	if k.Rows <= 0 || k.Runs <= 0 {
		return
	}
	quads := RunQuads(k.Group)
	reach(k.X, (k.Rows-1)*k.XStride, k.Runs*quant.Run)
	reach(k.Y, (k.Rows-1)*k.YStride, k.Runs*quads)
	if k.vector() {
		return
	}
	for row := range k.Rows {
		for run := range k.Runs {
			k.round(k.Y[row*k.YStride+run*quads:], k.X[row*k.XStride+run*quant.Run:][:quant.Run])
		}
	}
}

func (k *RoundRuns) round(y []Quad, x []float32) {
	var largest float32
	for _, v := range x {
		largest = max(largest, v, -v)
	}
	scale, inverse := largest*float32(k.Factor*(1.0/127)), 127/max(largest, 1e-30)
	y[runSteps] = QuadOf(scale)
	for group := range quant.Run / k.Group {
		var halves [2]int
		for i := group * k.Group; i < (group+1)*k.Group; i++ {
			code := int8(math.RoundToEven(float64(x[i] * inverse)))
			y[i/4][i%4] = byte(code)
			halves[i%4/2] += int(code)
		}
		first, second := -int(k.Zero)*halves[0], -int(k.Zero)*halves[1]
		y[runSteps+1+2*group] = quadOfBits(uint32(first + second))
		if sumsInShorts() {
			y[runSteps+1+2*group] = quadOfBits(uint32(uint16(first)) | uint32(second)<<16)
		}
		y[runSteps+2+2*group] = QuadOf(float32(halves[0]+halves[1]) * scale)
	}
}

// QuantGemm multiplies rows that [RoundRuns] wrote by whole panels. Each group's integer sum is exact,
// and groups are added up in their order. So a row's results have the same bits in any tile, and
// whether or not the panels were widened.
type QuantGemm struct {
	Quantized
	// Widened says that the data is as [Widening] writes it. The tiles are then of full height.
	Widened bool
	// TileRows is a power of two, up to the rows of [QuantTile].
	Tiles, TileRows int

	A          []Quad
	AStride    int
	C          []float32
	CStride    int
	Accumulate bool

	// Prefetch is fetched into the cache, and moves on by some bytes with each run of each tile. It may overrun.
	Prefetch     []byte
	PrefetchStep int
}

// Run computes C.
func (k *QuantGemm) Run() {
	p := PanelsOf(k.Format)
	bytes := p.StoredBytes(k.Runs)
	if k.Widened {
		bytes = p.WidenedBytes(k.Runs)
	}
	if k.Tiles <= 0 || !k.check(&p, bytes) {
		return
	}
	if k.Widened && (k.TileRows != QuantTile().Rows || p.Bits == 8) {
		panic("simd: no QuantGemm kernel of this shape")
	}
	rows := k.Tiles * k.TileRows
	reach(k.A, (rows-1)*k.AStride, k.Runs*RunQuads(p.Group))
	reach(k.C, (rows-1)*k.CStride, k.Panels*p.Columns)
	if !k.vector() {
		k.portable(&p, rows)
	}
}

func (k *QuantGemm) portable(p *PanelLayout, rows int) {
	for j := range k.Panels * p.Columns {
		for i := 0; i < rows && !k.Accumulate; i++ {
			k.C[i*k.CStride+j] = 0
		}
		add := func(run int, w widenedRun) {
			for i := range rows {
				total := &k.C[i*k.CStride+j]
				*total = w.addTo(*total, p, k.A[i*k.AStride+run*RunQuads(p.Group):])
			}
		}
		if k.Widened {
			k.eachWidenedRun(p, j, add)
		} else {
			k.eachStoredRun(p, j, add)
		}
	}
}

// A widenedRun is one of a column, as the kernel has it in registers. Its codes have [QuantZero] taken off.
type widenedRun struct {
	codes        [quant.Run]int8
	scales, mins [2]float32
}

func (w *widenedRun) addTo(total float32, p *PanelLayout, a []Quad) float32 {
	for group := range p.groups() {
		var sum int32
		for i := group * p.Group; i < (group+1)*p.Group; i++ {
			sum += int32(w.codes[i]) * int32(int8(a[i/4][i%4]))
		}
		total += float32(sum) * w.scales[group] * a[runSteps].float()
		if p.HasMin {
			total += w.mins[group] * a[runSteps+2+2*group].float()
		}
	}
	return total
}

// eachStoredRun goes down a column, which counts on through the panels.
func (k *Quantized) eachStoredRun(p *PanelLayout, column int, visit func(run int, w widenedRun)) {
	var b quant.Block
	var w widenedRun
	shift, runs := 0, p.Weights/quant.Run
	if p.HasMin {
		shift = QuantZero(k.Format)
	}
	for run := range k.Runs {
		if run%runs == 0 {
			p.Get(&b, k.Data[column/p.Columns*k.PanelStride+p.StoredBytes(run):], column%p.Columns)
		}
		for i := range w.codes {
			w.codes[i] = int8(p.Level(byte(b.Codes[run%runs*4+i/8]>>(i%8*8))) - shift)
		}
		for group := range p.groups() {
			w.scales[group], w.mins[group] = p.Terms(&b, run%runs*p.groups()+group)
			if shift != 0 {
				w.mins[group] += float32(shift) * w.scales[group]
			}
		}
		visit(run, w)
	}
}

func (k *Quantized) eachWidenedRun(p *PanelLayout, column int, visit func(run int, w widenedRun)) {
	var w widenedRun
	zero := byte(QuantZero(k.Format))
	for run := range k.Runs {
		data := k.Data[column/p.Columns*k.PanelStride+p.WidenedBytes(run)+4*(column%p.Columns):]
		row := func(i int) Quad { return Quad(data[4*i*p.Columns:]) }
		for i := range w.codes {
			w.codes[i] = int8(row(i / 4)[i%4] - zero)
		}
		for group := range p.groups() {
			first := runSteps + group*p.terms()
			w.scales[group], w.mins[group] = row(first).float(), row(first+p.terms()-1).float()
		}
		visit(run, w)
	}
}

// Widening writes some runs of one panel with a byte for each code, which is worth it for many rows.
// A run is then eight rows of codes, and for each group a row of float32 scales, and one of minimums
// if it has any. Formats of 8 bits have no need of it.
type Widening struct {
	Quantized
	Y []byte
}

// Run writes Y.
func (k *Widening) Run() {
	p := PanelsOf(k.Format)
	k.Panels = 1
	if !k.check(&p, p.StoredBytes(k.Runs)) {
		return
	}
	reach(k.Y, 0, p.WidenedBytes(k.Runs))
	if k.vector() {
		return
	}
	zero := byte(QuantZero(k.Format))
	for column := range p.Columns {
		k.eachStoredRun(&p, column, func(run int, w widenedRun) {
			y := k.Y[p.WidenedBytes(run)+4*column:]
			for i, code := range w.codes {
				y[i/4*4*p.Columns+i%4] = byte(code) + zero
			}
			for group := range p.groups() {
				for i, term := range []float32{w.scales[group], w.mins[group]}[:p.terms()] {
					binary.LittleEndian.PutUint32(y[4*(runSteps+group*p.terms()+i)*p.Columns:], math.Float32bits(term))
				}
			}
		})
	}
}
