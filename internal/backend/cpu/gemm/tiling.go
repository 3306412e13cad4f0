package gemm

import (
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/ops"
)

// Tiling has the team compute one large float32 product with packed weights.
type Tiling struct {
	Shares
	Whole   Product // its B is unset
	Weights []float32
	// AGroup is how far apart the groups' columns of A are.
	AGroup int
	// Windows, if set, locate the rows of A.
	Windows *Windows

	gate      gate
	rowStarts work.PerWorker[int32]
}

// Cut sets the sizes, and shares the work out.
func (t *Tiling) Cut(w *ops.Workspace, m, depth, width, groups int) {
	t.Shares = newShares(w, FloatTile, m, depth, width, groups)
}

// UseGate has the next Compute apply the gate of a step, if it has one.
func (t *Tiling) UseGate(op ops.Fused, c *ops.Call) { t.gate = gateOf(op, c, t.rows) }

// Compute returns when the product is done.
func (t *Tiling) Compute(w *ops.Workspace) {
	if t.Windows != nil {
		t.rowStarts = work.NewPerWorker[int32](w, t.rows)
	}
	w.Team.For(t.parts(), t)
}

// Do computes one part.
func (t *Tiling) Do(worker, part int) {
	row, end, first, last := t.part(part)
	p := t.Whole
	if t.Windows != nil {
		p.RowStarts = t.rowStarts.Of(worker)[:end-row]
		t.Windows.Locate(p.RowStarts, row)
	} else {
		p.A = p.A[min(row*p.AStride, len(p.A)):]
	}
	t.gate.apply(&p, worker, row, end)
	if t.streams && t.colParts == 1 && end < t.M {
		p.coming = t.memoryOf(end, min(end-row, t.M-end))
	}

	a, width := p.A, FloatTile.Columns
	panels := generic.CeilDiv(t.Width, width) // of one group
	size := PackedSize(t.Depth, t.Width)
	for group := first / panels; group*panels < last; group++ {
		p.A = a[group*t.AGroup:]
		p.B = Packed(t.Weights[group*size:], t.Depth, t.Width)
		p.Next = t.Weights[(group+1)*size:]
		p.C = t.Whole.C[row*p.CStride+group*t.Width:]
		p.Epilogue = t.Whole.Epilogue.At(row, group*t.Width)
		p.Run(end-row, max(first-group*panels, 0)*width, min((last-group*panels)*width, t.Width))
	}
}

// memoryOf returns what some rows read and write, to fetch during as many others.
func (t *Tiling) memoryOf(row, rows int) (l lookahead) {
	span := func(data []float32, stride, width int) []float32 { return data[row*stride:][:(rows-1)*stride+width] }
	whole := &t.Whole
	if t.Windows == nil && t.Depth > 0 {
		l.runs[0] = span(whole.A, whole.AStride, t.Depth)
	}
	if e := &whole.Epilogue; e.Residual != nil {
		l.runs[1] = span(e.Residual, e.ResidualPitch, t.Width)
	}
	l.runs[2] = span(whole.C, whole.CStride, t.Width)
	// The runs' ends waste up to two panels' shares.
	share := generic.CeilDiv(l.size(), max(t.panels()-2, 1))
	l.share = max(min(share, simd.MostPrefetched(rows, t.Depth)), 1)
	return l
}
