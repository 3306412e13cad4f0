package onnxout

import (
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() { define((*node).recurrent) }

// gateParameters has how many parameters each function that a cell may use takes.
var gateParameters = map[string]int{
	"Relu": 0, "Tanh": 0, "Sigmoid": 0, "Softsign": 0, "Softplus": 0,
	"LeakyRelu": 1, "ThresholdedRelu": 1, "Elu": 1, "Affine": 2, "ScaledTanh": 2, "HardSigmoid": 2,
}

func cellAttrs(op ops.Recurrent, hidden int) attrs {
	var names []string
	var parameters [2][]float64
	for _, f := range op.Activations[:1+op.Cell] {
		if f.Fn == ops.Same {
			f = ops.Unary{Fn: ops.Affine, Alpha: 1}
		}
		count, known := gateParameters[f.Name()]
		names = append(names, f.Name())
		if !known {
			graph.Failf("with the activation %s", f.Name())
		}
		for i, x := range []float64{f.Alpha, f.Beta}[:count] {
			parameters[i] = append(parameters[i], x)
		}
	}
	a := attrs{"hidden_size": hidden, "activations": names, "direction": generic.Pick(op.Reverse, "reverse", "forward")}
	for i, name := range []string{"activation_alpha", "activation_beta"} {
		if parameters[i] != nil {
			a[name] = parameters[i]
		}
	}
	if op.Clip != 0 {
		a["clip"] = op.Clip
	}
	switch op.Cell {
	case ops.GRU:
		a["linear_before_reset"] = op.ResetAfter
	case ops.LSTM:
		a["input_forget"] = op.Coupled
	}
	return a
}

func (n *node) recurrent(op ops.Recurrent) []value {
	if rankOf(n.in[1]) != 2 || !n.in[1].Dims[1].IsConst() {
		graph.Failf("the size of the state is not known before the run")
	}
	hidden := n.in[1].Dims[1].Int()
	states := len(n.out) - 1
	x, weights, bias := n.unmultiplied(n.in[0], hidden*op.Cell.Gates())
	// ONNX has an axis for the directions.
	in := []value{x, n.Unsqueeze(weights, 0), n.Unsqueeze(n.in[1], 0), nil, nil}
	in[3] = n.Unsqueeze(n.Concat(0, bias, n.in[2]), 0)
	if op.Lengths {
		in[4] = n.Cast(n.in[len(n.in)-1], tensor.Int32)
	}
	peepholes := generic.Pick(op.Peepholes && op.Cell == ops.LSTM, 1, 0)
	for _, v := range n.in[3 : 3+states+peepholes] {
		in = append(in, n.Unsqueeze(v, 0))
	}
	types := slices.Repeat([]graph.Type{{DType: x.DType}}, len(n.out))
	out := n.make(types, op.Name(), cellAttrs(op, hidden), in...)
	for i, v := range out {
		// ONNX Runtime ends an empty sequence with zeros, and not with its first state.
		out[i] = n.Squeeze(v, generic.Pick(i == 0, 1, 0))
		if i > 0 && op.Lengths && !isZero(n.in[2+i]) {
			empty := n.Op(ops.Equal, in[4], ops.Like(in[4], 0))
			out[i] = n.Where(n.Unsqueeze(empty, 1), n.in[2+i], out[i])
		}
	}
	return out
}

// unmultiplied returns the input, the weights and the bias that made a cell's
// products, since ONNX's cells do that themselves.
func (n *node) unmultiplied(products value, width int) (x, weights, bias value) {
	zeros := ops.Filled(products.DType, make([]float64, width), width)
	x, bias = products, zeros
	if source := original(x); graph.EqualDims(source.Dims, x.Dims) {
		x = source
	}
	if terms := operands(x, ops.Add); terms != nil && terms[1].Rank() == 1 && axisOf(terms[1], x) == 2 {
		x, bias = terms[0], terms[1]
	}
	if op, ok := graph.Producer[ops.MatMul](x); ok && x.Node.In[0].Rank() == 3 && x.Node.In[1].Rank() == 2 {
		return x.Node.In[0], n.right(ops.MatMul{TransposeB: !op.TransposeB}, x.Node.In[1]), bias
	}
	positions := n.UpTo(ops.Int(width))
	identity := n.Op(ops.Equal, n.Unsqueeze(positions, 1), positions)
	return products, n.Cast(identity, x.DType), zeros
}
