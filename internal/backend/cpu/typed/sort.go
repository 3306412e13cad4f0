package typed

import (
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Sort returns the kernel of an [ops.Sort]. Integers that vectors cannot compare are sorted as wider ones.
func Sort(n *graph.Node, _ *backend.Setup) *backend.Kernel {
	return runners[ops.Sort]{
		float32: newSort[float32, float32], float64: newSort[float64, float64],
		int8: newSort[int8, int32], int16: newSort[int16, int32],
		int32: newSort[int32, int32], int64: newSort[int64, int64],
		uint8: newSort[uint8, int32], uint16: newSort[uint16, int32], uint32: newSort[uint32, int64],
	}.kernel("sort", n.Op.(ops.Sort), n.In[0].DType)
}

type sort[T simd.Number, Key simd.Key] struct {
	ops.Sort
	lines
	// isDirect says that the lines are keys as they lie, and need no copy.
	isDirect    bool
	x, y        []T
	keys, spare work.PerWorker[Key]
}

func newSort[T simd.Number, Key simd.Key](op ops.Sort) backend.Runner { return &sort[T, Key]{Sort: op} }

func (r *sort[T, Key]) Bind(c *ops.Call) {
	r.lines = linesOf(c.In[0], r.Axis)
	r.shareLines(c.Workspace)
	r.isDirect = r.inner == 1 && tensor.DTypeOf[T]() == tensor.DTypeOf[Key]()
}

func (r *sort[T, Key]) Run(c *ops.Call) {
	r.x, r.y = elements[T](c.In[0]), elements[T](c.Out[0])
	r.spare = work.NewPerWorker[Key](c.Workspace, r.length)
	if !r.isDirect {
		r.keys = work.NewPerWorker[Key](c.Workspace, r.length)
	}
	c.Team.For(r.parts, r)
}

func (r *sort[T, Key]) Do(worker, part int) {
	for line, end := parallel.Share(r.units, r.parts, part); line < end; line++ {
		start := r.start(line, r.length)
		x, y := r.x[start:], r.y[start:]
		if r.isDirect {
			sortKeys(memory.Cast[Key](y[:r.length]), memory.Cast[Key](x[:r.length]), r.spare.Of(worker))
			continue
		}
		keys := r.keys.Of(worker)[:r.length]
		for i := range keys {
			keys[i] = Key(x[i*r.inner])
		}
		sortKeys(keys, keys, r.spare.Of(worker))
		for i, key := range keys {
			y[i*r.inner] = T(key)
		}
	}
}

// sortKeys puts NaNs last, in their own order.
func sortKeys[Key simd.Key](y, x, spare []Key) {
	if !tensor.DTypeOf[Key]().IsFloat() || !isNaN(extreme(x, false, spare)) {
		simd.Sort(y, x, spare)
		return
	}
	numbers, others := y[:0], spare[:0]
	for _, key := range x {
		if isNaN(key) {
			others = append(others, key)
		} else {
			numbers = append(numbers, key)
		}
	}
	copy(y[len(numbers):], others)
	simd.Sort(numbers, numbers, spare)
}
