package attention

import (
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/block"
	"github.com/skiff/skiff/internal/backend/cpu/gemm"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// Gradient is the kernel of [ops.AttentionGradient].
func Gradient(n *graph.Node, _ *backend.Setup) *backend.Kernel {
	op := n.Op.(ops.AttentionGradient).Attention
	if op.Causal && !(op.Scale > 0) {
		return nil
	}
	newRunner := func() backend.Runner { return &gradient{forward: dense{op: op}} }
	return &backend.Kernel{Name: work.KernelName("tiled attention gradient"), Reads: block.AllStrided, New: newRunner}
}

// gradientQueries is how many queries go through a head's keys at a time.
const gradientQueries = 48

// gradient finds the weights again for a few queries at a time. The
// gradients of the keys and the values sum over queries, so a part is whole heads.
type gradient struct {
	forward      dense
	g            matrices
	heads, parts int

	out  []*graph.Array
	room work.PerWorker[float32]
}

func (r *gradient) Bind(c *ops.Call) {
	f := &r.forward
	f.measure(c.In[1:], ops.ViewOf(c.In[0]))
	r.g.measure(c.In[0], len(f.batch))
	r.heads = graph.Size(f.batch)
	r.parts = work.Split(c.Workspace, r.heads, f.queries*f.keys*(f.depth+f.width), work.MinProducts)
}

// sizes lists the pieces of a worker's memory.
func (r *gradient) sizes() [8]int {
	f := &r.forward
	return [...]int{
		gemm.PackedSize(f.depth, f.keys), gemm.PackedSize(f.width, f.keys), gemm.PackedSize(f.keys, f.depth),
		gradientQueries * r.pitch(), gradientQueries * r.pitch(), gradientQueries * max(f.depth, f.width),
		f.depth * r.pitch(), f.width * r.pitch(),
	}
}

// pitch is an odd number of cache lines, which spreads the rows over the cache.
func (r *gradient) pitch() int { return (generic.CeilDiv(r.forward.keys, 16) | 1) * 16 }

func (r *gradient) Run(c *ops.Call) {
	f, total := &r.forward, 0
	r.out = c.Out
	if f.keys == 0 || f.queries == 0 || f.width == 0 {
		for _, a := range c.Out {
			clear(a.Floats())
		}
		return
	}
	f.attach(c.In[1:])
	for _, size := range r.sizes() {
		total += size
	}
	r.g.data = c.In[0].Floats()
	r.room = work.NewPerWorker[float32](c.Workspace, total)
	c.Team.For(r.parts, r)
}

func (r *gradient) Do(worker, part int) {
	var pieces [8][]float32
	room := r.room.Of(worker)
	for i, size := range r.sizes() {
		pieces[i], room = room[:size], room[size:]
	}
	for head, end := parallel.Share(r.heads, r.parts, part); head < end; head++ {
		r.differentiate(head, &pieces)
	}
}

func (r *gradient) differentiate(head int, room *[8][]float32) {
	f, pitch := &r.forward, r.pitch()
	keysTurned := gemm.Pack(room[0], f.k.at(f.batch, head, 0), f.depth, f.keys, f.k.stride, true)
	valuesTurned := gemm.Pack(room[1], f.v.at(f.batch, head, 0), f.width, f.keys, f.v.stride, true)
	keys := gemm.Pack(room[2], f.k.at(f.batch, head, 0), f.keys, f.depth, f.k.stride, false)
	weights := room[3]
	scores := room[4]
	turned := room[5]
	ofKeys := room[6]
	ofValues := room[7]
	clear(ofKeys)
	clear(ofValues)
	for row := 0; row < f.queries; row += gradientQueries {
		rows := min(gradientQueries, f.queries-row)
		seen := max(f.seen(row+rows-1), 1)
		q := f.q.at(f.batch, head, row)
		g := r.g.at(f.batch, head, row)
		p := gemm.Product{A: q, AStride: f.q.stride, B: keysTurned, C: weights, CStride: pitch}
		p.Run(rows, 0, generic.RoundUp(seen, simd.Lanes()))
		f.weigh(weights, pitch, head, row, rows, 0, seen)
		p = gemm.Product{A: g, AStride: r.g.stride, B: valuesTurned, C: scores, CStride: pitch}
		p.Run(rows, 0, generic.RoundUp(seen, simd.Lanes()))
		k := simd.SoftmaxGradient{
			Rows: rows, Cols: seen, Stride: pitch, Scale: float32(f.op.Scale), Weights: weights, G: scores,
		}
		k.Run()
		// The sums are kept transposed, so that only the small side is turned.
		accumulate := func(sums, a []float32, stride, cols int, b []float32) {
			block.Transpose(turned, gradientQueries, a, stride, rows, cols)
			right := gemm.Unpacked(b, rows, seen, pitch)
			p := gemm.Product{A: turned, AStride: gradientQueries, B: right, C: sums, CStride: pitch}
			p.Epilogue = gemm.Epilogue{Residual: sums, ResidualPitch: pitch}
			p.Run(cols, 0, seen)
		}
		accumulate(ofKeys, q, f.q.stride, f.depth, scores)
		accumulate(ofValues, g, r.g.stride, f.width, weights)
		keys.Rows = seen
		ofQueries := r.out[0].Floats()[(head*f.queries+row)*f.depth:]
		p = gemm.Product{A: scores, AStride: pitch, B: keys, C: ofQueries, CStride: f.depth}
		p.Run(rows, 0, f.depth)
	}
	block.Transpose(r.out[1].Floats()[head*f.keys*f.depth:], f.depth, ofKeys, pitch, f.depth, f.keys)
	block.Transpose(r.out[2].Floats()[head*f.keys*f.width:], f.width, ofValues, pitch, f.width, f.keys)
}
