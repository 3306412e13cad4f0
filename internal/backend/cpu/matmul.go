package cpu

import (
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

func matMulKernel(op ops.Fused, core ops.MatMul, n *graph.Node, s *ops.Setup) *ops.Kernel {
	if b := n.In[1]; b.Constant != nil && b.Rank() == 2 {
		w := newWeights(s, b, panels{core.TransposeB})
		return &ops.Kernel{
			Name: kernelName("packed gemm"), Reads: fusedReads(op, ops.Pitched, w.access()), Writes: ops.Pitched,
			New: func() ops.Runner { return &linear{op: op, weights: w} },
		}
	}
	return &ops.Kernel{
		Name: kernelName("gemm"), Reads: fusedReads(op, ops.Strided, ops.Strided),
		New: func() ops.Runner { return &matMul{op: op, core: core} },
	}
}

// panels is the form of a matrix.
type panels struct{ transposed bool }

func (p panels) shape(dims []int) (rows, cols int) {
	if p.transposed {
		return dims[1], dims[0]
	}
	return dims[0], dims[1]
}

func (p panels) size(dims []int) int { return packedSize(p.shape(dims)) }

func (p panels) pack(dst []float32, w *graph.Array) { p.packRows(dst, w.Dims, 0, w) }

func (p panels) packRows(dst []float32, dims []int, first int, band *graph.Array) {
	if p.transposed {
		pack(dst[first*dims[1]:], band.Floats(), dims[1], band.Dims[0], dims[1], true)
	} else {
		packed(dst, dims[0], dims[1]).fill(first, band.Dims[0], band.Floats(), dims[1])
	}
}

// linear multiplies by constant weights.
type linear struct {
	op      ops.Fused
	weights weights
	tiling
}

func (l *linear) Bind(c *ops.Call) {
	width := lastDim(c.Out[0])
	l.bind(c.Workspace, c.Out[0].Size()/width, lastDim(c.In[0]), width, 1)
}

func (l *linear) Run(c *ops.Call) {
	x, y := c.In[0], c.Out[0]
	l.whole = product{a: x.Floats(), aStride: ops.Pitch(x), c: y.Floats(), cStride: ops.Pitch(y), tail: newTail(l.op, c)}
	l.tiling.weights = l.weights.get(c)
	l.run(c.Workspace)
}

// matMul multiplies batches of matrices that change from run to run. Each part
// packs the columns that it needs.
type matMul struct {
	op   ops.Fused
	core ops.MatMul
	ops.Products
	aBatch, bBatch     []int // strides
	aStride, bStride   int
	transposed         bool
	rowParts, colParts int
	units, parts       int

	a, b, c []float32
	tail    tail
	panels  perWorker[float32]
}

// maxPackedFloats bounds the columns that one part packs, unless they are few.
const maxPackedFloats = 512 << 10

// matrixStrides returns the strides of an operand's batch axes and of its rows.
func matrixStrides(a *graph.Array, batchRank int) (batch []int, row int) {
	v := ops.ViewOf(a)
	if len(v.Dims) < 2 {
		return make([]int, batchRank), 0
	}
	strides := v.BroadcastStrides(batchRank + 2)
	return strides[:batchRank], strides[batchRank]
}

func (r *matMul) Bind(c *ops.Call) {
	r.Products = r.core.Products(c)
	r.aBatch, r.aStride = matrixStrides(c.In[0], len(r.Batch))
	r.bBatch, r.bStride = matrixStrides(c.In[1], len(r.Batch))
	r.transposed = r.core.TransposeB || len(c.In[1].Dims) == 1
	if access, _ := ops.ViewOf(c.In[0]).Access(); graph.Size(r.BatchB) == 1 && access <= ops.Pitched {
		r.M, r.Batch, r.aStride = r.M*graph.Size(r.Batch), nil, ops.Pitch(c.In[0])
	}
	batches, columns := graph.Size(r.Batch), generic.CeilDiv(r.N, simd.PanelWidth())
	tiles := generic.CeilDiv(r.M, simd.TileRows())
	want := split(c.Workspace, batches*tiles*columns, max(r.K, 1)*simd.PanelWidth()*simd.TileRows(), minPartProducts)
	each := generic.CeilDiv(min(want, c.Team.Size()), batches)
	r.rowParts, r.colParts = 1, min(generic.CeilDiv(packedSize(max(r.K, 1), r.N), maxPackedFloats), generic.CeilDiv(columns, 4))
	if r.M > 4*r.N || columns < each {
		r.rowParts = min(each, tiles)
	} else {
		r.colParts = min(generic.RoundUp(r.colParts, each), columns)
	}
	r.units = batches * r.rowParts * r.colParts
	r.parts = min(r.units, want)
}

// direct reports whether b is used where it is: for few rows, packing it would
// cost as much as the product.
func (r *matMul) direct() bool {
	return r.M < 3 && r.transposed || r.M <= simd.TileRows() && !r.transposed && r.N%simd.Lanes() == 0
}

func (r *matMul) Run(c *ops.Call) {
	r.a, r.b, r.c, r.tail = c.In[0].Floats(), c.In[1].Floats(), c.Out[0].Floats(), newTail(r.op, c)
	if !r.direct() {
		r.panels = newPerWorker[float32](c.Workspace, r.K*generic.CeilDiv(generic.CeilDiv(r.N, simd.PanelWidth()), r.colParts)*simd.PanelWidth())
	}
	c.Team.For(r.parts, r)
}

func (r *matMul) Do(worker, part int) {
	width := simd.PanelWidth()
	for unit, last := parallel.Share(r.units, r.parts, part); unit < last; unit++ {
		batch := unit / (r.rowParts * r.colParts)
		row, rowEnd := parallel.Share(r.M, r.rowParts, unit/r.colParts%r.rowParts)
		col, colEnd := parallel.Share(generic.CeilDiv(r.N, width), r.colParts, unit%r.colParts)
		col, colEnd = col*width, min(colEnd*width, r.N)
		p := product{aStride: r.aStride, c: r.c[(batch*r.M+row)*r.N+col:], cStride: r.N, tail: r.tail.at(batch*r.M+row, col)}
		var b []float32
		if r.K > 0 {
			p.a, b = r.a[batchOffset(batch, r.Batch, r.aBatch)+row*r.aStride:], r.b[batchOffset(batch, r.Batch, r.bBatch):]
			if r.transposed {
				b = b[col*r.bStride:]
			} else {
				b = b[col:]
			}
		}
		switch {
		case r.K == 0:
			p.b = packed(nil, 0, colEnd-col)
		case !r.direct():
			p.b = pack(r.panels.of(worker), b, r.K, colEnd-col, r.bStride, r.transposed)
		case !r.transposed:
			p.b = unpacked(b, r.K, colEnd-col, r.bStride)
		default:
			r.dots(&p, b, rowEnd-row, colEnd-col)
			continue
		}
		p.runAll(rowEnd - row)
	}
}

func (r *matMul) dots(p *product, b []float32, rows, cols int) {
	step := max(blockFloats/r.K, 4)
	for col := 0; col < cols; col += step {
		for row := range rows {
			k := simd.Dots{N: min(step, cols-col), K: r.K, A: p.a[row*p.aStride:], B: b[col*r.bStride:], BStride: r.bStride, C: p.c[row*r.N+col:]}
			k.Run()
		}
	}
	p.tail.apply(p.c, r.N, rows, cols)
}
