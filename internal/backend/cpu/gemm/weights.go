package gemm

import (
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// Weights are a step's second input, as floats in the form that its kernel wants.
// Constants are packed once, and others on each run.
type Weights struct {
	Form     Form
	Constant []float32
}

// Form is a way to pack weights. It must be comparable.
type Form interface {
	Size(dims []int) int
	Pack(dst []float32, w *graph.Array)
}

// banded is a form that can take weights of some dimensions a few rows at a time.
type banded interface {
	PackRows(dst []float32, dims []int, first int, band *graph.Array)
}

// NewWeights packs v now, if it is a constant.
func NewWeights(s *backend.Setup, v *graph.Value, f Form) Weights {
	if v.Constant == nil {
		return Weights{Form: f}
	}
	pack := func() []float32 {
		dims := ops.MustBeKnown(v.Type)
		packed := work.Allocate[float32](f.Size(dims), s.Budget)
		if inBands, ok := f.(banded); ok {
			s.BorrowRows(v, func(first int, band *graph.Array) { inBands.PackRows(packed, dims, first, band) })
		} else {
			f.Pack(packed, s.Borrow(v))
		}
		return packed
	}
	return Weights{f, backend.Pack(s, v, f, pack)}
}

// Access returns how the kernel reads its second input.
func (w Weights) Access() ops.Access {
	if w.Constant != nil {
		return ops.Packed
	}
	return ops.Dense
}

// Get returns the packed weights for one run.
func (w Weights) Get(c *ops.Call) []float32 {
	if w.Constant != nil {
		return w.Constant
	}
	packed := ops.Scratch[float32](c.Workspace, w.Form.Size(c.In[1].Dims))
	w.Form.Pack(packed, c.In[1])
	return packed
}
