package gemm

import (
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/block"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// halfKernel multiplies floats by weights that stay in 16 bits. Its results are those of float32 weights.
func halfKernel(held tensor.DType) Kernel {
	takes := func(p ops.EncodedProduct, dims []int) bool {
		return isLinear(p, dims) && p.Weights.DType == held && (p.FewRows || graph.Size(dims) >= minNarrowWeights)
	}
	newKernel := func(op ops.Fused, p ops.EncodedProduct, w *graph.Value, s *backend.Setup) *backend.Kernel {
		weights := packHalves(s, p, w)
		return &backend.Kernel{
			Name:   work.KernelName(held.String() + " gemm"),
			Reads:  FusedReads(op, ops.Pitched, ops.Packed),
			Writes: ops.Pitched,
			New:    func() backend.Runner { return &halfWeights{op: op, weights: weights, dtype: held} },
		}
	}
	columns := func(p ops.EncodedProduct, w *graph.Value, s *backend.Setup) ColumnReader {
		return packHalves(s, p, w).readColumn
	}
	arithmetic := ops.Arithmetic{Input: tensor.Float32, Weights: held, Sums: tensor.Float32}
	return Kernel{Arithmetic: arithmetic, Takes: takes, New: newKernel, Columns: columns}
}

// halfForm tells apart the ways in which one constant may be packed.
type halfForm struct{ outputAxis int }

func packHalves(s *backend.Setup, p ops.EncodedProduct, w *graph.Value) Matrix {
	axis, width := ops.OutputAxis(p.Core), FloatTile.Columns
	return backend.Pack(s, w, halfForm{axis}, func() Matrix {
		f := filterShapeOf(p.Core, ops.MustBeKnown(w.Type))
		m := Matrix{
			Data: memory.Cast[float32](s.Allocate(2 * PackedSize(f.channels, f.outputs))),
			Rows: f.channels, Cols: f.outputs,
			RowStride: width / 2, PanelStride: f.channels * width / 2,
			Halves: generic.Pick(w.DType == tensor.Float16, simd.F16Halves, simd.BF16Halves),
		}
		clear(m.Data[f.outputs/width*m.PanelStride:])
		bands, buffers := w.Constant.Bands(s.Budget), make([][]byte, s.Workers())
		rows := w.Dims[0].Int()
		s.InParallel(generic.CeilDiv(rows, graph.BandRows), func(worker, band int) {
			first := band * graph.BandRows
			src := memory.Cast[uint16](bands(&buffers[worker], first, min(graph.BandRows, rows-first)))
			if axis == 0 {
				m.putColumns(first, src)
			} else {
				m.putRows(first, src)
			}
		})
		return m
	})
}

// putColumns copies some of a matrix of halves, from one on.
func (m Matrix) putColumns(first int, src []uint16) {
	width := FloatTile.Columns
	for col := first; len(src) > 0; col, src = col+1, src[m.Rows:] {
		dst := memory.Cast[uint16](m.from(0, col))[col%width:]
		for row, half := range src[:m.Rows] {
			dst[row*width] = half
		}
	}
}

func (m Matrix) putRows(first int, src []uint16) {
	for row := first; len(src) > 0; row, src = row+1, src[m.Cols:] {
		for col := 0; col < m.Cols; col += FloatTile.Columns {
			copy(memory.Cast[uint16](m.from(row, col)), src[col:min(col+FloatTile.Columns, m.Cols)])
		}
	}
}

// halfWeights has a few rows take the weights as they are. For more, each worker widens some panels at a time.
type halfWeights struct {
	op      ops.Fused
	weights Matrix
	dtype   tensor.DType

	m, parts, colsAtOnce int
	whole                Product
	buffers              work.PerWorker[float32]
}

// maxUnwidenedRows are the most for which it costs less to widen in registers, again for each tile.
const maxUnwidenedRows = 48

func (r *halfWeights) panels() int { return generic.CeilDiv(r.weights.Cols, FloatTile.Columns) }

func (r *halfWeights) Bind(c *ops.Call) {
	r.m = c.Out[0].Size() / r.weights.Cols
	r.parts = work.Split(c.Workspace, r.panels(), r.weights.Rows*FloatTile.Columns*r.m, work.MinProducts/2)
	r.colsAtOnce = min(widenedPanels(r.m, r.weights.Rows), r.panels()) * FloatTile.Columns
}

func (r *halfWeights) Run(c *ops.Call) {
	r.whole = Of(r.op, c)
	r.whole.B = r.weights
	if r.m > maxUnwidenedRows {
		r.buffers = work.NewPerWorker[float32](c.Workspace, r.colsAtOnce*r.weights.Rows)
	}
	c.Team.For(r.parts, r)
}

func (r *halfWeights) Do(worker, part int) {
	first, end := parallel.Share(r.panels(), r.parts, part)
	first, end = first*FloatTile.Columns, min(end*FloatTile.Columns, r.weights.Cols)
	if r.m <= maxUnwidenedRows {
		p := r.whole
		p.Run(r.m, first, end)
		return
	}
	for col := first; col < end; col += r.colsAtOnce {
		p := r.whole
		p.C, p.Epilogue = p.C[col:], p.Epilogue.At(0, col)
		p.B = Packed(r.buffers.Of(worker), r.weights.Rows, min(r.colsAtOnce, end-col))
		k := simd.Widen{Conversion: simd.Conversion{
			Format: block.Formats[r.dtype], Rows: 1, Cols: len(p.B.Data),
			Floats: p.B.Data, Codes: memory.Cast[byte](r.weights.from(0, col)),
		}}
		k.Run()
		p.RunAll(r.m)
	}
}
