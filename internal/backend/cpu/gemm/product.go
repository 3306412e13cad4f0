package gemm

import (
	"slices"

	"github.com/skiff/skiff/internal/backend/cpu/block"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/ops"
)

const (
	// maxDepth is the longest sum of one pass. A panel so deep overflows the
	// first-level cache, which costs less than going over the results again.
	maxDepth = 1024
	// MaxBlockRows are the most that RunAll takes at a time.
	MaxBlockRows = max(MaxRows, maxTileBlockRows)
	// MaxRows keeps a block of results in the cache until its lines are whole.
	MaxRows = 216
)

// Product is C = Epilogue(A·B), for a block of rows that fits the cache.
type Product struct {
	A       []float32
	AStride int
	// With RowStarts, row i of A starts at RowStarts[i]. With Segments, it is made of
	// runs of equal length at those offsets: the taps of a convolution.
	RowStarts, Segments []int32

	B Matrix
	// Scratch is needed if B was rounded. A then has no Segments.
	Scratch []simd.Quad
	// Next is what follows B, to fetch during its last panel.
	Next []float32
	// coming is fetched instead of B, if there is any.
	coming lookahead

	C       []float32
	CStride int
	// Accumulate adds to what C holds, instead of to the bias.
	Accumulate bool
	Epilogue   Epilogue
}

// Of returns the product from a step's first input to its output, with no B.
func Of(op ops.Fused, c *ops.Call) Product {
	x, y := c.In[0], c.Out[0]
	return Product{
		A: x.Floats(), AStride: ops.Pitch(x), C: y.Floats(), CStride: ops.Pitch(y), Epilogue: NewEpilogue(op, c),
	}
}

// lookahead is memory to fetch into the cache, a share with each panel.
type lookahead struct {
	runs  [3][]float32
	share int
}

func (l *lookahead) size() int { return len(l.runs[0]) + len(l.runs[1]) + len(l.runs[2]) }

func (l *lookahead) next() []float32 {
	run := &l.runs[slices.IndexFunc(l.runs[:], func(run []float32) bool { return len(run) > 0 })]
	piece := (*run)[:min(len(*run), l.share)]
	*run = (*run)[len(piece):]
	return piece
}

// FetchAhead has the next Run, which is of some columns, bring other memory into the cache.
func (p *Product) FetchAhead(data []float32, columns int) {
	p.coming = lookahead{share: generic.CeilDiv(len(data), generic.CeilDiv(columns, FloatTile.Columns))}
	p.coming.runs[0] = data
}

// blockRows returns how many of m rows to take at a time, for sums of some depth. They
// stay in the second-level cache while the panels go by.
func blockRows(m, depth int, tile simd.Tile) int {
	if tile.OnAMX {
		limit := max(min(tileBlockQuads/max(depth, 1), maxTileBlockRows)/tile.Rows, 1) * tile.Rows
		return generic.RoundUp(work.Evenly(m, limit), tile.Rows)
	}
	passDepth := max(work.Evenly(depth, maxDepth), 1)
	limit := min(work.BlockFloats/passDepth, MaxRows) / tile.Rows * tile.Rows
	return generic.RoundUp(work.Evenly(m, limit), tile.Rows)
}

// Run computes the columns from first, which starts a panel, up to end, for m rows.
// A long sum takes several passes, each over some rows of B.
func (p *Product) Run(m, first, end int) {
	if p.B.method != nil {
		p.runRounded(p.round(p.Scratch, m), first, end)
		return
	}
	if m == 1 && p.Segments == nil {
		p.runRow(first, end)
		return
	}
	segments := max(len(p.Segments), 1)
	length := p.B.Rows / segments
	depth := work.Evenly(length, maxDepth)
	segmentsPerPass := work.Evenly(segments, max(maxDepth/max(length, 1), 1))
	k := simd.Gemm{
		M: m, AStride: p.AStride, ARows: p.RowStarts, BStride: p.B.RowStride, Halves: p.B.Halves,
		CStride: p.CStride, ResidualStride: p.Epilogue.ResidualPitch,
	}
	for row := 0; ; {
		at := row
		if p.Segments != nil {
			segment := row / length
			at = row % length
			k.Segments = p.Segments[segment:min(segment+segmentsPerPass, segments)]
		}
		k.A = p.A[at:]
		k.K = min(depth, length-at)
		k.Accumulate = p.Accumulate || row > 0
		rows := k.K * max(len(k.Segments), 1)
		p.runPass(&k, row, rows, first, end)
		row += rows
		if row == p.B.Rows {
			return
		}
	}
}

// runPass adds the products with some rows of B. The last pass applies the epilogue.
func (p *Product) runPass(k *simd.Gemm, row, rows, first, end int) {
	b, width := &p.B, FloatTile.Columns
	last := row+rows == b.Rows
	if last {
		k.Clamp = p.Epilogue.Clamp
	}
	for col := first; col < end; col += width {
		k.N = min(width, end-col)
		k.B = b.from(row, col)
		k.C = p.C[col:]
		k.Bias = block.From(p.Epilogue.Bias, col)
		switch {
		case p.coming.size() > 0:
			k.Prefetch = p.coming.next()
		case col+width < end:
			k.Prefetch = p.ahead(row, col+width, rows)
		case !last:
			k.Prefetch = p.ahead(row+rows, first, min(rows, b.Rows-row-rows))
		case col+width < b.Cols:
			k.Prefetch = p.ahead(0, col+width, rows)
		default:
			k.Prefetch = p.Next[:min(len(p.Next), rows*width)]
		}
		if last {
			k.Residual = block.From(p.Epilogue.Residual, col)
		}
		k.Run()
		if last {
			p.Epilogue.Activate(k.C, p.CStride, k.M, k.N)
		}
	}
}

// ahead returns some rows of a panel, or nil if B is not packed.
func (p *Product) ahead(row, col, rows int) []float32 {
	width := p.B.Halves.Elements(FloatTile.Columns)
	if p.B.RowStride != width || p.B.PanelStride < p.B.Rows*width {
		return nil
	}
	return p.B.from(row, col)[:rows*width]
}

func (p *Product) runRow(first, end int) {
	b := &p.B
	k := simd.Gemv{K: b.Rows, A: p.A, BStride: b.RowStride, PanelStride: b.PanelStride, Clamp: p.Epilogue.Clamp}
	k.Accumulate, k.Halves = p.Accumulate, b.Halves
	if p.RowStarts != nil {
		k.A = p.A[p.RowStarts[0]:]
	}
	step := generic.RoundUp(max(work.BlockFloats/max(b.Rows, 1), 1), 4*FloatTile.Columns)
	for col := first; col < end; col += step {
		k.N = min(step, end-col)
		k.B = b.from(0, col)
		k.C = p.C[col:]
		k.Bias = block.From(p.Epilogue.Bias, col)
		k.Residual = block.From(p.Epilogue.Residual, col)
		k.Run()
		p.Epilogue.Activate(k.C, k.N, 1, k.N)
	}
}

// RunAll computes every column for any number of evenly spaced rows.
func (p Product) RunAll(m int) {
	step := blockRows(m, p.B.Rows, p.B.tile())
	a, c, epilogue := p.A, p.C, p.Epilogue
	for row := 0; row < m; row += step {
		p.A = a[min(row*p.AStride, len(a)):]
		p.C = c[row*p.CStride:]
		p.Epilogue = epilogue.At(row, 0)
		p.Run(min(step, m-row), 0, p.B.Cols)
	}
}
