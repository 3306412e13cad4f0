package ops_test

import (
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

var _ = table(func() []testCase {
	// body returns a graph of which only the types count.
	body := func(inputs int, outputs ...graph.Type) *graph.Graph {
		g := &graph.Graph{Inputs: make([]ops.Value, inputs)}
		for _, t := range outputs {
			g.Outputs = append(g.Outputs, graph.Output{Value: &graph.Value{Type: t}})
		}
		return g
	}
	floats := func(dims ...int) graph.Type { return graph.TensorType(tensor.Float32, graph.Dims(dims)...) }
	open := graph.TensorType(tensor.Float32, graph.Named("n"), graph.Int(3))
	truth := graph.TensorType(tensor.Bool)
	unranked := graph.Type{DType: tensor.Int32}
	several := graph.Type{Kind: graph.Sequence, Item: &unranked}
	branches := func(a, b graph.Type) ops.If { return ops.If{Then: body(0, a), Else: body(0, b)} }
	loop := func(outputs ...graph.Type) ops.Loop { return ops.Loop{Body: body(3, outputs...), Carried: 1} }
	yes := bools(1).as()
	start := in{i64(5).as(), yes, ramp(2, 3)}
	return []testCase{
		infers(branches(floats(2, 3), floats(2, 3)), in{yes}, "float32[2, 3]"),
		infers(branches(floats(2, 3), floats(4, 3)), in{bools(0)}, "float32[?, 3]"),
		infers(branches(floats(2, 3), floats(6)), in{yes}, "float32[...]"),
		infers(branches(open, open), in{yes}, "float32[?, 3]"),
		infers(branches(graph.Type{Kind: graph.Sequence}, several), in{yes}, "sequence<int32[...]>"),
		infers(ops.If{Then: body(1, truth, open), Else: body(1, truth, open)}, in{yes, yes}, "bool[], float32[?, 3]"),
		refuses(branches(floats(), truth), in{yes}, "a value is float32[] one way and bool[] the other"),
		refuses(branches(unranked, several), in{yes}, "one way and sequence"),
		refuses(branches(truth, truth), in{bools(1, 1)}, "the condition is bool[2], want one bool"),
		refuses(branches(truth, truth), in{i64(1)}, "want one bool"),
		refuses(branches(truth, truth), in{yes, yes}, "the branches differ in their inputs or outputs"),
		refuses(ops.If{Then: body(0, truth), Else: body(0)}, in{yes}, "the branches differ"),

		infers(loop(truth, floats(2, 3)), start, "float32[2, 3]"),
		infers(loop(truth, floats(4, 3), floats(7)), start, "float32[?, 3], float32[?, 7]"),
		infers(loop(truth, floats(6), open, unranked), start, "float32[...], float32[?, ?, 3], int32[...]"),
		infers(ops.Loop{Body: body(3, truth, floats())}, start, "float32[?]"),
		refuses(loop(truth), start, "the body's 3 inputs and 1 outputs do not fit the loop"),
		refuses(loop(truth, open), start[:2], "do not fit the loop"),
		refuses(loop(truth, open), in{i32(5), yes, ramp(2, 3)}, "the limit is int32[1], want one int64"),
		refuses(loop(truth, open), in{i64(5), f32(1), ramp(2, 3)}, "the condition is float32[1]"),
		refuses(loop(open, open), start, "the body's condition is"),
		refuses(loop(truth, unranked), start, "one way and int32[...] the other"),
		refuses(loop(truth, open, several), start, "cannot stack sequence"),

		infers(ops.Fault{Types: []graph.Type{floats(2), truth}}, in{}, "float32[2], bool[]"),
		refuses(ops.Fault{Reason: "100% unbuilt", Types: []graph.Type{truth}}, in{}, "100% unbuilt"),
	}
})
