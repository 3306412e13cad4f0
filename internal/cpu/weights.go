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

func newWeights(s *ops.Setup, v *graph.Value, f form) weights {
	if v.Constant == nil {
		return weights{form: f}
	}
	return weights{f, ops.Pack(s, v, f, func(w *graph.Array) []float32 {
		packed := floats(f.size(w.Dims), s.Budget)
		f.pack(packed, w)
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
