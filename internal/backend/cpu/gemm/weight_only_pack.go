package gemm

import (
	"slices"

	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// encodedPacker makes the panels of a [simd.Encoded], which are as wide as those of floats.
type encodedPacker struct {
	*backend.Setup
	core   ops.MatMul
	format simd.Format
}

// encodedForm tells apart the ways in which one constant may be packed.
type encodedForm struct {
	core   ops.MatMul
	format simd.Format
}

func (p encodedPacker) pack(w *graph.Value, encoding ops.Encoding) simd.Encoded {
	f := filterShapeOf(p.core, ops.MustBeKnown(w.Type))
	m := simd.Encoded{Format: p.format, K: f.channels, Block: encoding.Block}
	m.Panels = generic.CeilDiv(f.outputs, FloatTile.Columns)
	form := encodedForm{p.core, p.format}
	m.Lines = backend.Pack(p.Setup, w, form, func() []byte { return p.lines(m, w) })
	m.Scales = p.perBlock(encoding.Scales, 0)
	least, _ := ops.Limits(w.DType)
	m.Zeros = p.perBlock(encoding.Zeros, -float32(least)) // signed codes have their top bit flipped
	if slices.ContainsFunc(m.Zeros, func(zero float32) bool { return zero != m.Zeros[0] }) {
		m.ZeroStride = FloatTile.Columns
	} else {
		m.Zeros = slices.Clone(m.Zeros[:FloatTile.Columns])
	}
	return m
}

func (p encodedPacker) lines(m simd.Encoded, w *graph.Value) []byte {
	// An element's position is the sum of a part for its row and a part for its column.
	width := FloatTile.Columns
	rows := make([]int, m.K)
	for row := range rows {
		rows[row] = m.Format.Position(row, 0)
	}
	cols := make([]int, w.Dims[ops.OutputAxis(p.core)].Int())
	for col := range cols {
		cols[col] = col/width*m.K*width + m.Format.Position(0, col%width)
	}
	if p.core.TransposeB {
		rows, cols = cols, rows
	}
	lines := work.Allocate[byte](m.Panels*m.PanelBytes(), p.Budget)
	clear(lines)
	p.BorrowRows(w, func(first int, band *graph.Array) {
		for i, start := range rows[first:][:band.Dims[0]] {
			scatterRow(lines, start, cols, band, i*len(cols))
		}
	})
	return lines
}

// scatterRow copies the elements of src from one on to start plus each offset.
func scatterRow(lines []byte, start int, offsets []int, src *graph.Array, first int) {
	bits := src.DType.Bits()
	var flip byte
	if !src.DType.IsUnsigned() {
		flip = 1 << (bits - 1)
	}
	switch bits {
	case 8:
		for j, code := range src.Bytes[first:][:len(offsets)] {
			lines[start+offsets[j]] = code ^ flip
		}
	default:
		for j, offset := range offsets {
			bit, nibble := (first+j)*bits, start+offset
			code := src.Bytes[bit>>3] >> (bit & 7) & (1<<bits - 1)
			lines[nibble>>1] |= (code ^ flip) << (nibble & 1 * 4)
		}
	}
}

// perBlock returns scales or zeros, plus a number, as panels. The spare columns
// repeat the first number.
func (p encodedPacker) perBlock(v *graph.Value, plus float32) []float32 {
	a := p.Borrow(v)
	f, src := filterShapeOf(p.core, a.Dims), a.Floats()
	panels := work.Allocate[float32](f.channels*generic.RoundUp(f.outputs, FloatTile.Columns), p.Budget)
	for i := range panels {
		row := i / FloatTile.Columns
		col := row/f.channels*FloatTile.Columns + i%FloatTile.Columns
		source := 0
		if col < f.outputs {
			source = col*f.outputStride + row%f.channels*f.channelStride
		}
		panels[i] = src[source] + plus
	}
	return panels
}
