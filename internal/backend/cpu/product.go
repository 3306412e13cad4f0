package cpu

import (
	"slices"

	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/base/generic"
)

const (
	// maxDepth is the longest sum of one pass. A panel so deep overflows the
	// first-level cache, which costs less than going over the results again.
	maxDepth = 1024
	// blockFloats of the left matrix stay in the second-level cache while the
	// panels go by.
	blockFloats = 56 << 10
	// maxRows keeps a block of results in the cache until its lines are whole.
	maxRows = 216
)

// matrix is the right side of a product, as panels of columns.
type matrix struct {
	data                   []float32
	rows, cols             int
	rowStride, panelStride int
}

func packedSize(rows, cols int) int { return rows * generic.RoundUp(cols, simd.PanelWidth()) }

// packed returns the matrix whose panels lie one after another in data.
func packed(data []float32, rows, cols int) matrix {
	return matrix{data[:packedSize(rows, cols)], rows, cols, simd.PanelWidth(), rows * simd.PanelWidth()}
}

// unpacked returns a row-major matrix, whose rows must be whole vectors.
func unpacked(data []float32, rows, cols, stride int) matrix {
	return matrix{data, rows, cols, stride, simd.PanelWidth()}
}

// pack copies src into panels. Its rows, or if transposed its columns, are
// stride apart.
func pack(dst, src []float32, rows, cols, stride int, transposed bool) matrix {
	m, width := packed(dst, rows, cols), simd.PanelWidth()
	if !transposed {
		m.fill(0, rows, src, stride)
		return m
	}
	if cols%width != 0 {
		clear(m.data[cols/width*m.panelStride:])
	}
	for col := 0; col < cols && rows > 0; col += width {
		k := simd.Transpose{Rows: min(width, cols-col), Cols: rows, X: src[col*stride:], XStride: stride, Y: dst[col*rows:], YStride: width}
		k.Run()
	}
	return m
}

// fill copies some rows, which are stride apart in src, into a packed matrix.
func (m matrix) fill(first, rows int, src []float32, stride int) {
	width := simd.PanelWidth()
	if m.cols%width != 0 {
		clear(m.data[m.cols/width*m.panelStride+first*width:][:rows*width])
	}
	// A few rows at a time, so that the source is read in long runs.
	const band = 16
	for row := 0; row < rows; row += band {
		for col := 0; col < m.cols; col += width {
			copyRows(m.data[col*m.rows+(first+row)*width:], width, src[row*stride+col:], stride, min(band, rows-row), min(width, m.cols-col))
		}
	}
}

// product is c = tail(a·b), for a block of rows that fits the cache.
type product struct {
	a       []float32
	aStride int
	// With rows, row i of a starts at rows[i]. With segments, it is made of
	// runs of equal length at those offsets: the taps of a convolution.
	rows, segments []int32
	b              matrix
	// next is what follows b, to fetch during its last panel.
	next []float32
	// coming is fetched instead of b, if there is any.
	coming  lookahead
	c       []float32
	cStride int
	tail    tail
}

// lookahead is memory to fetch into the cache, a share with each panel.
type lookahead struct {
	runs  [3][]float32
	share int
}

func (l *lookahead) pending() bool { return len(l.runs[0])+len(l.runs[1])+len(l.runs[2]) > 0 }

func (l *lookahead) next() []float32 {
	run := &l.runs[slices.IndexFunc(l.runs[:], func(run []float32) bool { return len(run) > 0 })]
	piece := (*run)[:min(len(*run), l.share)]
	*run = (*run)[len(piece):]
	return piece
}

// blockRows returns how many of m rows to take at a time, for sums of some depth.
func blockRows(m, depth int) int {
	limit := min(blockFloats/max(evenly(depth, maxDepth), 1), maxRows) / simd.TileRows() * simd.TileRows()
	return generic.RoundUp(evenly(m, limit), simd.TileRows())
}

// run computes the columns from first, a multiple of the panel width, up to end,
// for m rows.
func (p *product) run(m, first, end int) {
	if m == 1 && p.segments == nil {
		p.runRow(first, end)
		return
	}
	b, width := &p.b, simd.PanelWidth()
	segments := max(len(p.segments), 1)
	length := b.rows / segments
	depth, together := evenly(length, maxDepth), evenly(segments, max(maxDepth/max(length, 1), 1))
	k := simd.Gemm{M: m, AStride: p.aStride, ARows: p.rows, BStride: b.rowStride, CStride: p.cStride, ResidualStride: p.tail.residualPitch}
	for row := 0; ; {
		at := row
		if p.segments != nil {
			segment := row / length
			at = row % length
			k.Segments = p.segments[segment:min(segment+together, segments)]
		}
		k.A, k.K, k.Accumulate = p.a[at:], min(depth, length-at), row > 0
		rows := k.K * max(len(k.Segments), 1)
		last := row+rows == b.rows
		if last {
			k.Clamp = p.tail.clamp
		}
		for col := first; col < end; col += width {
			k.N, k.C, k.Bias = min(width, end-col), p.c[col:], from(p.tail.bias, col)
			k.B = b.data[col/width*b.panelStride+row*b.rowStride:]
			switch {
			case p.coming.pending():
				k.Prefetch = p.coming.next()
			case col+width < end || last && col+width < b.cols:
				k.Prefetch = p.ahead(col+width, row, rows, col+width < end)
			case !last:
				k.Prefetch = p.ahead(first, row+rows, min(rows, b.rows-row-rows), true)
			default:
				k.Prefetch = p.next[:min(len(p.next), rows*width)]
			}
			if last {
				k.Residual = from(p.tail.residual, col)
			}
			k.Run()
			if last {
				p.tail.activate(k.C, p.cStride, m, k.N)
			}
		}
		if row += rows; last {
			return
		}
	}
}

// ahead returns some rows of a panel, from the top unless it is this pass's.
func (p *product) ahead(col, row, rows int, samePass bool) []float32 {
	width := simd.PanelWidth()
	if p.b.rowStride != width || p.b.panelStride < p.b.rows*width {
		return nil
	}
	if !samePass {
		row = 0
	}
	return p.b.data[col/width*p.b.panelStride+row*width:][:rows*width]
}

func (p *product) runRow(first, end int) {
	b, width := &p.b, simd.PanelWidth()
	k := simd.Gemv{K: b.rows, A: p.a, BStride: b.rowStride, PanelStride: b.panelStride, Clamp: p.tail.clamp}
	if p.rows != nil {
		k.A = p.a[p.rows[0]:]
	}
	// Short calls, since assembly cannot be preempted.
	step := generic.RoundUp(max(blockFloats/max(b.rows, 1), 1), 4*width)
	for col := first; col < end; col += step {
		k.N, k.B, k.C = min(step, end-col), b.data[col/width*b.panelStride:], p.c[col:]
		k.Bias, k.Residual = from(p.tail.bias, col), from(p.tail.residual, col)
		k.Run()
		p.tail.activate(k.C, k.N, 1, k.N)
	}
}

// runAll computes every column for any number of evenly spaced rows.
func (p product) runAll(m int) {
	step, a, c, tail := blockRows(m, p.b.rows), p.a, p.c, p.tail
	for row := 0; row < m; row += step {
		p.a, p.c, p.tail = a[min(row*p.aStride, len(a)):], c[row*p.cStride:], tail.at(row, 0)
		p.run(min(step, m-row), 0, p.b.cols)
	}
}
