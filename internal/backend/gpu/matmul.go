package gpu

import (
	"cmp"
	"slices"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() { register(tensor.Float32, newAttention) }

func newMatMul(op ops.MatMul, w *graph.Value, s *ops.Setup) (string, ops.Access, core) {
	var packed *graph.Array
	reads := ops.Dense
	if halves(w, s) {
		reads, packed = ops.Packed, ops.Pack(s, w, tensor.Float16, func() *graph.Array { return s.Upload(halved(s.Borrow(w), s.Budget)) })
	}
	return "gemm", reads, func(q *queue, c *ops.Call, p product) {
		sizes := op.Products(c)
		p.m, p.n, p.k, p.w = sizes.M, sizes.N, sizes.K, cmp.Or(packed, p.w)
		if p.xPitch, p.wPitch, p.yPitch, p.wTransposed = p.k, p.n, p.n, op.TransposeB; op.TransposeB {
			p.wPitch = p.k
		}
		if graph.Size(sizes.BatchB) == 1 {
			p.m, sizes = p.m*graph.Size(sizes.Batch), ops.Products{}
		}
		strides := func(batch []int, matrix int) []int {
			dense := ops.DenseStrides(append(slices.Clip(batch), matrix))
			return broadcastStrides(ops.View{Dims: batch, Strides: dense}, len(sizes.Batch))
		}
		p.batch = newNest(sizes.Batch, strides(sizes.BatchA, p.m*p.k), strides(sizes.BatchB, p.k*p.n), strides(sizes.Batch, p.m*p.n))
		p.run(q)
	}
}

// newAttention makes the scores whole, between two products that read the heads where they lie.
func newAttention(op ops.Attention, _ *graph.Node, s *ops.Setup) *ops.Kernel {
	low := s.Precision == device.Low
	k := kernel("attention", func(q *queue, c *ops.Call) {
		y, depth, keys := ops.ViewOf(c.Out[0]), c.In[0].Dims[len(c.In[0].Dims)-1], c.In[2].Dims[len(c.In[2].Dims)-2]
		rows := len(y.Dims) - 2
		if op.QueriesFirst {
			y.Dims = slices.Clone(y.Dims)
			y.Dims[rows-1], y.Dims[rows] = y.Dims[rows], y.Dims[rows-1]
			y.Strides[rows-1], y.Strides[rows] = y.Strides[rows], y.Strides[rows-1]
		}
		scores, release := q.scratch(tensor.Float32, append(slices.Clone(y.Dims[:rows+1]), keys)...)
		defer release()
		strides := func(a *graph.Array) []int { return broadcastStrides(ops.ViewOf(a), len(y.Dims)) }
		multiply := func(p product, yStrides []int) {
			x, w := strides(p.x), strides(p.w)
			p.m, p.xPitch, p.wPitch, p.yPitch, p.half = y.Dims[rows], x[rows], w[rows], yStrides[rows], low
			p.batch = newNest(y.Dims[:rows], x, w, yStrides)
			p.run(q)
		}
		multiply(product{x: c.In[0], w: c.In[1], y: scores, n: keys, k: depth, wTransposed: true}, strides(scores))
		weights := softmax{x: scores, y: scores, axis: rows + 1, scale: op.Scale, causal: op.Causal, zeroNaN: op.ZeroNaN}
		if len(c.In) > 3 {
			weights.mask = c.In[3]
		}
		weights.run(q)
		multiply(product{x: scores, w: c.In[2], y: c.Out[0], n: y.Dims[rows+1], k: keys}, y.Strides)
	})
	k.Reads = []ops.Access{ops.Strided, ops.Strided, ops.Strided, ops.Strided}
	return k
}
