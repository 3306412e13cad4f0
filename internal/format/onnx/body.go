package onnx

import (
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/format/onnxpb"
	"github.com/skiff/skiff/internal/graph"
)

// body builds the part of a node that is a graph of its own.
type body struct {
	*node
	// use returns what stands here for a value of the graph around.
	use func(value) value
}

func (n *node) bodyIn(c *format.Closure) body {
	if c == nil {
		return body{n, c.Capture}
	}
	inner := *n
	inner.scope = n.scope.child()
	inner.inputs = nil
	inner.scope.closure = c
	return body{&inner, c.Capture}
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

// choose is [format.Choose] with bodies.
func (n *node) choose(condition value, then, otherwise func(b body) []value) []value {
	return format.Choose(&n.Builder, condition,
		func(c *format.Closure) []value { return then(n.bodyIn(c)) },
		func(c *format.Closure) []value { return otherwise(n.bodyIn(c)) })
}

// loopBody builds one trip. It returns whether to go on, the carried values, and then those to stack.
type loopBody func(b body, trip, going value, carried []value) []value

// loop is [format.Loop] with a body.
func (n *node) loop(limit, going value, initial []value, build loopBody) []value {
	inClosure := func(c *format.Closure, trip, going value, carried []value) []value {
		return build(n.bodyIn(c), trip, going, carried)
	}
	return format.Loop(&n.Builder, limit, going, initial, inClosure)
}

// repeat is loop for a number of trips that is known when it starts.
func (n *node) repeat(trips value, initial []value, build func(b body, trip value, carried []value) []value) []value {
	return n.loop(trips, truth(true), initial, func(b body, trip, going value, carried []value) []value {
		return append([]value{going}, build(b, trip, carried)...)
	})
}
