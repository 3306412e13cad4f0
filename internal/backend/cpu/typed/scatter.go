package typed

import (
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/block"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Scatter returns the kernel of an [ops.ScatterElements] or an [ops.ScatterND]. It has one
// thread, since updates that meet in one place must come in their order.
func Scatter(n *graph.Node, _ *backend.Setup) *backend.Kernel {
	dtype := n.In[0].DType
	if scatteringOf(n.Op).Combine && dtype == tensor.Bool {
		return nil
	}
	if !scatteringOf(n.Op).Combine && ops.IsHalf(dtype) {
		dtype = tensor.Uint16
	}
	return runners[graph.Op]{
		newScatter[float32], newScatter[float64],
		newScatter[int8], newScatter[int16], newScatter[int32], newScatter[int64],
		newScatter[uint8], newScatter[uint16], newScatter[uint32], newScatter[uint64],
	}.kernel("scatter", n.Op, dtype)
}

func scatteringOf(op graph.Op) ops.Scattering {
	if op, ok := op.(ops.ScatterND); ok {
		return op.Scattering
	}
	return op.(ops.ScatterElements).Scattering
}

type scatter[T simd.Number] struct {
	op graph.Op
	ops.Scattering
	places
}

func newScatter[T simd.Number](op graph.Op) backend.Runner {
	return &scatter[T]{op: op, Scattering: scatteringOf(op)}
}

func (*scatter[T]) Bind(*ops.Call) {}

func (r *scatter[T]) Run(c *ops.Call) {
	r.setFor(r.op, c)
	y, updates := elements[T](c.Out[0]), elements[T](c.In[2])
	copy(y, elements[T](c.In[0]))
	var room [placeBatch]int
	for first := 0; first < r.count; first += len(room) {
		starts := room[:min(len(room), r.count-first)]
		r.find(starts, first)
		if r.run == 1 {
			r.putElements(y, updates[first:], starts)
			continue
		}
		for i, start := range starts {
			r.putSlice(y[start:][:r.run], updates[(first+i)*r.run:])
		}
	}
}

func (r *scatter[T]) putElements(y, updates []T, starts []int) {
	switch {
	case !r.Combine:
		put(y, updates, starts, func(_, update T) T { return update })
	case r.By == ops.Add:
		put(y, updates, starts, func(old, update T) T { return old + update })
	case r.By == ops.Sub:
		put(y, updates, starts, func(old, update T) T { return old - update })
	case r.By == ops.Mul:
		put(y, updates, starts, func(old, update T) T { return old * update })
	case r.By == ops.Max:
		put(y, updates, starts, func(old, update T) T { return max(old, update) })
	default:
		put(y, updates, starts, func(old, update T) T { return min(old, update) })
	}
}

// put is small enough to be inlined with its function.
func put[T any](y, updates []T, starts []int, combine func(old, update T) T) {
	for i, start := range starts {
		y[start] = combine(y[start], updates[i])
	}
}

func (r *scatter[T]) putSlice(y, updates []T) {
	if !r.Combine {
		copy(y, updates)
		return
	}
	k := simd.Blocks{Type: tensor.DTypeOf[T](), Rows: 1, Cols: len(y)}
	k.Y.Data, k.B.Data = memory.Cast[byte](y), memory.Cast[byte](updates)
	k.A = k.Y
	block.Zip(r.By, &k)
}
