package gpu

import (
	"slices"

	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// softmax also has what attention does to its scores first.
type softmax struct {
	x, y, mask           *graph.Array
	axis                 int
	scale                float64
	log, causal, zeroNaN bool
}

func (s softmax) run(q *queue) {
	dims := s.x.Dims
	outer, length, inner := ops.Around(dims, s.axis)
	last := len(dims) - 1
	strides := make([]int, len(dims))
	queries := 0
	if s.mask != nil {
		strides = ops.ViewOf(s.mask).BroadcastStrides(len(dims))
	}
	if s.causal {
		queries = dims[last-1]
	}
	l := q.begin("softmax")
	l.array("x", s.x)
	l.array("y", s.y)
	l.optional("mask", "masked", s.mask, s.x)
	l.loops("rank", "sizes", newNest(dims[:last], strides), "from")
	l.int("maskStep", strides[last])
	l.int("queries", queries)
	l.int("inner", inner)
	l.float("scale", s.scale)
	l.flag("logarithm", s.log)
	l.flag("zeroNaN", s.zeroNaN)
	l.rows(outer*inner, length, inner > 1)
}

func newSoftmax(op ops.Softmax, _ *graph.Node, _ *backend.Setup) *backend.Kernel {
	k := kernel("softmax", func(q *queue, c *ops.Call) {
		softmax{x: c.In[0], y: c.Out[0], axis: op.Axis, scale: 1, log: op.Log}.run(q)
	})
	k.Aliases = backend.AnyInput
	return k
}

// newNorm takes a scale and a bias that have one number for each position in a row.
func newNorm(op ops.Norm, n *graph.Node, _ *backend.Setup) *backend.Kernel {
	if !n.In[0].Ranked {
		return nil
	}
	row := n.In[0].Dims[n.In[0].Rank()-op.Axes:]
	for _, v := range n.In[1:] {
		if !v.Ranked || !v.Size().Equal(graph.Product(row)) || !ops.Fits(v.Dims[max(v.Rank()-op.Axes, 0):], row) ||
			!graph.Product(v.Dims[:max(v.Rank()-op.Axes, 0)]).Equal(graph.Int(1)) {
			return nil
		}
	}
	return kernel("norm", func(q *queue, c *ops.Call) { normalize(q, op, c.In, c.Out[0]) })
}

func normalize(q *queue, op ops.Norm, in []*graph.Array, y *graph.Array) {
	x, rest := in[0], append(slices.Clip(in[1:]), nil, nil)
	length := graph.Size(x.Dims[len(x.Dims)-op.Axes:])
	l := q.begin("norm")
	l.array("x", x)
	l.array("y", y)
	l.optional("scale", "scaled", rest[0], x)
	l.optional("bias", "biased", rest[1], x)
	l.float("epsilon", op.Epsilon)
	l.flag("rms", op.RMS)
	l.rows(x.Size()/length, length, false)
}
