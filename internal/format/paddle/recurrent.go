package paddle

import (
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

func init() {
	define("rnn", "Input PreState* WeightList* SequenceLength? -> Out DropoutState~ Reserve~ State*", recurrent,
		word("mode", "LSTM", "GRU", "RNN_TANH", "RNN_RELU").required(),
		attr("num_layers", 1).atLeast(1), attr("is_bidirec", false),
		attr("input_size", 0), attr("hidden_size", 0), attr("dropout_prob", 0.0), attr("is_test", false))
}

var sigmoid, tanh = ops.Unary{Fn: ops.Sigmoid}, ops.Unary{Fn: ops.Tanh}

// cells has, for each gate in the engine's order, its position in Paddle's.
var cells = map[string]struct {
	op    ops.Recurrent
	gates []int
}{
	"LSTM": {
		ops.Recurrent{Cell: ops.LSTM, Activations: [3]ops.Unary{sigmoid, tanh, tanh}},
		[]int{0, 3, 1, 2},
	},
	"GRU": {
		ops.Recurrent{Cell: ops.GRU, Activations: [3]ops.Unary{sigmoid, tanh}, ResetAfter: true},
		[]int{1, 0, 2},
	},
	"RNN_TANH": {ops.Recurrent{Activations: [3]ops.Unary{tanh}}, []int{0}},
	"RNN_RELU": {ops.Recurrent{Activations: [3]ops.Unary{ops.Relu}}, []int{0}},
}

// recurrent has time as the first axis. Its weights are two matrices for each
// direction of each layer, and then the biases in the same order.
func recurrent(n *node) []value {
	cell := cells[n.text("mode")]
	x := n.in("Input")
	weights := n.inputs["WeightList"]
	firsts := n.inputs["PreState"]
	layers := n.int("num_layers")
	directions := generic.Pick(n.flag("is_bidirec"), 2, 1)
	states := generic.Pick(cell.op.Cell == ops.LSTM, 2, 1)
	if len(weights)%(4*directions) != 0 || len(weights)/(4*directions) != layers || len(firsts) != states {
		graph.Failf("want 4 weights for each direction of %d layers, and %d states; got %d and %d",
			layers, states, len(weights), len(firsts))
	}
	if n.float("dropout_prob") != 0 && !n.flag("is_test") {
		graph.Failf(`only the form for inference is supported: set "is_test"`)
	}
	weights = generic.Map(weights, func(w value) value {
		gates := n.Node(ops.Split{Parts: len(cell.gates)}, w)
		return n.Concat(0, generic.Map(cell.gates, func(i int) value { return gates[i] })...)
	})
	biases := weights[len(weights)/2:]
	lasts := make([][]value, states)
	for layer := range layers {
		outputs := make([]value, directions)
		for d := range outputs {
			op := cell.op
			at := layer*directions + d
			products := n.Op(ops.MatMul{TransposeB: true}, x, weights[2*at])
			in := []value{n.Add(products, biases[2*at]), weights[2*at+1], biases[2*at+1]}
			for _, first := range firsts {
				in = append(in, n.Op(ops.Gather{}, first, ops.Int(at)))
			}
			op.Reverse = d == 1
			op.Lengths = n.in("SequenceLength") != nil
			if op.Lengths {
				in = append(in, n.in("SequenceLength"))
			}
			results := n.Node(op, in...)
			outputs[d] = results[0]
			for i := range lasts {
				lasts[i] = append(lasts[i], n.Unsqueeze(results[1+i], 0))
			}
		}
		x = n.Concat(2, outputs...)
	}
	lastStates := generic.Map(lasts, func(parts []value) value { return n.Concat(0, parts...) })
	return append([]value{x}, lastStates...)
}
