package gemm

import (
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/block"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// weightOnlyKernel multiplies floats by codes of 4 or 8 bits, whose scales are apart from them.
func weightOnlyKernel(held tensor.DType, format simd.Format) Kernel {
	takes := func(p ops.EncodedProduct, dims []int) bool {
		e := p.Weights
		return isLinear(p, dims) && e.Block > 0 &&
			max(e.DType.Bits(), 4) == format.Bits() && e.Block%format.RowsPerLine() == 0
	}
	newKernel := func(op ops.Fused, p ops.EncodedProduct, w *graph.Value, s *backend.Setup) *backend.Kernel {
		packer := encodedPacker{Setup: s, core: p.Core.(ops.MatMul), format: format}
		matrix := packer.pack(w, p.Weights)
		name := w.DType.String() + " gemm"
		return &backend.Kernel{
			Name:   work.KernelName(name),
			Reads:  FusedReads(op, ops.Pitched, ops.Packed),
			Writes: ops.Pitched,
			New:    func() backend.Runner { return &weightOnly{op: op, matrix: matrix} },
		}
	}
	arithmetic := ops.Arithmetic{Input: tensor.Float32, Weights: held, Sums: tensor.Float32}
	return Kernel{Arithmetic: arithmetic, Takes: takes, New: newKernel}
}

// weightOnly has a few rows take the weights as they are, at the speed of memory.
// For more, each worker widens some panels at a time.
type weightOnly struct {
	op     ops.Fused
	matrix simd.Encoded

	m, n, parts  int
	panelsAtOnce int
	whole        Product
	blockSums    []float32 // of each row of the input, over each block
	buffers      work.PerWorker[float32]
}

const (
	maxDecodingRows = 2
	// widenedFloats of weights share the second-level cache with a block of rows.
	widenedFloats = 48 << 10
)

func (r *weightOnly) Bind(c *ops.Call) {
	r.n = block.Width(c.Out[0])
	r.m = c.Out[0].Size() / r.n
	panelSize := r.matrix.K * FloatTile.Columns
	r.parts = work.Split(c.Workspace, r.matrix.Panels, panelSize*r.m, work.MinProducts/2)
	r.panelsAtOnce = widenedPanels(r.m, r.matrix.K)
}

// widenedPanels returns how many of some depth to widen at a time, for m rows.
func widenedPanels(m, depth int) int {
	panels := max(widenedFloats/(depth*FloatTile.Columns), 1)
	if m > blockRows(m, depth, FloatTile) {
		return 4 * panels // which spares reading the rows so often
	}
	return panels
}

func (r *weightOnly) Run(c *ops.Call) {
	r.whole = Of(r.op, c)
	size := min(r.panelsAtOnce, r.matrix.Panels) * FloatTile.Columns
	if r.m > maxDecodingRows {
		size *= r.matrix.K
	} else {
		r.sumBlocks(c.Workspace)
	}
	r.buffers = work.NewPerWorker[float32](c.Workspace, size)
	c.Team.For(r.parts, r)
}

func (r *weightOnly) blocks() int { return r.matrix.K / r.matrix.Block }

func (r *weightOnly) sumBlocks(w *ops.Workspace) {
	r.blockSums = ops.Scratch[float32](w, r.m*r.blocks())
	for row := range r.m {
		k := simd.Reduce{
			Fold: simd.FoldSum, Scale: 1, Rows: r.blocks(), Cols: r.matrix.Block,
			X: r.whole.A[row*r.whole.AStride:], XStride: r.matrix.Block, Y: r.blockSums[row*r.blocks():],
		}
		k.Run()
	}
}

func (r *weightOnly) Do(worker, part int) {
	buffer := r.buffers.Of(worker)
	for first, end := parallel.Share(r.matrix.Panels, r.parts, part); first < end; first += r.panelsAtOnce {
		weights := r.panels(first, min(r.panelsAtOnce, end-first))
		col := first * FloatTile.Columns
		cols := min(weights.Panels*FloatTile.Columns, r.n-col)
		p := r.whole
		p.C = p.C[col:]
		p.Epilogue = p.Epilogue.At(0, col)
		if r.m > maxDecodingRows {
			k := simd.Unpack{Encoded: weights, Y: buffer}
			k.Run()
			p.B = Packed(buffer, k.K, cols)
			p.RunAll(r.m)
			continue
		}
		for row := range r.m {
			sums := r.blockSums[row*r.blocks():]
			k := simd.EncodedGemv{Encoded: weights, A: p.A[row*p.AStride:], Sums: sums, C: buffer}
			k.Run()
			copy(p.C[row*p.CStride:], buffer[:cols])
		}
		p.Epilogue.Apply(p.C, p.CStride, r.m, cols)
	}
}

func (r *weightOnly) panels(first, count int) simd.Encoded {
	m, skipped := r.matrix, first*r.blocks()
	m.Panels = count
	m.Lines = m.Lines[first*m.PanelBytes():]
	m.Scales = m.Scales[skipped*FloatTile.Columns:]
	m.Zeros = m.Zeros[skipped*m.ZeroStride:]
	return m
}
