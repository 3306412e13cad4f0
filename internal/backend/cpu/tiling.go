package cpu

import (
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/ops"
)

// tiling shares one large product with packed weights between the team. In a
// product of groups, each has its own columns of both sides.
type tiling struct {
	m, depth, width, groups int // depth and width are one group's
	rows                    int // in a block
	rowParts, colParts      int
	// streams says that the weights stay in the cache, so it is the rows that
	// must be fetched ahead.
	streams bool

	whole   product // its b is unset
	weights []float32
	// aGroup is how far apart the groups' columns of a are.
	aGroup int
	// gather, if set, places the rows of a.
	gather *gather
	tables perWorker[int32]
	// gate, if set, has a row of factors for each gateRows rows of a.
	gate     []float32
	gateRows int
	gated    perWorker[float32]
}

// Weights of up to cachedWeights fit the second-level cache beside two blocks of
// streamedFloats: the rows in hand, and the next.
const (
	cachedWeights  = 64 << 10
	streamedFloats = 32 << 10
)

func (t *tiling) bind(w *ops.Workspace, m, depth, width, groups int) {
	t.m, t.depth, t.width, t.groups = m, depth, width, groups
	t.rows = blockRows(m, depth)
	if t.streams = groups == 1 && depth*width <= cachedWeights && m > 2*t.rows; t.streams {
		t.rows = min(t.rows, max(streamedFloats/(depth+2*width)/simd.TileRows(), 2)*simd.TileRows())
	}
	tiles, columns := generic.CeilDiv(m, simd.TileRows()), t.columnUnits()
	parts := split(w, tiles*columns, max(depth, 1)*simd.PanelWidth()*simd.TileRows(), minPartProducts)
	t.rowParts, t.colParts = generic.CeilDiv(m, t.rows), 1
	switch workers := w.Team.Size(); {
	case parts == 1:
	case m > width*groups || t.rowParts >= parts:
		// The rows outweigh the weights, so each worker keeps to its own rows.
		t.rowParts = min(generic.RoundUp(max(t.rowParts, min(parts, generic.CeilDiv(tiles, 4))), workers), tiles)
		t.rows = generic.CeilDiv(tiles, t.rowParts) * simd.TileRows()
		t.colParts = min(generic.CeilDiv(min(parts, workers), t.rowParts), columns)
	default:
		t.colParts = min(generic.RoundUp(generic.CeilDiv(parts, t.rowParts), workers), columns)
	}
}

// columnUnits returns how many pieces the columns can be cut into.
func (t *tiling) columnUnits() int { return t.groups * generic.CeilDiv(t.width, simd.PanelWidth()) }

func (t *tiling) run(w *ops.Workspace) {
	if t.gather != nil {
		t.tables = newPerWorker[int32](w, t.rows)
	}
	if t.gate != nil {
		t.gated = newPerWorker[float32](w, t.rows*t.depth)
	}
	w.Team.For(t.parts(), t)
}

func (t *tiling) parts() int { return t.rowParts * t.colParts }

// part returns the rows and the column units of one part.
func (t *tiling) part(part int) (row, end, first, last int) {
	tile := simd.TileRows()
	row, end = parallel.Share(generic.CeilDiv(t.m, tile), t.rowParts, part/t.colParts)
	first, last = parallel.Share(t.columnUnits(), t.colParts, part%t.colParts)
	return row * tile, min(end*tile, t.m), first, last
}

func (t *tiling) Do(worker, part int) {
	width := simd.PanelWidth()
	row, end, first, last := t.part(part)
	p := t.whole
	if t.gather != nil {
		p.rows = t.tables.of(worker)[:end-row]
		t.gather.place(p.rows, row)
	} else {
		p.a = p.a[min(row*p.aStride, len(p.a)):]
	}
	if t.gate != nil {
		t.applyGate(&p, t.gated.of(worker), row, end)
	}
	if t.streams && t.colParts == 1 && end < t.m {
		p.coming = t.block(end, min(end-row, t.m-end))
	}
	a, panels, size := p.a, generic.CeilDiv(t.width, width), packedSize(t.depth, t.width)
	for group := first / panels; group*panels < last; group++ {
		p.a, p.b, p.next = a[group*t.aGroup:], packed(t.weights[group*size:], t.depth, t.width), t.weights[(group+1)*size:]
		p.c, p.tail = t.whole.c[row*p.cStride+group*t.width:], t.whole.tail.at(row, group*t.width)
		p.run(end-row, max(first-group*panels, 0)*width, min((last-group*panels)*width, t.width))
	}
}

// block returns the memory of some rows, to fetch during as many others.
func (t *tiling) block(row, rows int) (l lookahead) {
	span := func(data []float32, stride, width int) []float32 { return data[row*stride:][:(rows-1)*stride+width] }
	w := &t.whole
	if t.gather == nil && t.depth > 0 {
		l.runs[0] = span(w.a, w.aStride, t.depth)
	}
	if w.tail.residual != nil {
		l.runs[1] = span(w.tail.residual, w.tail.residualPitch, t.width)
	}
	l.runs[2] = span(w.c, w.cStride, t.width)
	// The runs' ends waste up to two panels' shares.
	total, panels := len(l.runs[0])+len(l.runs[1])+len(l.runs[2]), max(t.columnUnits()-2, 1)
	l.share = max(min(generic.CeilDiv(total, panels), simd.MostPrefetched(rows, t.depth)), 1)
	return l
}

func (t *tiling) applyGate(p *product, gated []float32, first, end int) {
	for row := first; row < end; {
		rows := min(end, (row/t.gateRows+1)*t.gateRows) - row
		k := simd.Binary{Fn: simd.Mul, Rows: rows, Cols: t.depth, Y: gated[(row-first)*t.depth:], YStride: t.depth}
		k.A = simd.Operand{Data: p.a[(row-first)*p.aStride:], Stride: p.aStride}
		k.B = simd.Operand{Data: t.gate[row/t.gateRows*t.depth:]}
		k.Run()
		row += rows
	}
	p.a, p.aStride = gated, t.depth
}
