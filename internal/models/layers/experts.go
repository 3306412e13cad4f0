package layers

import (
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Routing is how a mixture of experts chooses among them.
type Routing struct {
	Experts, Chosen int
	// Normalizes makes the weights of a token's chosen experts add up to 1.
	Normalizes bool
}

// Mix gives each token the weighted sum of what the experts with its best scores make of it.
func (m Module) Mix(x, scores Value, r Routing, expert func(index int, rows Value) Value) Value {
	best := m.Node(ops.TopK{Axis: -1}, m.Op(ops.Softmax{Axis: -1}, m.inOneList(scores, 1)), ops.Ints(r.Chosen))
	weights, choices := best[0], best[1]
	if r.Normalizes {
		weights = m.Div(weights, m.Reduce(ops.Sum, weights, -1))
	}
	var op ops.Mixture
	for i := range r.Experts {
		someRows := graph.TensorType(tensor.Float32, graph.Named("rows"), graph.Int(Width(x)))
		rows := new(graph.Scope).Input("rows", someRows)
		op.Experts = append(op.Experts, graph.New([]Value{rows}, []graph.Output{{Value: expert(i, rows)}}))
	}
	y := m.Op(op, m.inOneList(x, 1), choices, weights)
	if y.Rank() == x.Rank() {
		return y
	}
	return m.ReshapeTo(y, m.Shape(x))
}
