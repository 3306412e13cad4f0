package gpu

import (
	"math/bits"

	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// sortedAtOnce is how many candidates one group of top_k.cl sorts.
const sortedAtOnce = 1024

// newTopK sorts slabs of each line and keeps the best of each, until one slab is left.
// So it needs a k of at most half a slab, or a line that is one.
func newTopK(op ops.TopK, n *graph.Node, _ *backend.Setup) *backend.Kernel {
	if !n.Out[0].Ranked {
		return nil
	}
	axis := graph.Axis(op.Axis, n.Out[0].Rank())
	atMost := func(d graph.Dim, most int) bool { return d.IsConst() && d.Int() <= most }
	if !atMost(n.Out[0].Dims[axis], sortedAtOnce/2) && !atMost(n.In[0].Dims[axis], sortedAtOnce) {
		return nil
	}
	return kernel("top-k", func(q *queue, c *ops.Call) {
		outer, length, inner := ops.Around(c.In[0].Dims, axis)
		k := c.Out[0].Dims[axis]
		var candidates *graph.Array // nil at first, when they are the elements themselves
		for count, isLast := length, false; !isLast; {
			slabs := generic.CeilDiv(count, sortedAtOnce)
			isLast = slabs == 1
			kept := q.scratch(tensor.Int64, outer*inner, slabs*k)
			l := q.begin("top_k")
			l.array("x", c.In[0])
			l.optional("candidates", "merges", candidates, kept)
			l.array("kept", kept)
			l.array("values", c.Out[0])
			l.array("indices", c.Out[1])
			l.flag("least", op.Least)
			l.int("length", length)
			l.int("inner", inner)
			l.int("count", count)
			l.int("slabs", slabs)
			l.int("sorted", 1<<bits.Len(uint(min(count, sortedAtOnce)-1)))
			l.int("k", k)
			l.run(outer * inner * slabs)
			candidates, count = kept, slabs*k
		}
	}, 1)
}
