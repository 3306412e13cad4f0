package layers

import (
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// seedStride parts the seeds of a graph's dropouts, so far that those of later steps never meet them.
const seedStride = 1 << 40

// drops reports whether dropout with some probability changes anything in this graph.
func (m Module) drops(probability float64) bool { return m.network.seed != nil && probability > 0 }

// Dropout is PyTorch's in a graph that has dropout, and otherwise returns x.
func (m Module) Dropout(x Value, probability float64) Value {
	if !m.drops(probability) {
		return x
	}
	if probability >= 1 {
		graph.Failf("%s has a dropout of %v, want less than 1", m.Origin, probability)
	}
	m.network.dropouts++
	seed := m.Add(m.network.seed, ops.Filled(tensor.Int64, []int64{int64(m.network.dropouts) * seedStride}))
	noise := m.Op(ops.Random{DType: x.DType}, m.Shape(x), seed)
	dropped := m.Op(ops.Less, noise, ops.Like(x, probability))
	return m.Where(dropped, ops.Like(x, 0), m.Scale(x, 1/(1-probability)))
}

// WithDropout returns the attention with that of its weights.
func (a Attention) WithDropout(probability float64) Attention {
	a.Dropout = probability
	return a
}
