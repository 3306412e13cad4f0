package gpu

import (
	"slices"

	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// newAttention makes the scores whole, between two products that read the heads where they lie.
func newAttention(op ops.Attention, _ *graph.Node, s *backend.Setup) *backend.Kernel {
	halfFactors := s.HalfFactors
	k := kernel("attention", func(q *queue, c *ops.Call) {
		y := ops.ViewOf(c.Out[0])
		depth := c.In[0].Dims[len(c.In[0].Dims)-1]
		keys := c.In[2].Dims[len(c.In[2].Dims)-2]
		rows := len(y.Dims) - 2
		if op.QueriesFirst {
			y.Dims = slices.Clone(y.Dims)
			y.Dims[rows-1], y.Dims[rows] = y.Dims[rows], y.Dims[rows-1]
			y.Strides[rows-1], y.Strides[rows] = y.Strides[rows], y.Strides[rows-1]
		}
		scores := q.scratch(tensor.Float32, append(slices.Clone(y.Dims[:rows+1]), keys)...)
		strides := func(a *graph.Array) []int { return ops.ViewOf(a).BroadcastStrides(len(y.Dims)) }
		multiply := func(p product, yStrides []int) {
			x, w := strides(p.x), strides(p.w)
			p.m = y.Dims[rows]
			p.xPitch = x[rows]
			p.wPitch = w[rows]
			p.yPitch = yStrides[rows]
			p.half = halfFactors
			p.batch = newNest(y.Dims[:rows], x, w, yStrides)
			p.run(q)
		}
		multiply(product{x: c.In[0], w: c.In[1], y: scores, n: keys, k: depth, wTransposed: true}, strides(scores))
		weights := softmax{
			x: scores, y: scores, axis: rows + 1, scale: op.Scale, causal: op.Causal, zeroNaN: op.ZeroNaN,
		}
		if len(c.In) > 3 {
			weights.mask = c.In[3]
		}
		weights.run(q)
		multiply(product{x: scores, w: c.In[2], y: c.Out[0], n: y.Dims[rows+1], k: keys}, y.Strides)
	})
	k.Reads = []ops.Access{ops.Strided, ops.Strided, ops.Strided, ops.Strided}
	return k
}

func newRotary(op ops.Rotary, _ *graph.Node, _ *backend.Setup) *backend.Kernel {
	k := kernel("rotary", func(q *queue, c *ops.Call) {
		points := slices.Clone(c.Out[0].Dims)
		last := len(points) - 1
		points[last] /= 2
		strides := func(a *graph.Array) []int { return ops.ViewOf(a).BroadcastStrides(len(points)) }
		x, y := strides(c.In[0]), strides(c.Out[0])
		apart := points[last]
		if op.Interleaved {
			apart = 1
			x[last], y[last] = 2, 2
		}
		l := q.begin("rotary")
		l.array("x", c.In[0])
		l.array("cosines", c.In[1])
		l.array("sines", c.In[2])
		l.array("y", c.Out[0])
		loops := newNest(points, x, strides(c.In[1]), strides(c.In[2]), y)
		l.loops("rank", "sizes", loops, "from", "cosine", "sine", "to")
		l.int("apart", apart)
		l.each(graph.Size(points))
	})
	k.Reads = []ops.Access{ops.Strided, ops.Strided, ops.Strided}
	return k
}
