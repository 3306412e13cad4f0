package gemm

import (
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/block"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/base/quant"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// quantizedKernel multiplies bytes by weights in GGUF's blocks. It also puts in such blocks the 4-bit
// weights of other formats, and a decoder's floats, since reading those is a decoder's whole cost.
var quantizedKernel = Kernel{
	Arithmetic: blockArithmetic,
	Takes: func(p ops.EncodedProduct, dims []int) bool {
		switch e := p.Weights; {
		case !isLinear(p, dims) || p.Input != nil:
			return false
		case e.Format != 0:
			return ops.OutputAxis(p.Core) == 0 // blocks must lie along the sums
		case e.IsPlain():
			isWholeRuns := filterShapeOf(p.Core, dims).channels%quant.Run == 0
			return p.FewRows && isWholeRuns && graph.Size(dims) >= minNarrowWeights
		default:
			return e.DType.Bits() <= 4 && e.Block%quant.Run == 0
		}
	},
	New: func(op ops.Fused, p ops.EncodedProduct, w *graph.Value, s *backend.Setup) *backend.Kernel {
		weights := packQuantized(s, p, w)
		return &backend.Kernel{
			Name:   work.KernelName(weights.Name + " gemm"),
			Reads:  FusedReads(op, ops.Pitched, ops.Packed),
			Writes: ops.Pitched,
			New:    func() backend.Runner { return &quantized{op: op, weights: weights} },
		}
	},
	Columns: func(p ops.EncodedProduct, w *graph.Value, s *backend.Setup) ColumnReader {
		return packQuantized(s, p, w).readColumn
	},
}

const (
	// From minWidenedRows on, it pays to widen a panel's codes once for them all.
	minWidenedRows = 12
	// chunkBytes of a panel stay in the first-level cache while the rows go by.
	chunkBytes = 16 << 10
	// blockQuads of rounded rows stay in the second-level cache, but a block has at least minBlockRows.
	blockQuads, minBlockRows = 64 << 10, 64
	// Up to maxStreamedRows go straight through the weights, which are fetched streamAhead bytes early.
	maxStreamedRows, streamAhead = 4, 2048
)

// quantized is the product. A few rows are rounded by each worker for itself, which spares waiting for the team.
type quantized struct {
	op      ops.Fused
	weights *quantizedWeights

	m, inputStride     int
	rowParts, colParts int
	roundingParts      int // 0 if each worker rounds all the rows
	chunkRuns          int

	whole   Product
	shared  []simd.Quad
	own     work.PerWorker[simd.Quad]
	rounded work.PerWorker[bool]
	widened work.PerWorker[byte]
	ragged  work.PerWorker[float32] // the results of a last panel that is not whole
}

func (r *quantized) Bind(c *ops.Call) {
	w := r.weights
	r.m = c.Out[0].Size() / w.outputs
	r.inputStride = w.runs * simd.RunQuads(w.Group)
	r.rowParts = generic.CeilDiv(r.m, max(blockQuads/r.inputStride, minBlockRows))
	r.colParts = work.Split(c.Workspace, w.panels(), w.runs*quant.Run*w.Columns*r.m, work.MinProducts/2)
	r.roundingParts = 0
	if r.m > maxStreamedRows {
		r.roundingParts = work.Split(c.Workspace, r.m, w.runs*quant.Run, work.MinElements/2)
	}
	blockRuns := w.Weights / quant.Run
	r.chunkRuns = max(chunkBytes/w.WidenedBytes(blockRuns), 1) * blockRuns
	r.chunkRuns = generic.RoundUp(work.Evenly(w.runs, r.chunkRuns), blockRuns)
}

func (r *quantized) Run(c *ops.Call) {
	w := r.weights
	r.whole = Of(r.op, c)
	if w.outputs%w.Columns != 0 {
		r.ragged = work.NewPerWorker[float32](c.Workspace, (generic.CeilDiv(r.m, r.rowParts)+maxStreamedRows)*w.Columns)
	}
	if r.roundingParts == 0 {
		r.own = work.NewPerWorker[simd.Quad](c.Workspace, r.m*r.inputStride)
		r.rounded = work.NewPerWorker[bool](c.Workspace, 1)
		for worker := range c.Team.Size() {
			r.rounded.Of(worker)[0] = false
		}
	} else {
		r.shared = ops.Scratch[simd.Quad](c.Workspace, r.m*r.inputStride)
		r.widened = work.NewPerWorker[byte](c.Workspace, w.WidenedBytes(r.chunkRuns))
		c.Team.For(r.roundingParts, (*quantizedInput)(r))
	}
	c.Team.For(r.rowParts*r.colParts, r)
}

// quantizedInput is the task of rounding the rows together.
type quantizedInput quantized

func (in *quantizedInput) Do(_, part int) {
	first, end := parallel.Share(in.m, in.roundingParts, part)
	(*quantized)(in).round(in.shared, first, end)
}

func (r *quantized) round(dst []simd.Quad, first, end int) {
	w := r.weights
	k := simd.RoundRuns{
		Rows: 1, Runs: w.runs, Group: w.Group, Zero: float32(simd.QuantZero(w.format)), Factor: w.factor,
	}
	for row := first; row < end; row++ {
		k.X, k.Y = r.whole.A[row*r.whole.AStride:], dst[row*r.inputStride:]
		k.Run()
	}
}

// input returns all the rows, rounded.
func (r *quantized) input(worker int) []simd.Quad {
	if r.roundingParts > 0 {
		return r.shared
	}
	if done := &r.rounded.Of(worker)[0]; !*done {
		r.round(r.own.Of(worker), 0, r.m)
		*done = true
	}
	return r.own.Of(worker)
}

func (r *quantized) Do(worker, part int) {
	w, height := r.weights, simd.QuantTile().Rows
	row, end := parallel.Share(generic.CeilDiv(r.m, height), r.rowParts, part/r.colParts)
	row, end = row*height, min(end*height, r.m)
	first, last := parallel.Share(w.panels(), r.colParts, part%r.colParts)

	k := simd.QuantGemm{A: r.input(worker)[row*r.inputStride:], AStride: r.inputStride}
	k.Format, k.PanelStride = w.format, w.panelBytes()
	// One tile takes many panels in a call. More tiles come back to a panel, so they take one at a time.
	step := 1
	if rows := end - row; rows <= maxStreamedRows && rows&(rows-1) == 0 {
		step = max(4*work.BlockFloats/w.panelBytes(), 1)
	}
	for panel := first; panel < last; panel += k.Panels {
		col := panel * w.Columns
		y, pitch := r.whole.C[row*r.whole.CStride+col:], r.whole.CStride
		k.Panels = min(step, last-panel, (w.outputs-col)/w.Columns)
		k.Data, k.C, k.CStride = w.data[panel*k.PanelStride:], y, pitch
		isRagged := k.Panels == 0
		if isRagged {
			k.Panels, k.C, k.CStride = 1, r.ragged.Of(worker), w.Columns
		}
		r.multiply(k, worker, end-row)
		cols := min(k.Panels*w.Columns, w.outputs-col)
		if isRagged {
			block.Copy(y, pitch, k.C, k.CStride, end-row, cols)
		}
		epilogue := r.whole.Epilogue.At(row, col)
		epilogue.Apply(y, pitch, end-row, cols)
	}
}

// multiply takes some rows through the panels of k, a chunk at a time if there are several tiles.
func (r *quantized) multiply(k simd.QuantGemm, worker, rows int) {
	w := r.weights
	step := generic.Pick(k.Panels > 1 || rows <= 2, w.runs, r.chunkRuns)
	for run := 0; run < w.runs; run += step {
		chunk := k
		chunk.Runs, chunk.Accumulate = min(step, w.runs-run), run > 0
		chunk.Data = k.Data[w.StoredBytes(run):]
		chunk.A = k.A[run*simd.RunQuads(w.Group):]
		r.multiplyChunk(&chunk, worker, rows)
	}
}

// multiplyChunk goes from the tallest tiles to the shortest. The first also fetch what comes next.
func (r *quantized) multiplyChunk(k *simd.QuantGemm, worker, rows int) {
	w, stored := r.weights, k.Data
	blockRuns := w.Weights / quant.Run
	runBytes := generic.CeilDiv(w.BlockBytes, blockRuns)
	isFirst := true
	for k.TileRows = simd.QuantTile().Rows; rows > 0; k.TileRows /= 2 {
		k.Tiles = rows / k.TileRows
		if k.Tiles == 0 {
			continue
		}
		k.Data, k.Prefetch, k.PrefetchStep = stored, stored, 0
		if isFirst {
			ahead := generic.Pick(rows == k.TileRows, streamAhead, k.Runs*runBytes)
			k.Prefetch, k.PrefetchStep = stored[min(ahead, len(stored)-1):], runBytes/k.Tiles
		}
		k.Widened = rows >= minWidenedRows && w.Bits < 8
		if k.Widened {
			k.Data = r.widen(k.Quantized, worker)
		}
		k.Run()
		done := k.Tiles * k.TileRows
		rows, isFirst = rows-done, false
		if rows > 0 {
			k.A, k.C = k.A[done*k.AStride:], k.C[done*k.CStride:]
		}
	}
}

func (r *quantized) widen(chunk simd.Quantized, worker int) []byte {
	k := simd.Widening{Quantized: chunk, Y: r.widened.Of(worker)}
	k.Run()
	return k.Y
}
