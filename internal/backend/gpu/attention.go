package gpu

import (
	"cmp"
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
		scores, release := q.scratch(tensor.Float32, append(slices.Clone(y.Dims[:rows+1]), keys)...)
		defer release()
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

// newSequenceAttention checks the offsets and the pages on the host, and sends what each query sees.
func newSequenceAttention(op ops.SequenceAttention, _ *graph.Node, _ *backend.Setup) *backend.Kernel {
	lists := []int{3, 4}
	if op.Paged {
		lists = append(lists, 5)
	}
	k := kernel("sequence attention", func(q *queue, c *ops.Call) {
		queries, keys, y := c.In[0], c.In[1], c.Out[0]
		sequences := op.Sequences(c)
		plan, release := q.upload(planOf(op, &sequences, queries.Dims[0]))
		defer release()
		var bias *graph.Array
		if op.Biased {
			bias = c.In[len(c.In)-1]
		}
		strides := ops.ViewOf(queries).Strides

		l := q.begin("sequences")
		l.array("queries", queries)
		l.array("keys", keys)
		l.array("values", c.In[2])
		l.array("plan", plan)
		l.optional("bias", "biased", bias, y)
		l.array("y", y)
		l.int("tokenStride", strides[0])
		l.int("headStride", strides[1])
		l.int("heads", queries.Dims[1])
		l.int("groups", keys.Dims[1])
		l.int("depth", queries.Dims[2])
		l.int("width", y.Dims[2])
		l.int("pageLength", sequences.PageLength)
		l.int("span", cmp.Or(bias, y).Dims[1])
		l.float("scale", op.Scale)
		l.float("softCap", op.SoftCap)
		l.run(queries.Dims[0] * queries.Dims[1])
	}, lists...)
	k.Reads = []ops.Access{ops.Strided}
	return k
}

// planOf returns four numbers for each query: its position, the first and the end of the keys
// that it sees, and where its sequence's keys start, or the list of its pages. Those lists follow.
func planOf(op ops.SequenceAttention, s *ops.Sequences, queries int) *graph.Array {
	plan := make([]int32, 4*queries)
	for i := range s.Count() {
		firstQuery, count := s.Queries(i)
		start, keys := s.Keys(i)
		if op.Paged {
			start = len(plan)
			for _, page := range s.Pages(i) {
				plan = append(plan, int32(page))
			}
		}
		for query := range count {
			position := keys - count + query
			first, end := op.Seen(position, keys)
			copy(plan[4*(firstQuery+query):], []int32{int32(position), int32(first), int32(end), int32(start)})
		}
	}
	return graph.ArrayOf(plan, len(plan))
}

func newWritePages(op ops.WritePages, n *graph.Node, _ *backend.Setup) *backend.Kernel {
	origin := n.Origin
	k := kernel("write pages", func(q *queue, c *ops.Call) {
		pages, rows := c.Out[0], c.In[1]
		if rows.Size() == 0 {
			return
		}
		from, to := ops.ViewOf(rows).Strides, op.Strides(pages.Dims)
		l := q.begin("pages")
		l.array("x", rows)
		l.array("slots", c.In[2])
		l.array("y", pages)
		l.int("heads", rows.Dims[1])
		l.int("width", rows.Dims[2])
		l.int("fromToken", from[0])
		l.int("fromHead", from[1])
		l.int("room", pages.Dims[0]*to.Length)
		l.int("pageLength", to.Length)
		l.int("toPage", to.Page)
		l.int("toHead", to.Head)
		l.int("toPosition", to.Position)
		l.int("toElement", to.Element)
		l.mayFail(site{origin, ops.UnknownSlot})
		l.each(rows.Size())
	})
	k.Reads = []ops.Access{ops.Dense, ops.Strided}
	k.Aliases = backend.UpdatesFirstInput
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
