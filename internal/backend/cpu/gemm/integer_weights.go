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

// integerWeights are weights less their zero points, packed for simd.ByteGemm.
// Along the sum they go tap by tap, with each tap's channels padded to whole quads.
//
// The fast instruction is exact only for pairs of weights within simd.PairLimit.
// Few trained weights are not, so what those have in excess is kept apart, and
// costs the kernel one more step for each vector that has any.
type integerWeights struct {
	outputs, depth int // depth is in quads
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
}

// pack has fill set each output's weights, which start as zeros, and return their scale.
func (p integerPacker) pack(f filterShape, fill func(output int, column []int16) float32) *integerWeights {
	width := p.tile.Columns
	padded := generic.RoundUp(f.outputs, width)
	w := &integerWeights{outputs: f.outputs, depth: f.taps * generic.CeilDiv(f.channels, quad)}
	w.panels = work.Allocate[simd.Quad](w.depth*padded, p.budget)
	w.sums = make([]int32, padded)
	w.scales = make([]float32, padded)

	length := w.depth * quad
	columns := make([]int16, width*length)
	for first := 0; first < w.outputs; first += width {
		clear(columns)
		for j := range min(width, w.outputs-first) {
			column := columns[j*length:][:length]
			w.scales[first+j] = fill(first+j, column)
			for _, weight := range column {
				w.sums[first+j] += int32(weight)
			}
		}
		w.excess = append(w.excess, p.fillPanel(w.panels[first*w.depth:], columns, w.depth))
	}
	return w
}

// fillPanel moves columns of some depth into a panel, and returns what does not fit.
func (p integerPacker) fillPanel(panel []simd.Quad, columns []int16, depth int) (e excess) {
	width, lanes, length := p.tile.Columns, p.tile.Lanes, depth*quad
	for first := 0; first < width; first += lanes {
		for k := range depth {
			quads := columns[first*length+k*quad:]
			for left := takeRow(panel[k*width+first:][:lanes], quads, length); left; {
				e.spots = append(e.spots, int32(k))
				e.weights = append(e.weights, make([]simd.Quad, lanes)...)
				left = takeRow(e.weights[len(e.weights)-lanes:], quads, length)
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
func takeRow(row []simd.Quad, columns []int16, length int) bool {
	var left int16
	bytes, limit := memory.Cast[int8](row), simd.PairLimit()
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

// fromCodes packs the weights of a quantised model, which have one block for each output.
func (p integerPacker) fromCodes(codes *graph.Array, encoding ops.Encoding) *integerWeights {
	zeros := graph.Values[int64](encoding.Zeros.Constant.Load(p.budget))
	scales := graph.Values[float64](encoding.Scales.Constant.Load(p.budget))
	flip := generic.Pick[byte](codes.DType == tensor.Int8, 0x80, 0)
	f := filterShapeOf(p.core, codes.Dims)
	return p.pack(f, func(output int, column []int16) float32 {
		zero := int16(zeros[output]) + int16(flip)
		src := codes.Bytes[output*f.outputStride:]
		for tap := range f.taps {
			for c := range column[:f.channels] {
				column[c] = int16(src[c*f.channelStride+tap]^flip) - zero
			}
			column = column[generic.RoundUp(f.channels, quad):]
		}
		return float32(scales[output])
	})
}

// fromFloats gives each output of a product with one tap the finest scale that leaves no excess.
func (p integerPacker) fromFloats(weights *graph.Array) *integerWeights {
	f := filterShapeOf(p.core, weights.Dims)
	values := make([]float32, generic.RoundUp(f.channels, quad))
	return p.pack(f, func(output int, column []int16) float32 {
		copyEvery(values[:f.channels], weights.Floats()[output*f.outputStride:], f.channelStride)
		var largest, largestPair float32
		for c := 0; c < len(values); c += 2 {
			a, b := values[c], values[c+1]
			largest = max(largest, a, -a, b, -b)
			largestPair = max(largestPair, a+b, -a-b)
		}
		// Rounding may add 1 to a pair.
		scale := max(largest/math.MaxInt8, largestPair/float32(simd.PairLimit()-1))
		if scale > 0 && scale <= math.MaxFloat32 {
			for c, value := range values {
				column[c] = int16(math.RoundToEven(float64(value / scale)))
			}
		}
		return scale
	})
}
