package gemm

import (
	"math"

	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// quad is the bytes in a [simd.Quad].
const quad = len(simd.Quad{})

// quadsFor returns how many some channels take, in whole steps of the kernel.
func quadsFor(channels int) int {
	return generic.RoundUp(generic.CeilDiv(channels, quad), simd.ByteGemmTile().Steps)
}

// integerWeights are weights less their zero points, packed for simd.ByteGemm.
// Along the sum they go tap by tap, with each tap's channels padded to whole quads.
//
// The fast instruction is exact only for pairs of weights within simd.PairLimit.
// Few trained weights are not, so what those have in excess is kept apart, and
// costs the kernel one more step for each vector that has any.
type integerWeights struct {
	outputs, depth int // depth is in quads
	panelRows      int // the depth, up to whole tiles where there is AMX
	panels         []simd.Quad
	excess         []excess // of each panel
	// sums and scales have a number for each output, up to whole panels.
	sums   []int32
	scales []float32
}

// excess is the Spots and the Excess of a simd.ByteGemm.
type excess struct {
	spots   []int32
	weights []simd.Quad
}

// integerPacker makes the integerWeights of one product.
type integerPacker struct {
	tile   simd.Tile
	budget memory.Budget
	core   graph.Op
	limit  int16 // of a pair of weights
}

// pack takes codes that have one block for each output.
func (p integerPacker) pack(codes *graph.Array, encoding ops.Encoding) *integerWeights {
	f, width := filterShapeOf(p.core, codes.Dims), p.tile.Columns
	zeros := graph.Values[int64](encoding.Zeros.Constant.Load(p.budget))
	padded := generic.RoundUp(f.outputs, width)
	w := &integerWeights{outputs: f.outputs, depth: f.taps * quadsFor(f.channels)}
	w.panelRows = w.depth
	if simd.Available().Has(simd.AMX) {
		w.panelRows = generic.RoundUp(w.depth, simd.TileSide)
	}
	w.panels = work.Allocate[simd.Quad](w.panelRows*padded, p.budget)
	clear(w.panels)
	w.sums = make([]int32, padded)
	w.scales = make([]float32, padded)
	for i, scale := range graph.Values[float64](encoding.Scales.Constant.Load(p.budget)) {
		w.scales[i] = float32(scale)
	}

	length := w.depth * quad
	columns := make([]int16, width*length)
	for first := 0; first < w.outputs; first += width {
		clear(columns)
		for j := range min(width, w.outputs-first) {
			column := columns[j*length:][:length]
			centre(column, codes, f, first+j, int16(zeros[first+j]))
			for _, weight := range column {
				w.sums[first+j] += int32(weight)
			}
		}
		panel := w.panels[first*w.panelRows:][:w.depth*width]
		w.excess = append(w.excess, p.fillPanel(panel, columns, w.depth))
		p.tile.Interleave(panel)
	}
	return w
}

// fillPanel moves columns of some depth into a panel, and returns what does not fit.
func (p integerPacker) fillPanel(panel []simd.Quad, columns []int16, depth int) (e excess) {
	width, lanes, length := p.tile.Columns, p.tile.Lanes, depth*quad
	for first := 0; first < width; first += lanes {
		for k := range depth {
			quads := columns[first*length+k*quad:]
			for left := p.takeRow(panel[k*width+first:][:lanes], quads, length); left; {
				e.spots = append(e.spots, int32(k))
				e.weights = append(e.weights, make([]simd.Quad, lanes)...)
				left = p.takeRow(e.weights[len(e.weights)-lanes:], quads, length)
			}
		}
		e.spots = append(e.spots, -1)
	}
	if e.weights == nil {
		return excess{}
	}
	return e
}

// takeRow moves to row as much of a quad of each column as is safe, and reports
// whether any is left.
func (p integerPacker) takeRow(row []simd.Quad, columns []int16, length int) bool {
	var left int16
	bytes, limit := memory.Cast[int8](row), p.limit
	for i := 0; i < len(bytes); i += 2 {
		pair := columns[i/quad*length+i%quad:][:2]
		a := min(max(pair[0], math.MinInt8), math.MaxInt8)
		b := min(max(pair[1], math.MinInt8, -limit-min(a, 0)), math.MaxInt8, limit-max(a, 0))
		bytes[i] = int8(a)
		bytes[i+1] = int8(b)
		pair[0] -= a
		pair[1] -= b
		left |= pair[0] | pair[1]
	}
	return left != 0
}

// centre fills a column with the weights of one output, less their zero point.
func centre(column []int16, codes *graph.Array, f filterShape, output int, zero int16) {
	flip := generic.Pick[byte](codes.DType == tensor.Int8, 0x80, 0)
	zero += int16(flip)
	src := codes.Bytes[output*f.outputStride:]
	for tap := range f.taps {
		for c := range column[:f.channels] {
			column[c] = int16(src[c*f.channelStride+tap]^flip) - zero
		}
		column = column[quadsFor(f.channels)*quad:]
	}
}
