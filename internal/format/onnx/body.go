package onnx

import (
	"errors"
	"slices"

	"github.com/skiff/skiff/internal/format/onnxpb"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// closure gives a body an input for each outer value that it uses.
type closure struct {
	symbols      graph.Scope
	outer, inner []value
	captured     map[value]value
}

func (c *closure) capture(v value) value {
	if v == nil || v.Constant != nil {
		return v
	}
	if c.captured[v] == nil {
		if _, fixed := graph.Numbers(v.Elems); fixed && v.Elems != nil && v.Static() {
			c.captured[v] = settled(v)
		} else {
			c.captured[v] = c.symbols.Input(v.Name, v.Type)
			c.outer, c.inner = append(c.outer, v), append(c.inner, c.captured[v])
		}
	}
	return c.captured[v]
}

// settled returns shape arithmetic whose elements are all numbers as a constant,
// since an input would lose them.
func settled(v value) value {
	elements := make([]int64, len(v.Elems))
	for i, d := range v.Elems {
		elements[i] = d.Int64()
	}
	return ops.Filled(v.DType, elements, ops.MustBeKnown(v.Type)...)
}

// body builds the part of a node that is a graph of its own.
type body struct {
	*node
	// use returns what stands here for a value of the graph around.
	use func(value) value
}

func (n *node) newBody() (body, *closure) {
	inner := *n
	inner.scope, inner.inputs = n.scope.child(), nil
	c := &closure{captured: map[value]value{}}
	inner.scope.closure = c
	return body{&inner, c.capture}, c
}

// run converts a subgraph in place, and returns its outputs.
func (n *node) run(g *onnxpb.Graph, arguments ...value) []value {
	// Before IR 4, initializers were listed after the inputs.
	if extra := len(g.Inputs) - len(arguments); extra < 0 || extra > len(g.Initializers) {
		graph.Failf("the subgraph has %d inputs, want %d", len(g.Inputs), len(arguments))
	}
	inputs := map[string]value{}
	for i, v := range arguments {
		inputs[g.Inputs[i].Name] = v
	}
	return n.scope.convert(g, inputs)
}

func graphOf(inputs, results []value) *graph.Graph {
	outputs := make([]graph.Output, len(results))
	for i, v := range results {
		outputs[i].Value = v
	}
	return graph.New(inputs, outputs)
}

// branch builds one of two ways to get some values.
type branch func(b body) []value

// choose returns the values of one branch or the other. A branch that does not
// fit the shapes at hand is an error only if it is taken.
func (n *node) choose(condition value, then, otherwise branch) []value {
	if holds, ok := known(condition); ok && condition.DType == tensor.Bool {
		return pick(holds != 0, then, otherwise)(body{n, func(v value) value { return v }})
	}
	b, c := n.newBody()
	yes, yesErr := b.attempt(then)
	no, noErr := b.attempt(otherwise)
	switch {
	case yesErr != nil && noErr != nil:
		graph.Check(yesErr)
	case yesErr != nil:
		yes = b.fault(yesErr, no)
	case noErr != nil:
		no = b.fault(noErr, yes)
	}
	op := ops.If{Then: graphOf(c.inner, yes), Else: graphOf(c.inner, no)}
	return n.Node(op, slices.Concat([]value{condition}, c.outer)...)
}

func (b body) attempt(build branch) (results []value, err error) {
	func() {
		defer graph.Catch(&err)
		results = build(b)
	}()
	if errors.As(err, new(refusal)) || errors.As(err, new(*graph.PanicError)) {
		graph.Check(err)
	}
	return results, err
}

// fault returns values that are like others, but fail when they are computed.
func (b body) fault(err error, others []value) []value {
	op := ops.Fault{Reason: err.Error()}
	for _, v := range others {
		op.Types = append(op.Types, rankOnly(v.Type))
	}
	return b.Node(op)
}

// step builds one trip of a loop. It returns whether to go on, the carried
// values for the next trip, and then tensors to stack.
type step func(b body, trip, going value, carried []value) []value

// loop returns the last carried values, and then the stacks. The body is built
// for the types of the first trip, and again for less and less until what it
// assumes of its inputs is true of its outputs.
func (n *node) loop(limit, going value, initial []value, build step) []value {
	types := make([]graph.Type, len(initial))
	for i, v := range initial {
		types[i] = v.Type
	}
	for {
		b, c := n.newBody()
		inputs := []value{c.symbols.Input("trip", graph.TensorType(tensor.Int64)), c.symbols.Input("going", graph.TensorType(tensor.Bool))}
		for _, t := range types {
			inputs = append(inputs, c.symbols.Input("", t))
		}
		results := build(b, inputs[0], inputs[1], inputs[2:])
		if len(results) < 1+len(initial) {
			graph.Failf("the body has too few outputs for %d carried values", len(initial))
		}
		results[0] = b.scalar(results[0])
		stable := true
		for i := range types {
			stable = !loosen(&types[i], inputs[2+i], results[1+i]) && stable
		}
		if stable {
			op := ops.Loop{Body: graphOf(slices.Concat(inputs, c.inner), results), Carried: len(initial)}
			return n.Node(op, slices.Concat([]value{n.scalar(limit), n.scalar(going)}, initial, c.outer)...)
		}
	}
}

// loosen takes from t, the type of a trip's input, what is not true of the next
// trip's. It reports whether there was any such thing.
func loosen(t *graph.Type, current, next value) (changed bool) {
	if !t.Ranked {
		return false
	}
	if t.Rank() != next.Rank() {
		t.Ranked, t.Dims = false, nil
		return true
	}
	t.Dims = slices.Clone(t.Dims)
	for axis, d := range t.Dims {
		if d != graph.Unknown && !current.Dims[axis].Equal(next.Dims[axis]) {
			t.Dims[axis], changed = graph.Unknown, true
		}
	}
	return changed
}

// repeat is loop for a number of trips that is known when it starts.
func (n *node) repeat(trips value, initial []value, build func(b body, trip value, carried []value) []value) []value {
	return n.loop(trips, truth(true), initial, func(b body, trip, going value, carried []value) []value {
		return append([]value{going}, build(b, trip, carried)...)
	})
}
