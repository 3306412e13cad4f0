package gemm

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/block"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// roundedForm tells apart the ways in which one constant may be packed.
type roundedForm struct {
	method     method
	outputAxis int
}

// packRounded returns a product's constant weights, rounded by a method.
func packRounded(s *backend.Setup, m method, core graph.Op, w *graph.Value) Matrix {
	return backend.Pack(s, w, roundedForm{m, ops.OutputAxis(core)}, func() Matrix {
		p := roundedPacker{Setup: s, core: core}
		p.pack(m, w)
		if p.metInfinity {
			// The two parts of an input may differ in sign, and an infinite weight times both would add up to NaN.
			p.pack(&splitPairs, w)
		}
		return p.matrix
	})
}

type roundedPacker struct {
	*backend.Setup
	core        graph.Op
	matrix      Matrix
	metInfinity bool

	// These hold one panel's part of a band, on its way.
	widened, columns []float32
	quads            []simd.Quad
}

func (p *roundedPacker) pack(m method, w *graph.Value) {
	f := filterShapeOf(p.core, ops.MustBeKnown(w.Type))
	var size int
	p.matrix, size = roundedMatrix(m, f.taps, f.channels, f.outputs)
	p.matrix.quads = work.Allocate[simd.Quad](size, p.Budget)
	clear(p.matrix.quads)
	switch {
	case ops.OutputAxis(p.core) == 0:
		p.BorrowRows(w, p.addOutputs)
	case graph.BandRows%m.granule() == 0:
		p.BorrowRows(w, p.addChannels)
	default:
		p.addChannels(0, p.Borrow(w))
	}
}

// addOutputs packs a band that has all the weights of some outputs.
func (p *roundedPacker) addOutputs(first int, band *graph.Array) {
	f, width := filterShapeOf(p.core, band.Dims), p.matrix.RowStride
	for output := 0; output < f.outputs; output += width {
		count := min(width, f.outputs-output)
		filters := p.floats(band, output*f.outputStride, f.outputStride, count, f.outputStride)
		if f.taps > 1 {
			p.columns = resized(p.columns, count*f.outputStride)
			for i := range count {
				at := i * f.outputStride
				block.Transpose(p.columns[at:], f.channels, filters[at:], f.taps, f.channels, f.taps)
			}
			filters = p.columns
		}
		p.add(p.matrix.panel(first+output), filters, count, f.taps, f.channels)
	}
}

// addChannels packs a band that has some channels of all the outputs.
func (p *roundedPacker) addChannels(first int, band *graph.Array) {
	channels, outputs, width := band.Dims[0], band.Dims[1], p.matrix.RowStride
	_, firstRow := p.matrix.method.quads(first)
	for output := 0; output < outputs; output += width {
		count := min(width, outputs-output)
		p.columns = resized(p.columns, count*channels)
		block.Transpose(p.columns, channels, p.floats(band, output, outputs, channels, count), count, channels, count)
		p.add(p.matrix.panel(output)[firstRow*width:], p.columns, count, 1, channels)
	}
}

// floats returns some rows of a band, which start at an element and are a stride apart, with no gaps.
func (p *roundedPacker) floats(band *graph.Array, start, stride, rows, cols int) []float32 {
	p.widened = resized(p.widened, rows*cols)
	widen(p.widened, band, start, stride, rows, cols)
	return p.widened
}

// add packs some columns, each of some taps, into rows of a panel.
func (p *roundedPacker) add(rows []simd.Quad, columns []float32, count, taps, channels int) {
	m := p.matrix.method
	if m == &splitByPairs && !p.metInfinity {
		low, high := rangeOf(columns)
		p.metInfinity = !(-math.MaxFloat32 <= low && high <= math.MaxFloat32)
	}
	_, quads := m.quads(channels)
	p.quads = resized(p.quads, count*taps*quads)
	all := runs{count: count * taps, channels: channels, floats: columns, floatStride: channels, quads: p.quads}
	packColumns(m, rows, all, taps)
}

func resized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }
