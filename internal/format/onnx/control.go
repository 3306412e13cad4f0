package onnx

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/format/onnxpb"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	register("",
		define("If", 1, branch),
		define("Loop", 1, loop),
		define("Scan", 8, scan),
	)
}

func branch(n *node) []value {
	then := n.subgraph("then_branch")
	otherwise := n.subgraph("else_branch")
	return n.choose(n.in(0),
		func(b body) []value { return b.run(then) },
		func(b body) []value { return b.run(otherwise) })
}

func loop(n *node) []value {
	g := n.subgraph("body")
	condition := n.optional(1)
	initial := n.rest(2)
	limit := n.inOr(0, ops.Filled(tensor.Int64, []int64{math.MaxInt64}))
	// A body may take an optional and give what it holds.
	wrapped := make([]bool, len(initial))
	outputs := n.loop(limit, n.inOr(1, truth(true)), initial, func(b body, trip, going value, carried []value) []value {
		arguments := []value{b.asDeclared(trip, g, 0), b.asDeclared(going, g, 1)}
		results := b.run(g, append(arguments, carried...)...)
		if condition == nil && len(results) > 0 {
			results[0] = going
		}
		for i := range min(len(carried), len(results)-1) {
			wrapped[i] = carried[i].Kind == graph.Optional && results[1+i].Kind != graph.Optional
			if wrapped[i] {
				results[1+i] = b.collect(graph.Optional, results[1+i].Type, results[1+i])
			}
		}
		return results
	})
	for i := range wrapped {
		if wrapped[i] {
			outputs[i] = n.item(outputs[i], ops.Int(0))
		}
	}
	return outputs
}

// asDeclared makes a list of a scalar, for a body that says that it takes one.
func (n *node) asDeclared(x value, g *onnxpb.Graph, input int) value {
	if input < len(g.Inputs) && g.Inputs[input].Type != nil && len(g.Inputs[input].Type.Dims) == 1 {
		return n.Unsqueeze(x, 0)
	}
	return x
}

func scan(n *node) []value {
	in := n.rest(generic.Pick(n.opset < 9, 1, 0))
	states := len(in) - n.count("num_scan_inputs")
	if states < 0 {
		graph.Failf("num_scan_inputs is more than its %d inputs", len(in))
	}
	if n.opset >= 9 {
		return n.scan(in[:states], in[states:], "scan_input_directions")
	}
	return n.batchedScan(in, states)
}

// batchedScan is the first Scan, which had a batch axis, and a length for each sequence.
func (n *node) batchedScan(in []value, states int) []value {
	lengths := n.optional(0)
	return n.repeat(n.Dim(in[0], 0), nil, func(b body, row value, _ []value) []value {
		example := make([]value, len(in))
		for i, v := range in {
			example[i] = b.Op(ops.Gather{}, b.use(v), row)
			if i >= states && lengths != nil {
				length := b.Op(ops.Gather{}, b.use(lengths), row)
				example[i] = b.cut(example[i], 0, ops.Ints(0), b.list(length))
			}
		}
		results := b.scan(example[:states], example[states:], "directions")
		for i := states; i < len(results) && lengths != nil; i++ {
			longest := b.Dim(b.use(in[states]), 1)
			missing := b.Sub(longest, b.Dim(results[i], 0))
			amounts := b.Concat(0, ops.Ints(0), missing)
			results[i] = b.Op(ops.Pad{}, results[i], amounts, ops.Zero(results[i].DType), ops.Ints(0))
		}
		return results
	})
}

func (n *node) scan(states, sequences []value, directions string) []value {
	g := n.subgraph("body")
	axes := n.listed("scan_input_axes", len(sequences))
	backward := n.listed(directions, len(sequences))
	trips := n.Dim(sequences[0], axes[0])
	for i, v := range sequences[1:] {
		other := n.Dim(v, axes[1+i])
		if trips.Elems != nil && other.Elems != nil && trips.Elems[0].Differs(other.Elems[0]) {
			graph.Failf("the sequences have the lengths %v and %v", trips.Elems[0], other.Elems[0])
		}
	}
	outputs := n.repeat(trips, states, func(b body, trip value, carried []value) []value {
		arguments := slices.Clone(carried)
		for i, v := range sequences {
			index := generic.Pick(backward[i] != 0, b.Sub(ops.Int(-1), trip), trip)
			arguments = append(arguments, b.Op(ops.Gather{Axis: axes[i]}, b.use(v), index))
		}
		return b.run(g, arguments...)
	})
	stacks := outputs[len(states):]
	outputAxes := n.listed("scan_output_axes", len(stacks))
	prepended := n.listed("scan_output_directions", len(stacks))
	for i := range stacks {
		if prepended[i] != 0 {
			stacks[i] = n.Reverse(stacks[i], 0)
		}
		if outputAxes[i] != 0 {
			stacks[i] = n.MoveAxis(stacks[i], stacks[i].KnownRank(), 0, outputAxes[i])
		}
	}
	return outputs
}

// listed returns an attribute of so many numbers, which are 0 by default.
func (n *node) listed(name string, count int) []int {
	list := n.ints(name)
	if list != nil && len(list) != count {
		graph.Failf("attribute %q is %v, want %d numbers", name, list, count)
	}
	return generic.Pick(list == nil, make([]int, count), list)
}
