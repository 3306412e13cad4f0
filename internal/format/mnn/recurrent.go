package mnn

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

func init() {
	define("LSTM", "outputCount", func(n *node) []value { return n.recurrent(ops.LSTM) })
	except("LSTM", func(o *operation) string { return generic.Pick(len(o.inputs) < 4, "Caffe's", "") })
	define("RNN", "outputCount", func(n *node) []value { return n.recurrent(ops.RNN) })
	define("RNNSequenceGRU", "numUnits isBidirectionalRNN linearBeforeReset keepAllOutputs", sequenceGRU)
}

func cellOf(cell ops.Cell, reverse bool) ops.Recurrent {
	sigmoid := ops.Unary{Fn: ops.Sigmoid}
	tanh := ops.Unary{Fn: ops.Tanh}
	first := generic.Pick(cell == ops.RNN, tanh, sigmoid)
	return ops.Recurrent{Cell: cell, Reverse: reverse, Activations: [3]ops.Unary{first, tanh, tanh}}
}

// recur runs a cell from first states, which are zero where they are nil.
func (n *node) recur(op ops.Recurrent, products, weights, bias value, states ...value) []value {
	zero := ops.Like(products, 0)
	hidden := n.Dim(weights, 1)
	noBias := n.expand(zero, n.Dim(weights, 0))
	in := []value{products, weights, cmp.Or(bias, noBias)}
	for _, state := range states {
		first := zero
		if state != nil {
			first = n.ReshapeTo(state, ops.Ints(-1), hidden)
		}
		shape := n.Concat(0, n.Dim(products, 1), hidden)
		in = append(in, n.expand(first, shape))
	}
	return n.Node(op, in...)
}

// directions joins the outputs of one direction or two, as ONNX does.
func (n *node) directions(count int, run func(direction int) []value) (outputs []value) {
	var parts [3][]value
	for d := range count {
		for i, y := range run(d) {
			parts[i] = append(parts[i], n.Unsqueeze(y, -3))
		}
	}
	for _, part := range parts {
		if part != nil {
			outputs = append(outputs, n.Concat(-3, part...))
		}
	}
	return outputs
}

// directed returns one direction's part of an optional input.
func (n *node) directed(input, direction int) value {
	if n.optional(input) == nil {
		return nil
	}
	return n.At(n.in(input), 0, direction)
}

// recurrent takes ONNX's inputs, with the two biases summed and no lengths.
func (n *node) recurrent(cell ops.Cell) []value {
	count := n.Ranked(n.in(1), 3).Dims[0]
	if count != graph.Int(1) && count != graph.Int(2) {
		graph.Failf("it has %v directions, want 1 or 2", count)
	}
	return n.directions(count.Int(), func(d int) []value {
		x := n.Ranked(n.in(0), 3)
		products := n.Op(ops.MatMul{TransposeB: true}, x, n.directed(1, d))
		products = n.Plus(products, n.directed(3, d))
		states := []value{n.directed(4, d), n.directed(5, d)}
		if cell != ops.LSTM {
			states = states[:1]
		}
		return n.recur(cellOf(cell, d == 1), products, n.At(n.in(2), 0, d), nil, states...)
	})
}

// sequenceGRU has five inputs for each direction: the weights and the bias of the
// gates, those of the candidate, and the recurrent bias. The weights have rows for
// the input and then for the state.
func sequenceGRU(n *node) []value {
	count := generic.Pick(n.flag("isBidirectionalRNN"), 2, 1)
	hidden := n.int("numUnits")
	outputs := n.directions(count, func(d int) []value {
		op := cellOf(ops.GRU, d == 1)
		at := 1 + 5*d
		op.ResetAfter = n.flag("linearBeforeReset")
		weights := n.Concat(1, n.in(at), n.in(at+2))
		bias := n.Concat(0, n.list(n.in(at+1)), n.list(n.in(at+3)))
		x := n.Ranked(n.in(0), 3)
		ofInput := n.Slice(weights, 0, 0, -hidden)
		products := n.Add(n.Op(ops.MatMul{}, x, ofInput), bias)
		ofState := n.Transpose(n.Slice(weights, 0, -hidden, toEnd), 1, 0)
		stateBias := n.list(n.in(at + 4))
		return n.recur(op, products, ofState, stateBias, n.directed(1+5*count, d))
	})
	return generic.Pick(n.flag("keepAllOutputs"), outputs, outputs[1:])
}

// MNN's converter unfolds an LSTM or a GRU into a loop, whose inputs are the trip,
// the condition, the shape of the sequence, its products with the weights, and the
// states. These are the bodies, as spell gives them.
var (
	cellSteps = map[bool]string{
		false: "SliceTf(in3,Concat(mul(SliceTf(in2,1),in0),0,0,0))",
		true:  "SliceTf(in3,Concat(mul(SliceTf(in2,1),sub(sub(SliceTf(in2,0),1),in0)),0,0,0))",
	}
	lstmBody = strings.NewReplacer("CELL", lstmCell).Replace(lstmState + ";CELL;" + lstmState)
	gruBody  = strings.NewReplacer("NEW", gruCandidate).Replace(gruState + ";" + gruState)
)

const (
	lstmCell     = "add(mul(sigmoid(GATES0),tanh(GATES3)),mul(sigmoid(GATES2),in5))"
	lstmState    = "mul(tanh(CELL),sigmoid(GATES1))"
	gruCandidate = "tanh(add(Slice(STEP)2,mul(sigmoid(add(Slice(STEP)1,Slice(STATE)1)),Slice(STATE)2)))"
	gruState     = "sub(NEW,mul(sigmoid(add(Slice(STEP)0,Slice(STATE)0)),sub(NEW,in4)))"
)

// spell writes the outputs of a short body as formulas that leave out shapes, and
// returns its last convolution.
func spell(body *network) (outputs []string, product *operation) {
	const maxOps, maxLength = 100, 4 << 10
	if len(body.ops) > maxOps || len(body.outputs) > maxOps {
		return nil, nil
	}
	formulas := map[int]string{}
	for _, o := range body.ops {
		var in []string
		for _, index := range o.inputs[:min(len(o.inputs), 4)] {
			in = append(in, formulas[index])
		}
		if o.kind == "Convolution" {
			if product != nil || activationOf(o.parameters.child("common", planarFields)).Fn != ops.Same {
				return nil, nil
			}
			product = o
		}
		name := spellOperation(body, o, in)
		for i, index := range o.outputs[:min(len(o.outputs), 4)] {
			formulas[index] = name[:min(len(name), maxLength)] + generic.Pick(len(o.outputs) > 1, fmt.Sprint(i), "")
		}
	}
	for _, index := range body.outputs {
		outputs = append(outputs, formulas[index])
	}
	return outputs, product
}

// The names in formulas: of a UnaryOp by its function, and of a BinaryOp by that and its activation.
var (
	unaryNames  = map[int]string{29: "sigmoid", 30: "tanh"}
	binaryNames = map[[2]int]string{{0, 0}: "add", {1, 0}: "sub", {2, 0}: "mul"}
)

// spellOperation returns the formula of one of a body's operators, given those of its inputs.
func spellOperation(body *network, o *operation, in []string) string {
	name, p := o.kind, o.parameters
	switch o.kind {
	case "Input":
		output := append(o.outputs, -1)[0]
		name = fmt.Sprint("in", slices.Index(body.inputs, output))
	case "Const":
		name = strings.Trim(fmt.Sprint(p.ints("int32s"), p.floats("float32s")), "[] ")
	case "Reshape", "Unsqueeze", "Identity", "ConvertTensor":
		return append(in, "")[0]
	case "SliceTf":
		in = in[:min(len(in), 2)]
	case "BinaryOp":
		name = binaryNames[[2]int{p.int("opType"), p.int("activationType")}]
	case "UnaryOp":
		name = unaryNames[p.int("opType")]
	}
	if in == nil {
		return name
	}
	return name + "(" + strings.Join(in, ",") + ")"
}

// recurrence returns the outputs of a loop as those of one recurrent operator, or
// nil if it is not an unfolded one.
func (n *node) recurrence(body *network) []value {
	outputs, product := spell(body)
	trips, _ := n.in(0).Contents()
	dims, _ := n.inOr(2, ops.Int(0)).Contents()
	going, _ := n.in(1).Scalar()
	if product == nil || len(trips) != 1 || len(dims) != 3 || !trips[0].Equal(dims[0]) || going != 1 {
		return nil
	}
	for reverse, step := range cellSteps {
		const state = "Convolution(in4)"
		gates := "Slice(add(" + step + "," + state + "))"
		parts := strings.NewReplacer("STEP", step, "STATE", state, "GATES", gates)
		switch spelled := strings.Join(outputs, ";"); {
		case len(n.inputs) == 6 && spelled == "1;in2;in3;"+parts.Replace(lstmBody):
			return n.refold(cellOf(ops.LSTM, reverse), product)
		case len(n.inputs) == 5 && spelled == "1;in2;in3;"+parts.Replace(gruBody):
			op := cellOf(ops.GRU, reverse)
			op.ResetAfter = true
			return n.refold(op, product)
		}
	}
	return nil
}

func (n *node) refold(op ops.Recurrent, product *operation) []value {
	layer := &node{Builder: n.Builder, record: product.parameters, scope: n.scope, op: product}
	f, bias := layer.filters()
	outputCount := layer.child("common", planarFields).int("outputCount")
	dims := filterDims(f.count, outputCount, 1, []int{1}, false)
	in := n.all()
	stepsAndBatch := n.Slice(n.in(2), 0, 0, 2)
	products := cmp.Or(rowsOf(in[3], nchw), in[3])
	products = n.ReshapeTo(products, stepsAndBatch, ops.Ints(dims[0]))
	results := n.recur(op, products, f.shaped(dims[:2]...), bias, in[4:]...)
	if op.Reverse { // a loop stacks in the order of its trips
		results[0] = n.Reverse(results[0], 0)
	}
	outputs := in[2:4]
	added := generic.Pick(op.Cell == ops.LSTM, []int{-3}, []int{-2, -1})
	for _, y := range append(results[1:], results[0]) {
		outputs = append(outputs, n.Unsqueeze(y, added...))
	}
	n.tag = nchw
	return outputs
}
