package gpu

import (
	"slices"

	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

func newMatMul(op ops.MatMul, w weights, s *backend.Setup) (string, ops.Access, core) {
	switch {
	case w.encoding.Format != 0 && !op.TransposeB:
		return "gemm", ops.Packed, newTransposedBlocks(packMatrix(w, 0, s))
	case isMatrix(w.Value):
		return "gemm", ops.Packed, newLinear(packMatrix(w, ops.OutputAxis(op), s))
	}
	return "gemm", ops.Dense, func(q *queue, c *ops.Call, p product) {
		sizes := op.Products(c)
		p.m = sizes.M
		p.n = sizes.N
		p.k = sizes.K
		p.xPitch = p.k
		p.wPitch = p.n
		p.yPitch = p.n
		p.wTransposed = op.TransposeB
		if op.TransposeB {
			p.wPitch = p.k
		}
		if graph.Size(sizes.BatchB) == 1 {
			p.m = p.m * graph.Size(sizes.Batch)
			sizes = ops.Products{}
		}
		strides := func(batch []int, matrix int) []int {
			dense := ops.DenseStrides(append(slices.Clip(batch), matrix))
			return ops.View{Dims: batch, Strides: dense}.BroadcastStrides(len(sizes.Batch))
		}
		xNext, wNext := strides(sizes.BatchA, p.m*p.k), strides(sizes.BatchB, p.k*p.n)
		p.batch = newNest(sizes.Batch, xNext, wNext, strides(sizes.Batch, p.m*p.n))
		p.run(q)
	}
}
