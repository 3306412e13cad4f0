package mnn

import (
	"cmp"
	"errors"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// maxDepth bounds the nesting of subgraphs, which may name themselves.
const maxDepth = 100

// converter is an entry of the table of operators.
type converter struct {
	schema  schema
	convert func(n *node) []value
	// objection names the form of the operator that o has, if it is not supported.
	objection func(o *operation) string
}

var table = map[string]converter{}

// define adds an operator, with the fields of its parameters.
func define[R value | []value](kind, parameters string, convert func(n *node) R) {
	table[kind] = converter{schema: fields(parameters), convert: func(n *node) []value {
		result := any(convert(n))
		if one, ok := result.(value); ok {
			return []value{one}
		}
		list, _ := result.([]value)
		return list
	}}
}

// except has the survey list some forms of an operator as unsupported.
func except(kind string, objection func(o *operation) string) {
	c := table[kind]
	c.objection = objection
	table[kind] = c
}

// tagged is a tensor as MNN sees it.
type tagged struct {
	value
	traits
}

// traits is what MNN keeps with a tensor beside its type.
type traits struct {
	layout layout
	array  *array // nil unless the tensor stands for a TensorArray
}

// laidOut tags a tensor that is no TensorArray.
func laidOut(v value, l layout) tagged { return tagged{v, traits{layout: l}} }

// declared stands for the layout that an Input operator states.
const declared layout = -1

// scope is one conversion of a network.
type scope struct {
	*importer
	*network
	tensors map[int]tagged
	depth   int
}

// convert converts g, given its inputs.
func (im *importer) convert(g *network, inputs map[int]tagged, depth int) *scope {
	if depth > maxDepth {
		refuse(errors.New("subgraphs nest too deeply, or one runs itself"))
	}
	s := &scope{importer: im, network: g, tensors: inputs, depth: depth}
	for _, o := range g.ops {
		im.credit--
		if im.credit < 0 {
			refuse(errors.New("loops nest too deeply for the shapes of their values to be found"))
		}
		s.convertNode(o)
	}
	return s
}

func (s *scope) find(index int) tagged {
	t, ok := s.tensors[index]
	if !ok {
		graph.Failf("nothing defines the tensor %q", s.name(index))
	}
	return t
}

// node is what a converter works on. Its record is the operator's parameters.
type node struct {
	ops.Builder
	record
	scope  *scope
	op     *operation
	inputs []tagged
	// tag is the layout of the outputs, at first that of the first input. An
	// operator whose outputs differ in it, or may be arrays, sets tags.
	tag  layout
	tags []traits
}

func (s *scope) convertNode(o *operation) {
	n := &node{Builder: ops.Builder{Origin: o.origin()}, record: o.parameters, scope: s, op: o}
	defer graph.Blame(o.origin)
	for _, index := range o.inputs {
		if index < 0 { // an optional input that is left out
			n.inputs = append(n.inputs, tagged{})
		} else {
			n.inputs = append(n.inputs, s.find(index))
		}
	}
	if len(n.inputs) > 0 {
		n.tag = n.inputs[0].layout
	}
	var outputs []value
	if n.hasRanges() {
		outputs = n.convertCalibrated(table[o.kind].convert)
	} else {
		outputs = table[o.kind].convert(n)
	}
	if len(outputs) < len(o.outputs) {
		graph.Failf("it has %d outputs, but gives %d", len(o.outputs), len(outputs))
	}
	for i, index := range o.outputs {
		t := laidOut(n.settle(outputs[i], 4), n.tag)
		if i < len(n.tags) {
			t.traits = n.tags[i]
		}
		s.tensors[index] = t
	}
}

// settle returns a small value as a constant, if it is within some steps of
// constants. MNN's converter computes axes and ranks, which converters here must know.
func (n *node) settle(v value, steps int) value {
	if v.Node == nil || steps == 0 || !v.Static() || !graph.Int(graph.MaxElems).AtLeast(v.Size()) {
		return v
	}
	if _, fixed := graph.Numbers(v.Elems); fixed && v.Elems != nil {
		elements := generic.Map(v.Elems, graph.Dim.Int64)
		return ops.Filled(v.DType, elements, ops.MustBeKnown(v.Type)...)
	}
	if len(v.Node.Out) > 1 || !ops.Foldable(v.Node.Op) {
		return v
	}
	var in []*graph.Array
	for _, operand := range v.Node.In {
		operand = n.settle(operand, steps-1)
		if operand.Data == nil {
			return v
		}
		in = append(in, operand.Data)
	}
	return graph.Const(ops.Evaluate(v.Node.Op, in, n.scope.budget)[0])
}

// optional returns an input, or nil if it is left out.
func (n *node) optional(i int) value {
	if i < len(n.inputs) {
		return n.inputs[i].value
	}
	return nil
}

// in returns an input that is required.
func (n *node) in(i int) value {
	if n.optional(i) == nil {
		graph.Failf("input %d is missing", i)
	}
	return n.inputs[i].value
}

// inOr returns an input, or fallback if it is left out.
func (n *node) inOr(i int, fallback value) value {
	return cmp.Or(n.optional(i), fallback)
}

// all returns the inputs, of which there must be some.
func (n *node) all() []value {
	values := make([]value, max(len(n.inputs), 1))
	for i := range values {
		values[i] = n.in(i)
	}
	return values
}

// fixed returns the integers in an input that the converter cannot do without.
func (n *node) fixed(i int) []int {
	numbers, ok := n.in(i).Ints()
	if !ok {
		graph.Failf("input %d must be integers that are known before the model runs", i)
	}
	return numbers
}

// fixedOr returns the one integer in an input, or fallback if it is left out.
func (n *node) fixedOr(i, fallback int) int {
	if n.optional(i) == nil {
		return fallback
	}
	numbers := n.fixed(i)
	if len(numbers) != 1 {
		graph.Failf("input %d is %v, want one number", i, n.in(i).Type)
	}
	return numbers[0]
}

func init() {
	define("Input", "dims dtype=1 dformat=2", inputOp)
	define("Const", blobFields, constOp)
	define("TrainableParam", blobFields, constOp)
}

func inputOp(n *node) value {
	if len(n.op.outputs) != 1 {
		graph.Failf("it has %d outputs, want 1", len(n.op.outputs))
	}
	t := n.scope.find(n.op.outputs[0])
	n.tag = generic.Pick(t.layout == declared, n.layout("dformat"), t.layout)
	n.tags = []traits{{n.tag, t.array}}
	return t.value
}

func constOp(n *node) value {
	n.tag = n.layout("dataFormat")
	v := n.named(n.scope.blob(n.op, n.record), "value")
	if v.Data != nil && v.DType == tensor.Int32 {
		return ops.Filled(tensor.Int64, graph.Values[int64](v.Data), v.Data.Dims...)
	}
	return n.Cast(v, working(v.DType))
}
