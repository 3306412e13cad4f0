package cpu

import (
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

func init() {
	register[ops.AttentionGradient](func(n *graph.Node, _ *ops.Setup) *ops.Kernel {
		op := n.Op.(ops.AttentionGradient).Attention
		if op.Causal && !(op.Scale > 0) {
			return nil
		}
		return &ops.Kernel{Name: kernelName("tiled attention gradient"), Reads: allStrided, New: func() ops.Runner {
			return &attentionGradient{forward: attention{op: op}}
		}}
	})
}

// gradientQueries is how many queries go through a head's keys at a time.
const gradientQueries = 48

// attentionGradient finds the weights again for a few queries at a time. The
// gradients of the keys and the values sum over queries, so a part is whole heads.
type attentionGradient struct {
	forward      attention
	g            matrices
	heads, parts int

	out  []*graph.Array
	room perWorker[float32]
}

func (r *attentionGradient) Bind(c *ops.Call) {
	f := &r.forward
	f.measure(c.In[1:], ops.ViewOf(c.In[0]))
	r.g.batch, r.g.stride = matrixStrides(c.In[0], len(f.batch))
	r.heads = graph.Size(f.batch)
	r.parts = split(c.Workspace, r.heads, f.queries*f.keys*(f.depth+f.width), minPartProducts)
}

// sizes lists the pieces of a worker's memory.
func (r *attentionGradient) sizes() [8]int {
	f := &r.forward
	return [...]int{
		packedSize(f.depth, f.keys), packedSize(f.width, f.keys), packedSize(f.keys, f.depth),
		gradientQueries * r.pitch(), gradientQueries * r.pitch(), gradientQueries * max(f.depth, f.width),
		f.depth * r.pitch(), f.width * r.pitch(),
	}
}

// pitch is an odd number of cache lines, which spreads the rows over the cache.
func (r *attentionGradient) pitch() int { return (generic.CeilDiv(r.forward.keys, 16) | 1) * 16 }

func (r *attentionGradient) Run(c *ops.Call) {
	f, total := &r.forward, 0
	if r.out = c.Out; f.keys == 0 || f.queries == 0 || f.width == 0 {
		for _, a := range c.Out {
			clear(a.Floats())
		}
		return
	}
	f.attach(c.In[1:])
	for _, size := range r.sizes() {
		total += size
	}
	r.g.data, r.room = c.In[0].Floats(), newPerWorker[float32](c.Workspace, total)
	c.Team.For(r.parts, r)
}

func (r *attentionGradient) Do(worker, part int) {
	var pieces [8][]float32
	room := r.room.of(worker)
	for i, size := range r.sizes() {
		pieces[i], room = room[:size], room[size:]
	}
	for head, end := parallel.Share(r.heads, r.parts, part); head < end; head++ {
		r.differentiate(head, &pieces)
	}
}

func (r *attentionGradient) differentiate(head int, room *[8][]float32) {
	f, pitch := &r.forward, r.pitch()
	keysTurned := pack(room[0], f.at(&f.k, head, 0), f.depth, f.keys, f.k.stride, true)
	valuesTurned := pack(room[1], f.at(&f.v, head, 0), f.width, f.keys, f.v.stride, true)
	keys := pack(room[2], f.at(&f.k, head, 0), f.keys, f.depth, f.k.stride, false)
	weights, scores, turned, ofKeys, ofValues := room[3], room[4], room[5], room[6], room[7]
	clear(ofKeys)
	clear(ofValues)
	for row := 0; row < f.queries; row += gradientQueries {
		rows := min(gradientQueries, f.queries-row)
		seen, q, g := max(f.seen(row+rows-1), 1), f.at(&f.q, head, row), f.at(&r.g, head, row)
		p := product{a: q, aStride: f.q.stride, b: keysTurned, c: weights, cStride: pitch}
		p.run(rows, 0, generic.RoundUp(seen, simd.Lanes()))
		f.weigh(weights, pitch, head, row, rows, seen)
		p = product{a: g, aStride: r.g.stride, b: valuesTurned, c: scores, cStride: pitch}
		p.run(rows, 0, generic.RoundUp(seen, simd.Lanes()))
		k := simd.SoftmaxGradient{Rows: rows, Cols: seen, Stride: pitch, Scale: float32(f.op.Scale), Weights: weights, G: scores}
		k.Run()
		// The sums are kept transposed, so that only the small side is turned.
		accumulate := func(sums, a []float32, stride, cols int, b []float32) {
			transpose(turned, gradientQueries, a, stride, rows, cols)
			p := product{a: turned, aStride: gradientQueries, b: unpacked(b, rows, seen, pitch), c: sums, cStride: pitch}
			p.tail = tail{residual: sums, residualPitch: pitch}
			p.run(cols, 0, seen)
		}
		accumulate(ofKeys, q, f.q.stride, f.depth, scores)
		accumulate(ofValues, g, r.g.stride, f.width, weights)
		keys.rows = seen
		p = product{a: scores, aStride: pitch, b: keys, c: r.out[0].Floats()[(head*f.queries+row)*f.depth:], cStride: f.depth}
		p.run(rows, 0, f.depth)
	}
	transpose(r.out[1].Floats()[head*f.keys*f.depth:], f.depth, ofKeys, pitch, f.depth, f.keys)
	transpose(r.out[2].Floats()[head*f.keys*f.width:], f.width, ofValues, pitch, f.width, f.keys)
}
