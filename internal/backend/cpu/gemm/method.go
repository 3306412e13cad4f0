package gemm

import (
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/block"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
)

// A method multiplies floats after rounding both sides to fewer bits. Each side becomes quads, a
// run of channels at a time: a row of the left side, a column of the right, or one tap of either.
type method interface {
	name() string
	tile() simd.Tile
	// quads returns how many a run of some channels becomes, on each side.
	quads(channels int) (left, right int)
	// granule is how many channels are rounded together.
	granule() int
	roundLeft(runs)
	roundRight(runs)
	// arrange finishes some whole runs of a panel's rows.
	arrange(rows []simd.Quad)
	// multiply computes one panel. On tiles it needs room for their sums.
	multiply(k simd.QuadProduct, sums []simd.Quad)
}

// runs are some runs of floats, and where their quads go.
type runs struct {
	count, channels int
	floats          []float32
	floatStride     int
	quads           []simd.Quad
	quadStride      int
}

// from returns the channels of the runs from one on, whose quads start at some offset.
func (r runs) from(channel, quad int) runs {
	r.channels -= channel
	r.floats = r.floats[channel:]
	r.quads = r.quads[quad:]
	return r
}

// clearQuads zeroes a range of each run's.
func (r runs) clearQuads(first, end int) {
	for i := 0; i < r.count && first < end; i++ {
		clear(r.quads[i*r.quadStride:][first:end])
	}
}

// leftLayout returns the length of a row of the left side, with the zeros that fill its last tile,
// and the stride of rows.
func leftLayout(m method, taps, channels int) (length, stride int) {
	quads, _ := m.quads(channels)
	if !m.tile().OnAMX {
		return taps * quads, taps * quads
	}
	length = generic.RoundUp(taps*quads, simd.TileSide)
	return length, tileStride(length)
}

// panelRows returns how many rows a panel of the right side has.
func panelRows(m method, taps, channels int) int {
	_, quads := m.quads(channels)
	if m.tile().OnAMX {
		return generic.RoundUp(taps*quads, simd.TileSide)
	}
	return taps * quads
}

// roundedMatrix returns one with no memory yet, and the quads that it needs.
func roundedMatrix(m method, taps, channels, cols int) (_ Matrix, size int) {
	width := m.tile().Columns
	panel := panelRows(m, taps, channels) * width
	matrix := Matrix{method: m, Rows: channels, Cols: cols, RowStride: width, PanelStride: panel}
	return matrix, panel * generic.CeilDiv(cols, width)
}

// packColumns rounds runs into their own quads, and transposes those into the rows of a panel. Some taps make a column.
func packColumns(m method, rows []simd.Quad, columns runs, taps int) {
	_, columns.quadStride = m.quads(columns.channels)
	m.roundRight(columns)
	width, length := m.tile().Columns, taps*columns.quadStride
	rows = rows[:length*width]
	// A transpose keeps every bit.
	block.Transpose(memory.Cast[float32](rows), width,
		memory.Cast[float32](columns.quads), length, columns.count/taps, length)
	m.arrange(rows)
}

// A Rounding is how to multiply by a right side that changes from run to run. Its zero value is plain float32.
type Rounding struct {
	pairs *pairs
}

// These are the least sizes, along each axis of a product, that repay rounding or splitting both its sides.
const minRoundedSide, minSplitSide = 32, 64

// RoundingFor returns the fastest that some shortcuts allow, for products of some size.
func RoundingFor(allowed backend.Shortcuts, m, depth, width int) Rounding {
	side := min(m, depth, width)
	switch hasAMX := simd.Available().Has(simd.AMX); {
	case side < minRoundedSide:
	case hasAMX && allowed.HalfFactors:
		return Rounding{&tilePairs}
	case hasAMX && allowed.SplitFactors && side >= minSplitSide:
		return Rounding{&splitPairs}
	case allowed.HalfFactors && simd.HasPairGemm() && simd.PairGemmTile().Steps == 1: // interleaving is slow
		return Rounding{&vectorPairs}
	}
	return Rounding{}
}

// RoundingForScores is for a product that goes into a softmax. That turns its absolute error into a
// relative one, and the keys of some models share a bias of hundreds. So it is one level more exact.
func RoundingForScores(allowed backend.Shortcuts, m, depth, width int) Rounding {
	return RoundingFor(backend.Shortcuts{SplitFactors: allowed.HalfFactors}, m, depth, width)
}

// IsPlain reports whether nothing is rounded.
func (r Rounding) IsPlain() bool { return r.pairs == nil }

// TileRows returns how many rows the kernel takes at a time.
func (r Rounding) TileRows() int {
	if r.IsPlain() {
		return FloatTile.Rows
	}
	return r.pairs.tile().Rows
}

// Granule returns how many rows of a packed matrix belong together. A product may use only its
// first rows, if they are a multiple of that.
func (r Rounding) Granule() int {
	if r.IsPlain() {
		return 1
	}
	return r.pairs.granule()
}

// PackedSize returns how many floats' worth of memory a packed matrix takes.
func (r Rounding) PackedSize(rows, cols int) int {
	if r.IsPlain() {
		return PackedSize(rows, cols)
	}
	_, size := roundedMatrix(r.pairs, 1, rows, cols)
	return size
}

// ScratchSize returns that of a [Product] with up to some rows and depth. It is enough for Pack too.
func (r Rounding) ScratchSize(rows, depth int) int {
	if r.IsPlain() {
		return 0
	}
	return scratchSize(r.pairs, max(rows, r.pairs.tile().Columns), 1, depth)
}

// Pack is the function of that name, for a matrix that is to be multiplied so.
func (r Rounding) Pack(dst, src []float32, rows, cols, stride int, transposed bool, scratch []simd.Quad) Matrix {
	if r.IsPlain() {
		return Pack(dst, src, rows, cols, stride, transposed)
	}
	m, size := roundedMatrix(r.pairs, 1, rows, cols)
	m.quads = memory.Cast[simd.Quad](dst[:size])
	for col := 0; col < cols; col += m.RowStride {
		panel := m.panel(col)
		count := min(m.RowStride, cols-col)
		if count < m.RowStride {
			clear(panel)
		} else {
			_, filled := r.pairs.quads(rows / r.Granule() * r.Granule())
			clear(panel[filled*m.RowStride:])
		}
		if transposed {
			columns := runs{count: count, channels: rows, floats: src[col*stride:], floatStride: stride, quads: scratch}
			packColumns(r.pairs, panel, columns, 1)
		} else {
			r.pairs.packRows(panel, src[col:], stride, rows, count)
		}
	}
	return m
}
