package typed

import (
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// Gather returns the kernel of an [ops.Gather], [ops.GatherElements] or [ops.GatherND].
func Gather(n *graph.Node, _ *backend.Setup) *backend.Kernel {
	if n.In[0].DType.Bits() < 8 || n.In[0].Kind != graph.Tensor {
		return nil
	}
	return &backend.Kernel{Name: "gather", New: func() backend.Runner { return &gather{op: n.Op} }}
}

type gather struct {
	op graph.Op
	places
	x, y  *graph.Array
	parts int
}

func (*gather) Bind(*ops.Call) {}

func (r *gather) Run(c *ops.Call) {
	r.setFor(r.op, c)
	r.x, r.y = c.In[0], c.Out[0]
	r.parts = work.Split(c.Workspace, r.count, r.run+4, 4*work.MinElements)
	c.Team.For(r.parts, r)
}

func (r *gather) Do(_, part int) {
	first, end := parallel.Share(r.count, r.parts, part)
	switch size := simd.Size(r.x.DType); {
	case r.run > 1 || size > 8:
		r.takeSlices(first, end, size)
	case size == 1:
		takeElements[uint8](r, first, end)
	case size == 2:
		takeElements[uint16](r, first, end)
	case size == 4:
		takeElements[uint32](r, first, end)
	default:
		takeElements[uint64](r, first, end)
	}
}

func (r *gather) takeSlices(first, end, size int) {
	var room [placeBatch]int
	y := r.y.Bytes[first*r.run*size:]
	for ; first < end; first += len(room) {
		starts := room[:min(len(room), end-first)]
		r.find(starts, first)
		for _, start := range starts {
			y = y[copy(y, r.x.Bytes[start*size:][:r.run*size]):]
		}
	}
}

func takeElements[T any](r *gather, first, end int) {
	var room [placeBatch]int
	x, y := elements[T](r.x), elements[T](r.y)
	for first < end {
		if r.stride == 1 { // the last axis, which needs no list of places
			if indices, start, step := r.runAt(first, end-first); step == 0 {
				takeFromRow(&r.places, y[first:], x[start:][:r.length], indices)
				first += len(indices)
				continue
			}
		}
		starts := room[:min(len(room), end-first)]
		r.find(starts, first)
		for i, start := range starts {
			y[first+i] = x[start]
		}
		first += len(starts)
	}
}

func takeFromRow[T any](p *places, y, row []T, indices []int64) {
	y = y[:len(indices)]
	for i := 0; i < len(indices); i++ {
		// The inner loop calls nothing, so its variables stay in registers.
		for ; i < len(indices) && uint64(indices[i]) < uint64(len(row)); i++ {
			y[i] = row[indices[i]]
		}
		if i < len(indices) {
			y[i] = row[p.fromEnd(indices[i], len(row))]
		}
	}
}
