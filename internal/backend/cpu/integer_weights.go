package cpu

import (
	"math"

	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// quad is the bytes in an element of simd.ByteGemm.
const quad = 4

// integerWeights are weights less their zero points, packed for simd.ByteGemm.
// Along the sum they go tap by tap, with each tap's channels padded to whole quads.
//
// The fast instruction is exact only for pairs of weights within simd.PairLimit.
// Few trained weights are not, so what those have in excess is kept apart, and
// costs the kernel one more step for each vector that has any.
type integerWeights struct {
	outputs, depth int // depth is in quads
	panels         []float32
	excess         []excess // of each panel
	// sums and scales have a number for each output, up to whole panels.
	sums   []int32
	scales []float32
}

// excess is the Spots and the Excess of a simd.ByteGemm.
type excess struct {
	spots   []int32
	weights []float32
}

// filterShape says where the weight of an output, a channel and a tap is.
type filterShape struct{ outputs, channels, taps, outputStride, channelStride int }

func filterShapeOf(core graph.Op, dims []int) filterShape {
	if ops.OutputAxis(core) == 1 {
		return filterShape{dims[1], dims[0], 1, 1, dims[1]}
	}
	taps := graph.Size(dims[2:])
	return filterShape{dims[0], dims[1], taps, dims[1] * taps, taps}
}

// newIntegerWeights has fill set each output's weights, which start as zeros, and return their scale.
func newIntegerWeights(f filterShape, budget memory.Budget, fill func(output int, column []int16) float32) *integerWeights {
	width := simd.PanelWidth()
	w := &integerWeights{outputs: f.outputs, depth: f.taps * generic.CeilDiv(f.channels, quad)}
	w.panels = floats(packedSize(w.depth, w.outputs), budget)
	w.sums, w.scales = make([]int32, generic.RoundUp(w.outputs, width)), make([]float32, generic.RoundUp(w.outputs, width))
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
		w.excess = append(w.excess, fillPanel(w.panels[first*w.depth:], columns, w.depth))
	}
	return w
}

// fillPanel moves columns of some depth into a panel, and returns what does not fit.
func fillPanel(panel []float32, columns []int16, depth int) (e excess) {
	width, lanes, length := simd.PanelWidth(), simd.Lanes(), depth*quad
	for first := 0; first < width; first += lanes {
		for k := range depth {
			quads := columns[first*length+k*quad:]
			for left := takeRow(panel[k*width+first:][:lanes], quads, length); left; {
				e.spots, e.weights = append(e.spots, int32(k)), append(e.weights, make([]float32, lanes)...)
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
func takeRow(row []float32, columns []int16, length int) bool {
	var left int16
	bytes, limit := memory.Cast[int8](row), simd.PairLimit()
	for i := 0; i < len(bytes); i += 2 {
		pair := columns[i/quad*length+i%quad:][:2]
		a := min(max(pair[0], math.MinInt8), math.MaxInt8)
		b := min(max(pair[1], math.MinInt8, -limit-min(a, 0)), math.MaxInt8, limit-max(a, 0))
		bytes[i], bytes[i+1], pair[0], pair[1] = int8(a), int8(b), pair[0]-a, pair[1]-b
		left |= pair[0] | pair[1]
	}
	return left != 0
}

// packCodes packs the weights of a quantised model.
func packCodes(op ops.Quantized, codes *graph.Array, budget memory.Budget) *integerWeights {
	f, flip := filterShapeOf(op.Core, codes.Dims), 0
	if codes.DType == tensor.Int8 {
		flip = 0x80
	}
	return newIntegerWeights(f, budget, func(output int, column []int16) float32 {
		zero, src := int16(op.Zeros[output])+int16(flip), codes.Bytes[output*f.outputStride:]
		for tap := range f.taps {
			for c := range column[:f.channels] {
				column[c] = int16(src[c*f.channelStride+tap]^byte(flip)) - zero
			}
			column = column[generic.RoundUp(f.channels, quad):]
		}
		return float32(op.Scales[output])
	})
}

// quantizeWeights gives each output of a product with one tap the finest scale
// that leaves no excess.
func quantizeWeights(core graph.Op, weights *graph.Array, budget memory.Budget) *integerWeights {
	f := filterShapeOf(core, weights.Dims)
	values := make([]float32, generic.RoundUp(f.channels, quad))
	return newIntegerWeights(f, budget, func(output int, column []int16) float32 {
		src := weights.Floats()[output*f.outputStride:]
		for c := range f.channels {
			values[c] = src[c*f.channelStride]
		}
		var largest, largestPair float32
		for c := 0; c < len(values); c += 2 {
			a, b := values[c], values[c+1]
			largest, largestPair = max(largest, a, -a, b, -b), max(largestPair, a+b, -a-b)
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
