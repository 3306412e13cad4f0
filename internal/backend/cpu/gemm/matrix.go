// Package gemm holds the matrix products that MatMul, convolution and attention are made of.
//
// The right side is packed into panels, each as wide as the tile of the kernel that
// reads it. The left side is read where it lies, unless it must first be rounded.
package gemm

import (
	"github.com/skiff/skiff/internal/backend/cpu/block"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/base/generic"
)

// FloatTile is the tile of the float32 kernel, and so of a [Matrix] and a [Product].
var FloatTile = simd.GemmTile()

// Matrix is the right side of a product, as panels of columns.
type Matrix struct {
	Data                   []float32
	Rows, Cols             int
	RowStride, PanelStride int
	Halves                 simd.Halves

	// If it was rounded, its panels are quads, and Rows counts the channels of one tap.
	method method
	quads  []simd.Quad
}

// panel returns the quads of the one that starts at a column.
func (m *Matrix) panel(col int) []simd.Quad {
	return m.quads[col/m.RowStride*m.PanelStride:][:m.PanelStride]
}

func (m *Matrix) tile() simd.Tile {
	if m.method == nil {
		return FloatTile
	}
	return m.method.tile()
}

// PackedSize returns how many floats a packed matrix takes.
func PackedSize(rows, cols int) int { return rows * generic.RoundUp(cols, FloatTile.Columns) }

// Packed returns the matrix whose panels lie one after another in data.
func Packed(data []float32, rows, cols int) Matrix {
	return Matrix{
		Data: data[:PackedSize(rows, cols)], Rows: rows, Cols: cols,
		RowStride: FloatTile.Columns, PanelStride: rows * FloatTile.Columns,
	}
}

// Unpacked returns a row-major matrix, whose rows must be readable up to whole vectors.
func Unpacked(data []float32, rows, cols, stride int) Matrix {
	return Matrix{Data: data, Rows: rows, Cols: cols, RowStride: stride, PanelStride: FloatTile.Columns}
}

// UnpackedHalves is Unpacked for numbers that may be halves. The stride counts numbers, and is even.
func UnpackedHalves(data []float32, kind simd.Halves, rows, cols, stride int) Matrix {
	return Matrix{
		Data: data, Rows: rows, Cols: cols, Halves: kind,
		RowStride: kind.Elements(stride), PanelStride: kind.Elements(FloatTile.Columns),
	}
}

// Pack copies src into panels. Its rows, or if transposed its columns, are
// stride apart.
func Pack(dst, src []float32, rows, cols, stride int, transposed bool) Matrix {
	m, width := Packed(dst, rows, cols), FloatTile.Columns
	if !transposed {
		m.fill(0, rows, src, stride)
		return m
	}
	if cols%width != 0 {
		clear(m.Data[cols/width*m.PanelStride:])
	}
	for col := 0; col < cols && rows > 0; col += width {
		k := simd.Transpose{
			Rows: min(width, cols-col), Cols: rows,
			X: src[col*stride:], XStride: stride, Y: dst[col*rows:], YStride: width,
		}
		k.Run()
	}
	return m
}

// fill copies some rows, which are stride apart in src, into a packed matrix.
func (m Matrix) fill(first, rows int, src []float32, stride int) {
	width := FloatTile.Columns
	if m.Cols%width != 0 {
		clear(m.Data[m.Cols/width*m.PanelStride+first*width:][:rows*width])
	}
	// A few rows at a time, so that the source is read in long runs.
	const band = 16
	for row := 0; row < rows; row += band {
		for col := 0; col < m.Cols; col += width {
			dst := m.Data[col*m.Rows+(first+row)*width:]
			block.Copy(dst, width, src[row*stride+col:], stride, min(band, rows-row), min(width, m.Cols-col))
		}
	}
}

// from returns the data from a row on, of the panel that starts at a column.
func (m *Matrix) from(row, col int) []float32 {
	return m.Data[col/FloatTile.Columns*m.PanelStride+row*m.RowStride:]
}

// readColumn is a [ColumnReader] for a matrix that was not rounded.
func (m Matrix) readColumn(dst []float32, column int) {
	panel, within := m.from(0, column), column%FloatTile.Columns
	for row := range dst {
		if m.Halves == simd.NoHalves {
			dst[row] = panel[row*m.RowStride+within]
		} else {
			dst[row] = m.Halves.At(panel[row*m.RowStride:], within)
		}
	}
}
