package gemm

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/backend/cpu/block"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

const (
	// lowBlock is how many 8-bit weights share a scale, or half as many if that divides
	// the sum. It divides the height of a band of rows.
	lowBlock = 64
	// middleCode stands for zero.
	middleCode = 128
)

// quantize fills m with 8-bit codes of float weights.
func (p encodedPacker) quantize(m simd.Encoded, w *graph.Value) simd.Encoded {
	m.Block = generic.Pick(m.K%lowBlock == 0, lowBlock, lowBlock/2)
	m.Zeros = slices.Repeat([]float32{middleCode}, p.width)
	m.Lines = p.newLines(m)
	m.Scales = work.Allocate[float32](m.Panels*m.K/m.Block*p.width, p.Budget)
	clear(m.Scales)

	q := newBlockQuantizer(m.Block)
	lines := memory.Cast[simd.Quad](m.Lines)
	p.BorrowRows(w, func(first int, band *graph.Array) {
		f := filterShapeOf(p.core, band.Dims)
		firstOutput, firstChannel := first, 0
		if !p.core.TransposeB {
			firstOutput, firstChannel = 0, first
		}
		for channel := 0; channel < f.channels; channel += m.Block {
			for output := range f.outputs {
				q.read(band, output*f.outputStride+channel*f.channelStride, f.channelStride)
				panel := (firstOutput + output) / p.width
				col := (firstOutput + output) % p.width
				row := panel*m.K + firstChannel + channel // counted on through the panels
				m.Scales[row/m.Block*p.width+col] = q.encode()
				for i, codes := range q.codes {
					lines[(row/quad+i)*p.width+col] = codes
				}
			}
		}
	})
	return m
}

// blockQuantizer holds one block of weights on their way to being codes.
type blockQuantizer struct {
	halves []uint16
	values []float32
	codes  []simd.Quad
}

func newBlockQuantizer(size int) blockQuantizer {
	return blockQuantizer{make([]uint16, size), make([]float32, size), make([]simd.Quad, size/quad)}
}

func (q blockQuantizer) read(src *graph.Array, first, stride int) {
	if src.DType == tensor.Float32 {
		copyEvery(q.values, src.Floats()[first:], stride)
		return
	}
	copyEvery(q.halves, memory.Cast[uint16](src.Bytes)[first:], stride)
	k := simd.Widen{Conversion: q.conversion(block.Formats[src.DType], memory.Cast[byte](q.halves))}
	k.Run()
}

// encode fills the codes, and returns their scale.
func (q blockQuantizer) encode() float32 {
	low, high := rangeOf(q.values)
	k := simd.Narrow{Conversion: q.conversion(simd.Uint8, memory.Cast[byte](q.codes))}
	k.Scale = max(high, -low) / math.MaxInt8
	k.Zero = middleCode
	k.Run()
	return k.Scale
}

func (q blockQuantizer) conversion(format simd.Format, codes []byte) simd.Conversion {
	return simd.Conversion{Format: format, Rows: 1, Cols: len(q.values), Floats: q.values, Codes: codes}
}

func copyEvery[T any](dst, src []T, stride int) {
	for i := range dst {
		dst[i] = src[i*stride]
	}
}
