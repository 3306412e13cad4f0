package gemm

import (
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/block"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

func batchedKernel(op ops.Fused, core ops.MatMul, shortcuts backend.Shortcuts) *backend.Kernel {
	return &backend.Kernel{
		Name:  work.KernelName("gemm"),
		Reads: FusedReads(op, ops.Strided, ops.Strided),
		New:   func() backend.Runner { return &batched{op: op, core: core, shortcuts: shortcuts} },
	}
}

// batched multiplies batches of matrices that change from run to run. Each part
// packs the columns that it needs.
type batched struct {
	op        ops.Fused
	core      ops.MatMul
	shortcuts backend.Shortcuts
	ops.Products
	rounding           Rounding
	aBatch, bBatch     []int // strides
	aStride, bStride   int
	transposed         bool
	rowParts, colParts int
	units, parts       int

	a, b, c  []float32
	epilogue Epilogue
	packed   work.PerWorker[float32]
	scratch  work.PerWorker[simd.Quad]
}

// maxPackedFloats bounds the columns that one part packs, unless they are few.
const maxPackedFloats = 512 << 10

func (r *batched) Bind(c *ops.Call) {
	r.Products = r.core.Products(c)
	r.aBatch, r.aStride = block.MatrixStrides(c.In[0], len(r.Batch))
	r.bBatch, r.bStride = block.MatrixStrides(c.In[1], len(r.Batch))
	r.transposed = r.core.TransposeB || len(c.In[1].Dims) == 1
	if access, _ := ops.ViewOf(c.In[0]).Access(); graph.Size(r.BatchB) == 1 && access <= ops.Pitched {
		r.M *= graph.Size(r.Batch)
		r.Batch = nil
		r.aStride = ops.Pitch(c.In[0])
	}
	// Bfloat16 alone would not do, since this may be the scores of an attention that was not fused.
	r.rounding = RoundingFor(backend.Shortcuts{SplitFactors: r.shortcuts.SplitFactors}, r.M, r.K, r.N)
	r.share(c.Workspace)
}

func (r *batched) panels() int { return generic.CeilDiv(r.N, FloatTile.Columns) }

func (r *batched) share(w *ops.Workspace) {
	batches := graph.Size(r.Batch)
	panels := r.panels()
	depth := max(r.K, 1)
	tiles := generic.CeilDiv(r.M, FloatTile.Rows)
	wanted := work.Split(w, batches*tiles*panels, depth*FloatTile.Columns*FloatTile.Rows, work.MinProducts)
	perMatrix := generic.CeilDiv(min(wanted, w.Team.Size()), batches)
	r.rowParts = 1
	r.colParts = min(generic.CeilDiv(PackedSize(depth, r.N), maxPackedFloats), generic.CeilDiv(panels, 4))
	if r.M > 4*r.N || panels < perMatrix {
		r.rowParts = min(perMatrix, tiles)
	} else {
		r.colParts = min(generic.RoundUp(r.colParts, perMatrix), panels)
	}
	r.units = batches * r.rowParts * r.colParts
	r.parts = min(r.units, wanted)
}

// direct reports whether b is used where it is: for few rows, packing it would
// cost as much as the product.
func (r *batched) direct() bool {
	if r.transposed {
		return r.M < 3
	}
	return r.M <= FloatTile.Rows && r.N%FloatTile.Lanes == 0
}

func (r *batched) Run(c *ops.Call) {
	r.a = c.In[0].Floats()
	r.b = c.In[1].Floats()
	r.c = c.Out[0].Floats()
	r.epilogue = NewEpilogue(r.op, c)
	if !r.direct() {
		panelsPerPart := generic.CeilDiv(r.panels(), r.colParts)
		r.packed = work.NewPerWorker[float32](c.Workspace, r.rounding.PackedSize(r.K, panelsPerPart*FloatTile.Columns))
		r.scratch = work.NewPerWorker[simd.Quad](c.Workspace, r.rounding.ScratchSize(min(r.M, MaxBlockRows), r.K))
	}
	c.Team.For(r.parts, r)
}

func (r *batched) Do(worker, part int) {
	for unit, last := parallel.Share(r.units, r.parts, part); unit < last; unit++ {
		row, end := parallel.Share(r.M, r.rowParts, unit/r.colParts%r.rowParts)
		firstPanel, endPanel := parallel.Share(r.panels(), r.colParts, unit%r.colParts)
		col := firstPanel * FloatTile.Columns
		cols := min(endPanel*FloatTile.Columns, r.N) - col
		r.multiply(worker, unit/(r.rowParts*r.colParts), row, end-row, col, cols)
	}
}

// multiply computes a block of one matrix of the batch.
func (r *batched) multiply(worker, matrix, row, rows, col, cols int) {
	resultRow := matrix*r.M + row
	p := Product{AStride: r.aStride, C: r.c[resultRow*r.N+col:], CStride: r.N, Epilogue: r.epilogue.At(resultRow, col)}
	if r.K == 0 {
		p.B = Packed(nil, 0, cols)
		p.RunAll(rows)
		return
	}
	p.A = r.a[block.BatchOffset(matrix, r.Batch, r.aBatch)+row*r.aStride:]
	b := r.b[block.BatchOffset(matrix, r.Batch, r.bBatch):]
	b = b[col*generic.Pick(r.transposed, r.bStride, 1):]
	switch {
	case !r.direct():
		p.Scratch = r.scratch.Of(worker)
		p.B = r.rounding.Pack(r.packed.Of(worker), b, r.K, cols, r.bStride, r.transposed, p.Scratch)
		p.RunAll(rows)
	case r.transposed:
		r.dots(&p, b, rows, cols)
	default:
		p.B = Unpacked(b, r.K, cols, r.bStride)
		p.RunAll(rows)
	}
}

func (r *batched) dots(p *Product, b []float32, rows, cols int) {
	step := max(work.BlockFloats/r.K, 4)
	for col := 0; col < cols; col += step {
		for row := range rows {
			k := simd.Dots{
				N: min(step, cols-col), K: r.K,
				A: p.A[row*p.AStride:], B: b[col*r.bStride:], BStride: r.bStride, C: p.C[row*r.N+col:],
			}
			k.Run()
		}
	}
	p.Epilogue.Apply(p.C, r.N, rows, cols)
}
