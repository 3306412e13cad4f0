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

// ChosenProduct multiplies each row by the matrix of one expert. Its inputs are float32 rows [rows, inputs], the
// experts' weights one after another [Experts·outputs, inputs], and the int64 expert of each row [rows].
// Only the compiler makes one, for a device that would otherwise have to tell the host what was chosen.
type ChosenProduct struct {
	Experts int
	// Weights are floats, or in a Format.
	Weights Encoding
}

func (o ChosenProduct) Infer(r *graph.Rule) {
	r.Tensors(3, 3)
	r.Declare(tensor.Float32)
	if !r.Ranked() {
		return
	}
	rows := operandDims(r, 0, tensor.Float32, 2, "the rows")
	weights := operandDims(r, 1, o.Weights.DType, 2, "the weights")
	if o.Weights.Format != 0 {
		weights = decodedDims(o.Weights.Format, weights)
	}
	agree(rows[0], operandDims(r, 2, tensor.Int64, 1, "the choices")[0], "the numbers of rows and of choices")
	agree(rows[1], weights[1], "the widths of the rows and the weights")
	if o.Experts < 1 || weights[0].IsConst() && weights[0].Int()%o.Experts != 0 {
		graph.Failf("%d experts cannot share %v rows of weights", o.Experts, weights[0])
	}
	r.Shape(0, []graph.Dim{rows[0], weights[0].Div(graph.Int(o.Experts))})
}

func (o ChosenProduct) Expand(b *Builder, in []Value) []Value {
	stack := EncodedProduct{Weights: o.Weights}.decode(b, in[1])
	matrices := b.ReshapeTo(stack, Ints(o.Experts, -1), b.Dim(stack, 1))
	chosen := b.Op(Gather{IDs: true}, matrices, in[2])
	return []Value{b.Squeeze(b.Op(MatMul{TransposeB: true}, b.Unsqueeze(in[0], 1), chosen), 1)}
}
