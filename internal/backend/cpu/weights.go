package cpu

import (
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// weights are a step's second input in the form that its kernel wants. Constants
// are packed once, and others on each run.
type weights struct {
	form     form
	constant []float32
}

// form is a way to pack weights. It must be comparable.
type form interface {
	size(dims []int) int
	pack(dst []float32, w *graph.Array)
}

// banded is a form that can take weights of some dimensions a few rows at a time.
type banded interface {
	packRows(dst []float32, dims []int, first int, band *graph.Array)
}

func newWeights(s *ops.Setup, v *graph.Value, f form) weights {
	if v.Constant == nil {
		return weights{form: f}
	}
	return weights{f, ops.Pack(s, v, f, func() []float32 {
		dims := ops.MustBeKnown(v.Type)
		packed := floats(f.size(dims), s.Budget)
		if inBands, ok := f.(banded); ok {
			s.BorrowRows(v, func(first int, band *graph.Array) { inBands.packRows(packed, dims, first, band) })
		} else {
			f.pack(packed, s.Borrow(v))
		}
		return packed
	})}
}

func (w weights) access() ops.Access {
	if w.constant != nil {
		return ops.Packed
	}
	return ops.Dense
}

func (w weights) get(c *ops.Call) []float32 {
	if w.constant != nil {
		return w.constant
	}
	packed := ops.Scratch[float32](c.Workspace, w.form.size(c.In[1].Dims))
	w.form.pack(packed, c.In[1])
	return packed
}
