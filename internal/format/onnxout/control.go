package onnxout

import (
	"cmp"
	"slices"

	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	define(func(n *node, op ops.If) []value {
		outer := n.all(n.in[1:])
		branches := attrs{"then_branch": n.body(op.Then, outer), "else_branch": n.body(op.Else, outer)}
		return n.as("If", branches, n.in[0])
	})
	define(func(n *node, op ops.Loop) []value {
		own := 2 + op.Carried
		body := n.body(op.Body, n.all(n.in[own:]))
		return n.as("Loop", attrs{"body": body}, n.in[:own]...)
	})
	define((*node).fault)

	define((*node).collect)
	define(func(n *node, _ ops.Length) []value {
		if n.in[0].Kind == graph.Optional {
			has := n.one(graph.TensorType(tensor.Bool), "OptionalHasElement", nil, n.in[0])
			return just(n.Cast(has, tensor.Int64))
		}
		return n.as("SequenceLength", nil, n.in[0])
	})
	define(func(n *node, _ ops.ItemAt) []value {
		if n.in[0].Kind == graph.Optional {
			return n.as("OptionalGetElement", nil, n.in[0])
		}
		return n.as("SequenceAt", nil, n.in[0], n.scalar(n.in[1]))
	})
	define(func(n *node, _ ops.Splice) []value {
		if len(n.in) == 2 {
			return n.as("SequenceErase", nil, n.in[0], n.scalar(n.in[1]))
		}
		return n.as("SequenceInsert", nil, n.in[0], n.in[2], n.scalar(n.in[1]))
	})
	define(func(n *node, _ ops.Zip) []value {
		if n.in[0].Constant == nil || n.in[1].DType != tensor.Float32 {
			graph.Failf("ONNX has only maps of float32 with fixed keys")
		}
		keys := n.in[0].Constant.Load(n.budget)
		if keys.DType == tensor.String {
			return n.as("ai.onnx.ml.ZipMap", attrs{"classlabels_strings": keys.Strings}, n.in[1])
		}
		return n.as("ai.onnx.ml.ZipMap", attrs{"classlabels_int64s": graph.Values[int64](keys)}, n.in[1])
	})
}

// body converts a graph whose last inputs are values of the graph around it,
// which a body of ONNX reads by name. Its ports have no names for dimensions,
// which would claim to be those of the main graph.
func (n *node) body(g *graph.Graph, outer []*wire) *scope {
	g = channelsFirst(g)
	s := n.enter(g)
	own := len(g.Inputs) - len(outer)
	for _, v := range g.Inputs[:own] {
		s.wires[v] = n.fresh(cmp.Or(v.Name, "carried"))
		s.inputs = append(s.inputs, port{s.wires[v], format.RankOnly(v.Type)})
	}
	for i, v := range g.Inputs[own:] {
		s.wires[v] = outer[i]
	}
	for _, v := range g.Results() {
		s.outputs = append(s.outputs, port{s.result(s.wire(v)), format.RankOnly(v.Type)})
	}
	return s
}

// fault takes an item from an empty sequence, since ONNX has no way to fail.
func (n *node) fault(op ops.Fault) (out []value) {
	for _, t := range op.Types {
		if t.Kind != graph.Tensor {
			graph.Failf("%s", op.Reason)
		}
		item := graph.Type{DType: t.DType}
		empty := n.Op(ops.Collect{Kind: graph.Sequence, Item: item})
		never := n.Op(ops.ItemAt{Item: item}, empty, ops.Int(0))
		if t.Ranked {
			never = n.Reshape(never, slices.Repeat([]int{1}, t.Rank())...)
		}
		out = append(out, never)
	}
	return out
}

func (n *node) collect(op ops.Collect) []value {
	switch {
	case op.Kind == graph.Optional && len(n.in) == 0:
		return n.as("Optional", attrs{"type": op.Item})
	case op.Kind == graph.Optional:
		return n.as("Optional", nil, n.in...)
	case op.Kind == graph.Map || op.Item.Kind != graph.Tensor:
		graph.Failf("ONNX cannot make a %v", n.out[0].Type)
	case len(n.in) == 0:
		return n.as("SequenceEmpty", attrs{"dtype": op.Item.DType})
	}
	return n.as("SequenceConstruct", nil, n.in...)
}
