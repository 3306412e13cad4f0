package typed

import (
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// TopK returns the kernel of an [ops.TopK].
func TopK(n *graph.Node, _ *backend.Setup) *backend.Kernel {
	return runners[ops.TopK]{
		newTopK[float32], newTopK[float64], newTopK[int8], newTopK[int16], newTopK[int32], newTopK[int64],
		newTopK[uint8], newTopK[uint16], newTopK[uint32], newTopK[uint64],
	}.kernel("top-k", n.Op.(ops.TopK), n.In[0].DType)
}

type topK[T simd.Number] struct {
	ops.TopK
	lines
	k int
	// held is the most candidates before they are cut back to k.
	held int

	x, y               []T
	indices            []int64
	candidates, spare  work.PerWorker[int64]
	gathered, extremes work.PerWorker[T]
}

func newTopK[T simd.Number](op ops.TopK) backend.Runner { return &topK[T]{TopK: op} }

func (r *topK[T]) Bind(c *ops.Call) {
	r.lines = linesOf(c.In[0], r.Axis)
	r.shareLines(c.Workspace)
	r.k = linesOf(c.Out[0], r.Axis).length
	r.held = max(4*r.k, 32)
	if 2*r.held > r.length {
		r.held = r.length
	}
}

func (r *topK[T]) Run(c *ops.Call) {
	r.x, r.y, r.indices = elements[T](c.In[0]), elements[T](c.Out[0]), elements[int64](c.Out[1])
	r.candidates = work.NewPerWorker[int64](c.Workspace, r.held)
	r.spare = work.NewPerWorker[int64](c.Workspace, r.held)
	if r.held < r.length {
		r.extremes = work.NewPerWorker[T](c.Workspace, r.held)
	}
	if r.inner > 1 {
		r.gathered = work.NewPerWorker[T](c.Workspace, r.length)
	}
	c.Team.For(r.parts, r)
}

func (r *topK[T]) Do(worker, part int) {
	for line, end := parallel.Share(r.units, r.parts, part); line < end; line++ {
		x := gatherLine(&r.lines, r.x, line, r.gathered, worker)
		at := r.start(line, r.k)
		for _, index := range r.best(worker, x) {
			r.y[at], r.indices[at] = x[index], index
			at += r.inner
		}
	}
}

// best passes over the elements that lose to a bar, which are nearly all.
func (r *topK[T]) best(worker int, x []T) []int64 {
	order := ranking[T]{x, r.Least, r.spare.Of(worker)}
	candidates := r.candidates.Of(worker)[:r.held]
	if r.held == len(x) {
		return order.sortAll(candidates)[:r.k]
	}
	side, bar := worseSide(r.Least), r.firstBar(worker, x)
	candidates = candidates[:0]
	hasEnough := false // that are as good as the bar, so that a later tie with it loses
	for next := simd.Skip(x, side, bar); next < len(x); next += 1 + simd.Skip(x[next+1:], side, bar) {
		if hasEnough && x[next] == bar {
			continue
		}
		candidates = append(candidates, int64(next))
		if len(candidates) == r.held {
			order.sort(candidates)
			candidates = candidates[:r.k]
			bar, hasEnough = x[candidates[r.k-1]], true
		}
	}
	order.sort(candidates)
	return candidates[:r.k]
}

// firstBar returns a value that at least k elements are as good as: the k-th best of the extremes of some pieces.
func (r *topK[T]) firstBar(worker int, x []T) T {
	extremes := r.extremes.Of(worker)[:r.k+r.k/2+1]
	length := len(x) / len(extremes)
	k := simd.Total{
		Fn: generic.Pick(r.Least, ops.Min, ops.Max), Type: tensor.DTypeOf[T](), Rows: len(extremes), Cols: length,
		X: memory.Cast[byte](x), XStride: length, Y: memory.Cast[byte](extremes),
	}
	k.Run()
	order := ranking[T]{extremes, r.Least, r.spare.Of(worker)}
	return extremes[order.sortAll(r.candidates.Of(worker)[:len(extremes)])[r.k-1]]
}
