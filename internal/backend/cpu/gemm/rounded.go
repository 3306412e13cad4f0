package gemm

import (
	"slices"

	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// rounded is a MatMul or a convolution by weights that a method has packed. A worker rounds
// its own rows of the input, which then stay in its cache. If several workers or windows
// read a row, the team rounds them all first.
type rounded struct {
	op      ops.Fused
	core    graph.Op
	weights Matrix

	taps   int
	shares Shares
	// windows are over the floats if there is one tap, and otherwise over the quads.
	windows  Windows
	windowed bool
	input    roundedInput

	whole     Product
	gate      gate
	rowStarts work.PerWorker[int32]
	scratch   work.PerWorker[simd.Quad]
}

// roundedInput is the task of rounding first.
type roundedInput struct {
	*rounded
	quadRows
	parts int // 0 if each worker rounds its own
}

func (r *rounded) Bind(c *ops.Call) {
	b, x := &r.weights, c.In[0]
	m := c.Out[0].Size() / b.Cols
	r.shares = newShares(c.Workspace, b.method.tile(), m, b.PanelStride/b.RowStride, b.Cols, 1)
	conv, convolves := r.core.(ops.Conv)
	r.windowed = convolves && !IsPointwise(conv.Sweeps(c))
	r.taps = graph.Size(c.In[1].Dims[2:])

	in := &r.input
	*in = roundedInput{rounded: r, quadRows: quadRows{count: m}}
	in.length, in.stride = leftLayout(b.method, 1, b.Rows)
	if r.taps > 1 {
		dims := slices.Clone(x.Dims)
		in.count = x.Size() / b.Rows
		in.stride, _ = b.method.quads(b.Rows)
		dims[len(dims)-1] = in.stride
		r.windows.Bind(c.Workspace, dims, in.stride, conv.Sweeps(c), in.stride)
		in.length = r.taps * in.stride / len(r.windows.Segments)
	} else if r.windowed {
		r.windows.Bind(c.Workspace, x.Dims, ops.Pitch(x), conv.Sweeps(c), b.Rows)
	}
	if r.taps > 1 || r.shares.colParts > 1 {
		in.parts = work.Split(c.Workspace, in.count, b.Rows, work.MinElements)
	}
}

func (r *rounded) Run(c *ops.Call) {
	r.whole = Of(r.op, c)
	r.whole.B = r.weights
	r.gate = gateOf(r.op, c, r.shares.rows)
	size := scratchSize(r.weights.method, r.shares.rows, r.taps, r.weights.Rows)
	r.scratch = work.NewPerWorker[simd.Quad](c.Workspace, size)
	if r.windowed {
		r.rowStarts = work.NewPerWorker[int32](c.Workspace, r.shares.rows)
	}
	if r.windowed && r.taps == 1 {
		r.whole.A = r.windows.Input(c.Workspace, r.whole.A)
	}
	if in := &r.input; in.parts > 0 {
		in.quads = ops.Scratch[simd.Quad](c.Workspace, in.count*in.stride)
		c.Team.For(in.parts, in)
		if r.taps > 1 {
			in.quads = r.windows.quadInput(c.Workspace, in.quads, 0)
		}
	}
	c.Team.For(r.shares.parts(), r)
}

// Do rounds some rows or pixels.
func (in *roundedInput) Do(worker, part int) {
	first, last := parallel.Share(in.count, in.parts, part)
	for row := first; row < last; row += in.shares.rows {
		end, dst := min(row+in.shares.rows, last), in.quads[row*in.stride:]
		if in.taps == 1 {
			in.roundRows(worker, dst, row, end)
			continue
		}
		x := &in.whole
		in.weights.method.roundLeft(runs{
			count: end - row, channels: x.B.Rows, floats: x.A[row*x.AStride:], floatStride: x.AStride,
			quads: dst, quadStride: in.stride,
		})
	}
}

// roundRows takes up to a block of the rows of a product with one tap.
func (r *rounded) roundRows(worker int, dst []simd.Quad, row, end int) quadRows {
	p := r.whole
	if r.windowed {
		p.RowStarts = r.locate(worker, row, end)
	} else {
		p.A = p.A[row*p.AStride:]
	}
	r.gate.apply(&p, worker, row, end)
	return p.round(dst, end-row)
}

func (r *rounded) locate(worker, row, end int) []int32 {
	starts := r.rowStarts.Of(worker)[:end-row]
	r.windows.Locate(starts, row)
	return starts
}

func (r *rounded) Do(worker, part int) {
	row, end, first, last := r.shares.part(part)
	p, width := r.whole, r.weights.RowStride
	p.Scratch = r.scratch.Of(worker)
	p.C = p.C[row*p.CStride:]
	p.Epilogue = p.Epilogue.At(row, 0)
	p.runRounded(r.rowsOf(worker, row, end), first*width, min(last*width, r.weights.Cols))
}

func (r *rounded) rowsOf(worker, row, end int) quadRows {
	if r.input.parts == 0 {
		return r.roundRows(worker, r.scratch.Of(worker), row, end)
	}
	rows := r.input.quadRows
	rows.count = end - row
	if r.taps == 1 {
		rows.quads = rows.quads[row*rows.stride:]
		return rows
	}
	rows.starts = r.locate(worker, row, end)
	rows.segments = r.windows.Segments
	if r.shares.tile.OnAMX {
		length, _ := leftLayout(r.weights.method, r.taps, r.weights.Rows)
		return rows.gathered(r.scratch.Of(worker), length)
	}
	return rows
}
