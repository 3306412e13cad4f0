package compile_test

import (
	"testing"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

const expertWidth = 4

// mixture sends each of five rows to two of three experts.
func mixture(expert func(n net, index int, x value) value) func(net) value {
	return func(n net) value {
		var op ops.Mixture
		for i := range 3 {
			x := new(graph.Scope).Input("", graph.TensorType(tensor.Float32, graph.Unknown, graph.Int(expertWidth)))
			op.Experts = append(op.Experts, graph.New([]value{x}, []graph.Output{{Value: expert(n, i, x)}}))
		}
		choices := ops.Filled(tensor.Int64, []int64{0, 1, 2, 0, 1, 2, 2, 1, 0, 2}, 5, 2)
		return n.Op(op, n.Input(5, expertWidth), choices, n.Input(5, 2))
	}
}

// project multiplies by weights that are stored in the first of some types, and go through the others.
func (n net) project(x value, outputs int, types ...tensor.DType) value {
	w := n.Weights(outputs, expertWidth)
	if len(types) > 0 {
		w = ops.Filled(types[0], graph.Values[float64](w.Data), outputs, expertWidth)
	}
	for _, dtype := range append(types, tensor.Float32) {
		w = n.Cast(w, dtype)
	}
	return n.Op(ops.MatMul{TransposeB: true}, x, w)
}

func TestExpertsAreJoined(t *testing.T) {
	const before, after = "Unsqueeze Unsqueeze Expand Flatten ", " Reshape Mul ReduceSum Squeeze"
	checkOnDevice(t, []example{
		{"gated", mixture(func(n net, _ int, x value) value {
			halves := n.Node(ops.Split{Axis: 1, Parts: 2}, n.project(x, 2*expertWidth, tensor.BFloat16))
			return n.project(n.Mul(n.Apply(ops.Silu, halves[0]), halves[1]), expertWidth)
		}), before + "ChosenProduct Split Silu+Mul ChosenProduct" + after},
		{"stacked from parts", mixture(func(n net, _ int, x value) value {
			w := n.Concat(0, n.Weights(1, expertWidth), n.Weights(expertWidth-1, expertWidth))
			return n.Op(ops.MatMul{TransposeB: true}, x, w)
		}), before + "ChosenProduct ChosenProduct Concat" + after},
	})
}

func TestExpertsThatDifferStayApart(t *testing.T) {
	experts := map[string]func(n net, index int, x value) value{
		"in a bias": func(n net, _ int, x value) value {
			return n.Add(n.project(x, expertWidth), n.Weights(expertWidth))
		},
		"in an operator": func(n net, i int, x value) value {
			return n.Apply(generic.Pick(i == 2, ops.Tanh, ops.Silu), n.project(x, expertWidth))
		},
		"in a first step": func(n net, i int, x value) value {
			return n.project(generic.Pick(i == 2, n.relu(x), x), expertWidth)
		},
		"in what they reuse": func(n net, i int, x value) value {
			y := n.project(x, expertWidth)
			return n.Mul(y, generic.Pick(i == 2, n.project(x, expertWidth), y))
		},
		"with weights that are rounded": func(n net, _ int, x value) value {
			return n.project(x, expertWidth, tensor.Float32, tensor.BFloat16)
		},
		"with weights of float64": func(n net, _ int, x value) value {
			return n.project(x, expertWidth, tensor.Float64)
		},
	}
	for name, expert := range experts {
		checkOnDevice(t, []example{{name, mixture(expert), "Mixture"}})
	}
}
