package gemm

import (
	"context"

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

// Typed returns the kernel of a MatMul in any type but float32. Integers of under
// four bytes, and booleans, are summed as int32.
func Typed(n *graph.Node, _ *backend.Setup) *backend.Kernel {
	op, dtype := n.Op.(ops.MatMul), n.Out[0].DType
	newRunner := func() backend.Runner {
		switch {
		case dtype == tensor.Float64:
			return &typedProduct[float64]{op: op}
		case simd.Size(dtype) == 8:
			return &typedProduct[int64]{op: op}
		}
		return &typedProduct[int32]{op: op}
	}
	return &backend.Kernel{Name: work.KernelName(dtype.String() + " gemm"), New: newRunner}
}

// A block of B has these rows and bytes, so that it stays in the second-level cache,
// and a tile's rows of A in the first.
const typedDepth, typedBlockBytes = 256, 256 << 10

type typedProduct[T float64 | int32 | int64] struct {
	op ops.MatMul
	ops.Products
	aBatch, bBatch     []int // strides
	transposed         bool
	tileRows, tileCols int
	// A unit of work is some rows and a block of columns of one matrix.
	blockCols, colParts, rowParts int
	units, parts                  int

	context         context.Context //nolint:containedctx // for one run
	a, b, c         []T
	packed, partial work.PerWorker[T]
}

func (r *typedProduct[T]) Bind(c *ops.Call) {
	r.Products = r.op.Products(c)
	r.aBatch, _ = block.MatrixStrides(c.In[0], len(r.Batch))
	r.bBatch, _ = block.MatrixStrides(c.In[1], len(r.Batch))
	r.transposed = r.op.TransposeB || r.N == 1
	if graph.Size(r.BatchB) == 1 {
		r.M *= graph.Size(r.Batch)
		r.Batch = nil
	}
	dtype := tensor.DTypeOf[T]()
	r.tileRows, r.tileCols = simd.TypedTile(dtype)
	widest := typedBlockBytes / simd.Size(dtype) / min(max(r.K, 1), r.depth())
	r.blockCols = generic.RoundUp(work.Evenly(r.N, widest), r.tileCols)
	r.colParts = generic.CeilDiv(r.N, r.blockCols)

	blocks := graph.Size(r.Batch) * r.colParts
	wanted := work.Split(c.Workspace, blocks*r.M, max(r.K, 1)*min(r.N, r.blockCols), work.MinProducts)
	r.rowParts = min(generic.CeilDiv(min(wanted, c.Team.Size()), blocks), generic.CeilDiv(r.M, r.tileRows))
	r.units = blocks * r.rowParts
	r.parts = min(r.units, wanted)
}

// direct reports whether B is used where it is: for few rows, packing it would cost as much as the product.
func (r *typedProduct[T]) direct() bool { return !r.transposed && r.M <= r.tileRows }

// depth is how many rows of B go at a time. Where they are not packed, each is a stream to prefetch.
func (r *typedProduct[T]) depth() int { return generic.Pick(r.direct(), 8, typedDepth) }

func (r *typedProduct[T]) Run(c *ops.Call) {
	y := c.Out[0]
	if r.K == 0 {
		clear(y.Bytes)
		return
	}
	r.context = c.Context
	r.a, r.b, r.c = r.widened(c, c.In[0]), r.widened(c, c.In[1]), memory.Cast[T](y.Bytes)
	isNarrow := simd.Size(y.DType) < 4
	if isNarrow {
		r.c = ops.Scratch[T](c.Workspace, y.Size())
	}
	r.packed = work.NewPerWorker[T](c.Workspace, min(r.K, r.depth())*r.blockCols)
	r.partial = work.NewPerWorker[T](c.Workspace, r.tileRows*r.tileCols)
	c.Team.For(r.parts, r)
	if isNarrow {
		block.Cast(y.Bytes, y.DType, memory.Cast[byte](r.c), tensor.Int32, y.Size())
	}
}

func (r *typedProduct[T]) widened(c *ops.Call, x *graph.Array) []T {
	if simd.Size(x.DType) >= 4 {
		return memory.Cast[T](x.Bytes)
	}
	wide := ops.Scratch[T](c.Workspace, x.Size())
	block.Cast(memory.Cast[byte](wide), tensor.Int32, x.Bytes, x.DType, x.Size())
	return wide
}

func (r *typedProduct[T]) Do(worker, part int) {
	for unit, last := parallel.Share(r.units, r.parts, part); unit < last; unit++ {
		matrix := unit / (r.rowParts * r.colParts)
		row, end := parallel.Share(r.M, r.rowParts, unit/r.colParts%r.rowParts)
		col := unit % r.colParts * r.blockCols
		rows, cols := end-row, min(r.blockCols, r.N-col)
		a := r.a[block.BatchOffset(matrix, r.Batch, r.aBatch)+row*r.K:]
		b := r.b[block.BatchOffset(matrix, r.Batch, r.bBatch)+col*generic.Pick(r.transposed, r.K, 1):]
		c := r.c[(matrix*r.M+row)*r.N+col:]
		switch {
		case r.N == 1:
			r.dots(c, b, a, rows)
		case r.transposed && r.M == 1:
			r.dots(c, a, b, cols)
		default:
			r.multiply(worker, c, a, b, rows, cols)
		}
	}
}

// dots multiplies some rows of a matrix by a vector.
func (r *typedProduct[T]) dots(y, vector, matrix []T, rows int) {
	for row, step := 0, max(work.BlockFloats/r.K, 4); row < rows; row += step {
		k := simd.TypedDots{
			Type: tensor.DTypeOf[T](), N: min(step, rows-row), K: r.K, BStride: r.K,
			A: memory.Cast[byte](vector), B: memory.Cast[byte](matrix[row*r.K:]), C: memory.Cast[byte](y[row:]),
		}
		k.Run()
	}
}

func (r *typedProduct[T]) multiply(worker int, c, a, b []T, rows, cols int) {
	packed := r.packed.Of(worker)
	// The columns from this one on are packed. A ragged panel always is.
	firstPacked := generic.Pick(r.direct(), cols/r.tileCols*r.tileCols, 0)
	k := simd.TypedGemm{Type: tensor.DTypeOf[T](), AStride: r.K, CStride: r.N}
	for step := 0; step < r.K; step += r.depth() {
		graph.Check(r.context.Err())
		k.K, k.Accumulate = min(r.depth(), r.K-step), step > 0
		rowsOfB := b[step*generic.Pick(r.transposed, 1, r.N):]
		r.pack(packed, rowsOfB, k.K, firstPacked, cols)
		for row := 0; row < rows; row += r.tileRows {
			k.M, k.A = min(r.tileRows, rows-row), memory.Cast[byte](a[row*r.K+step:])
			for col := 0; col < cols; col += r.tileCols {
				if col < firstPacked {
					k.B, k.BStride = memory.Cast[byte](rowsOfB[col:]), r.N
				} else {
					k.B, k.BStride = memory.Cast[byte](packed[col*k.K:]), r.tileCols
				}
				k.C = memory.Cast[byte](c[row*r.N+col:])
				if width := cols - col; width < r.tileCols {
					r.runRagged(k, r.partial.Of(worker), width)
				} else {
					k.Run()
				}
			}
		}
	}
}

// runRagged computes a whole tile elsewhere, for the columns that C has of it.
func (r *typedProduct[T]) runRagged(k simd.TypedGemm, tile []T, width int) {
	c := memory.Cast[T](k.C)
	clear(tile[:k.M*r.tileCols])
	for row := range k.M {
		copy(tile[row*r.tileCols:], c[row*r.N:][:width])
	}
	k.C, k.CStride = memory.Cast[byte](tile), r.tileCols
	k.Run()
	for row := range k.M {
		copy(c[row*r.N:][:width], tile[row*r.tileCols:])
	}
}

// pack lays some columns of B out in panels, each of a tile's width.
func (r *typedProduct[T]) pack(packed, b []T, depth, first, end int) {
	for col := first; col < end; col += r.tileCols {
		panel, width := packed[col*depth:][:depth*r.tileCols], min(r.tileCols, end-col)
		if width < r.tileCols {
			clear(panel)
		}
		if !r.transposed {
			perElement := len(memory.Cast[float32](panel[:1]))
			block.Copy(memory.Cast[float32](panel), r.tileCols*perElement,
				memory.Cast[float32](b[col:]), r.N*perElement, depth, width*perElement)
			continue
		}
		for i := range width {
			for step, x := range b[(col+i)*r.K:][:depth] {
				panel[step*r.tileCols+i] = x
			}
		}
	}
}
