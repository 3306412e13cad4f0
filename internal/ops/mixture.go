package ops

import (
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Mixture is a sparse mixture of experts. Its inputs are float32 rows [rows, width], the int64 experts that
// each row goes to [rows, chosen], and their weights likewise. It gives each row the weighted sum of what its
// experts make of it, in the order of the experts. An expert is a graph from any number of rows to as many.
type Mixture struct{ Experts []*graph.Graph }

func (o Mixture) Bodies() []*graph.Graph { return append([]*graph.Graph{}, o.Experts...) }

func (Mixture) WithBodies(bodies []*graph.Graph) graph.Op { return Mixture{bodies} }

func (Mixture) Infer(r *graph.Rule) {
	r.Tensors(3, 3)
	r.Declare(tensor.Float32)
	if !r.Ranked() {
		return
	}
	rows := operandDims(r, 0, tensor.Float32, 2, "the rows")
	choices := operandDims(r, 1, tensor.Int64, 2, "the choices")
	weights := operandDims(r, 2, tensor.Float32, 2, "the weights")
	agree(rows[0], choices[0], "the numbers of rows and of their choices")
	if !graph.MayEqual(choices, weights) {
		graph.Failf("the choices are %v, but their weights %v", r.In[1], r.In[2])
	}
	r.Shape(0, rows)
}
