package expr

import (
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// RecurrentWeights are those of [LSTM] or [GRU], with the gates in PyTorch's order.
type RecurrentWeights struct {
	// Input is [gates·hidden, features], and Hidden is [gates·hidden, hidden].
	Input, Hidden *Var
	// InputBias and HiddenBias are [gates·hidden].
	InputBias, HiddenBias *Var
}

// RecurrentOptions are the settings of [LSTM] and [GRU]. The zero value is the usual.
type RecurrentOptions struct {
	// Hidden and an LSTM's Cell are the first states, [batch, hidden]. Nil means zeros.
	Hidden, Cell *Var
	// Lengths, if set, has an integer for each sequence. Outputs past it are zero.
	Lengths *Var
	// Reverse runs from the end of each sequence to its start.
	Reverse bool
}

// LSTM runs over x [batch, steps, features], with the gates input, forget,
// candidate and output. It returns every hidden state, [batch, steps, hidden], and
// the last states.
func LSTM(x *Var, weights RecurrentWeights, options RecurrentOptions) (outputs, hidden, cell *Var) {
	out := recur(ops.Recurrent{Cell: ops.LSTM}, []int{0, 3, 1, 2}, x, weights, options, options.Hidden, options.Cell)
	return out[0], out[1], out[2]
}

// GRU is [LSTM] for the gates reset, update and candidate. The reset gate applies
// after the recurrent product, as in PyTorch.
func GRU(x *Var, weights RecurrentWeights, options RecurrentOptions) (outputs, hidden *Var) {
	if options.Cell != nil {
		panic(misuse("GRU", "only an LSTM has a cell"))
	}
	out := recur(ops.Recurrent{Cell: ops.GRU, ResetAfter: true}, []int{1, 0, 2}, x, weights, options, options.Hidden)
	return out[0], out[1]
}

// recur applies op, whose gate i is the weights' gate order[i].
func recur(op ops.Recurrent, order []int, x *Var, w RecurrentWeights, options RecurrentOptions, states ...*Var) []*Var {
	op.Activations = [3]ops.Unary{{Fn: ops.Sigmoid}, {Fn: ops.Tanh}, {Fn: ops.Tanh}}
	op.Reverse = options.Reverse
	op.Lengths = options.Lengths != nil
	optional := append(slices.Clone(states), options.Lengths)
	optional = slices.DeleteFunc(optional, func(v *Var) bool { return v == nil })
	required := []*Var{x, w.Input, w.Hidden, w.InputBias, w.HiddenBias}
	o := operation{name: op.Name(), in: append(required, optional...)}
	o.build = func(b *ops.Builder, in []value) []value {
		x, rest := in[0], in[5:]
		checkRecurrent(len(order), x, in[1:5])
		reorder := func(v value) value {
			gates := b.Node(ops.Split{Parts: len(order)}, v)
			return b.Concat(0, ops.Permute(gates, order)...)
		}
		products := b.Op(ops.MatMul{TransposeB: true}, b.Transpose(x, 1, 0, 2), reorder(in[1]))
		operands := []value{b.Add(products, reorder(in[3])), reorder(in[2]), reorder(in[4])}
		for _, state := range states {
			if state != nil {
				operands = append(operands, rest[0])
				rest = rest[1:]
				continue
			}
			shape := b.Concat(0, b.Dims(x, 0, 1), b.Dims(in[2], 1, 2))
			operands = append(operands, b.Op(ops.Expand{}, ops.Like(x, 0), shape))
		}
		out := b.Node(op, append(operands, rest...)...)
		return append([]value{b.Transpose(out[0], 1, 0, 2)}, out[1:]...)
	}
	return o.results()
}

func checkRecurrent(gates int, x value, weights []value) {
	if rankOf(x) != 3 || rankOf(weights[1]) != 2 {
		graph.Failf("the input is %v and the hidden weights are %v, want [batch, steps, features] and a matrix",
			x.Type, weights[1].Type)
	}
	hidden := weights[1].Dims[1]
	wide := hidden.Mul(graph.Int(gates))
	for i, want := range [][]graph.Dim{{wide, x.Dims[2]}, {wide, hidden}, {wide}, {wide}} {
		if dimsDiffer(weights[i].Dims, want) {
			field := [...]string{"Input", "Hidden", "InputBias", "HiddenBias"}[i]
			graph.Failf("the weights' %s is %v, want %s for the input %v",
				field, weights[i].Type, graph.FormatDims(want), x.Type)
		}
	}
}
