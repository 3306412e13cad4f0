package onnx

import (
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/format/onnxpb"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

func init() {
	register("",
		define("RNN", 1, recurrent(ops.RNN, "Tanh")),
		define("GRU", 3, recurrent(ops.GRU, "Sigmoid", "Tanh")),
		define("LSTM", 1, recurrent(ops.LSTM, "Sigmoid", "Tanh", "Tanh")),
	)
}

// gateFunctions has the defaults of each function, and how many parameters it takes.
var gateFunctions = map[string]struct {
	ops.Unary
	parameters int
}{
	"relu":            {ops.Relu, 0},
	"tanh":            {ops.Unary{Fn: ops.Tanh}, 0},
	"sigmoid":         {ops.Unary{Fn: ops.Sigmoid}, 0},
	"softsign":        {ops.Unary{Fn: ops.Softsign}, 0},
	"softplus":        {ops.Unary{Fn: ops.Softplus}, 0},
	"leakyrelu":       {ops.Unary{Fn: ops.LeakyRelu, Alpha: 0.01}, 1},
	"thresholdedrelu": {ops.Unary{Fn: ops.ThresholdedRelu, Alpha: 1}, 1},
	"elu":             {ops.Unary{Fn: ops.Elu, Alpha: 1}, 1},
	"affine":          {ops.Unary{Fn: ops.Affine, Alpha: 1}, 2},
	"scaledtanh":      {ops.Unary{Fn: ops.ScaledTanh, Alpha: 1, Beta: 1}, 2},
	"hardsigmoid":     {ops.Unary{Fn: ops.HardSigmoid, Alpha: 0.2, Beta: 0.5}, 2},
}

// activations returns a node's functions, each taking the parameters it needs
// from the front of the node's lists.
func (n *node) activations(defaults []string) []ops.Unary {
	names := defaults
	if a := n.attribute("activations", onnxpb.AttrStrings); a != nil {
		names = a.Strings
	}
	if len(names) < len(defaults) {
		graph.Failf("it has %d activations, want %d", len(names), len(defaults))
	}
	alphas := n.floats("activation_alpha")
	betas := n.floats("activation_beta")
	functions := make([]ops.Unary, len(names))
	for i, name := range names {
		f, ok := gateFunctions[strings.ToLower(name)]
		if !ok {
			graph.Failf("the activation %q is unknown", name)
		}
		if f.parameters > 0 && len(alphas) > 0 {
			f.Alpha = float64(alphas[0])
			alphas = alphas[1:]
		}
		if f.parameters > 1 && len(betas) > 0 {
			f.Beta = float64(betas[0])
			betas = betas[1:]
		}
		functions[i] = f.Unary
	}
	return functions
}

var directions = map[string][]bool{"forward": {false}, "reverse": {true}, "bidirectional": {false, true}}

func recurrent(cell ops.Cell, defaults ...string) func(*node) []value {
	return func(n *node) []value {
		reversed := choice(n, "direction", "forward", directions)
		functions := n.activations(slices.Repeat(defaults, len(reversed)))
		var parts [3][]value
		for d, reverse := range reversed {
			op := ops.Recurrent{
				Cell: cell, Clip: n.float("clip", 0), Reverse: reverse,
				ResetAfter: n.flag("linear_before_reset"), Coupled: n.flag("input_forget"),
			}
			copy(op.Activations[:], functions[d*len(defaults):][:len(defaults)])
			for i, y := range n.recur(op, d) {
				parts[i] = append(parts[i], n.Unsqueeze(y, -3))
			}
		}
		var outputs []value
		for _, part := range parts[:generic.Pick(cell == ops.LSTM, 3, 2)] {
			y := part[0]
			if len(part) > 1 {
				y = n.Concat(-3, part...)
			}
			if n.flag("layout") {
				y = n.MoveAxis(y, y.KnownRank(), -2, 0)
			}
			outputs = append(outputs, y)
		}
		return outputs
	}
}

// recur runs one direction, with time as the first axis.
func (n *node) recur(op ops.Recurrent, direction int) []value {
	// of returns this direction's part of an input of some rank.
	of := func(input, rank, axis int) value {
		whole := n.Ranked(n.in(input), rank)
		return n.Squeeze(n.Slice(whole, axis, direction, direction+1), axis)
	}
	x := n.Ranked(n.in(0), 3)
	weights := of(2, 3, 0)
	batchFirst := n.flag("layout")
	if batchFirst {
		x = n.Transpose(x, 1, 0, 2)
	}
	products := n.Op(ops.MatMul{TransposeB: true}, x, of(1, 3, 0))
	bias := n.expand(ops.Zero(x.DType), n.Dim(weights, 0))
	if n.optional(3) != nil {
		halves := n.Node(ops.Split{Parts: 2}, of(3, 2, 0))
		products = n.Add(products, halves[0])
		bias = halves[1]
	}
	in := []value{products, weights, bias}
	for state := range generic.Pick(op.Cell == ops.LSTM, 2, 1) {
		if n.optional(5+state) != nil {
			in = append(in, of(5+state, 3, generic.Pick(batchFirst, 1, 0)))
		} else {
			in = append(in, n.expand(ops.Zero(x.DType), n.Dim(x, 1), n.Dim(weights, 1)))
		}
	}
	op.Peepholes = op.Cell == ops.LSTM && n.optional(7) != nil
	if op.Peepholes {
		in = append(in, of(7, 2, 0))
	}
	op.Lengths = n.optional(4) != nil
	if op.Lengths {
		in = append(in, n.Ranked(n.in(4), 1))
	}
	return n.Node(op, in...)
}
