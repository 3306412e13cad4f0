package onnx_test

import (
	"testing"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/format/onnxpb"
	. "github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/tensor"
)

// subgraph returns a graph whose inputs and outputs have no stated types.
func subgraph(inputs, outputs []string, nodes ...Part) Subgraph {
	for _, name := range inputs {
		nodes = append(nodes, InputOf(name, nil))
	}
	for _, name := range outputs {
		nodes = append(nodes, OutputOf(name, nil))
	}
	return Graph(nodes...)
}

func names(list ...string) []string { return list }

func ifNode(condition, output string, then, otherwise Subgraph) Part {
	return Node("If", condition, output, Attr("then_branch", then), Attr("else_branch", otherwise))
}

func TestControlFlow(t *testing.T) { checkExamples(t, controlExamples) }

var controlExamples = []example{
	{
		name: "a branch in a loop reads a later node of the outermost graph", opset: 16,
		parts: parts(
			Node("Loop", "trips _ x", "y all", Attr("body", subgraph(
				names("i", "go", "sum"), names("go", "next", "next"),
				Node("Less", "i one", "first"),
				ifNode("first", "term", subgraph(nil, names("twice")), subgraph(nil, names("x"))),
				Node("Add", "sum term", "next"),
			))),
			Node("Add", "x x", "twice"), Initializer("one", tensor.Scalar[int64](1)),
		),
		in:   tensors{"trips": tensor.Scalar[int64](3), "x": floats(1, 2)},
		want: tensors{"y": floats(5, 10), "all": floats(3, 6, 4, 8, 5, 10).Reshape(3, 2)},
	},
	{
		name: "a carried value grows until a condition fails", opset: 16,
		parts: parts(Node("Loop", "_ start x x", "y before", Attr("body", subgraph(
			names("i", "go", "a", "b"), names("more", "longer", "a"),
			Node("Concat", "a b", "longer", Attr("axis", 0)),
			Node("Size", "longer", "size"),
			Node("Less", "size most", "more"),
		)))),
		in:   tensors{"start": tensor.Scalar(true), "x": floats(7), "most": tensor.Scalar[int64](4)},
		want: tensors{"y": floats(7, 7, 7, 7, 7), "before": floats(7, 7, 7)},
	},
	{
		name: "scan backward along the second axis", opset: 16, needsRank: true,
		parts: parts(Node("Scan", "zero x", "total sums", Attr("num_scan_inputs", 1),
			Attr("scan_input_axes", []int{1}), Attr("scan_input_directions", []int{1}),
			Attr("scan_output_axes", []int{-1}), Attr("scan_output_directions", []int{1}),
			Attr("body", subgraph(names("sum", "column"), names("next", "next"), Node("Add", "sum column", "next"))))),
		in:   tensors{"zero": floats(0, 0), "x": counting(2, 3)},
		want: tensors{"total": floats(6, 15), "sums": floats(6, 5, 3, 15, 11, 6).Reshape(2, 3)},
	},
	{
		name: "the first scan, with lengths", opset: 8,
		parts: parts(Node("Scan", "lengths zero x", "total sums", Attr("num_scan_inputs", 1),
			Attr("body", subgraph(names("sum", "item"), names("next", "next"), Node("Add", "sum item", "next"))))),
		in:   tensors{"lengths": ints(3, 2), "zero": floats(0, 0), "x": counting(2, 3)},
		want: tensors{"total": floats(6, 9), "sums": floats(1, 3, 6, 4, 9, 0).Reshape(2, 3)},
	},
	{
		name: "sequences", opset: 17, needsRank: true,
		parts: parts(
			Node("SplitToSequence", "x length", "parts"), Node("SequenceErase", "parts", "fewer"),
			Node("SequenceInsert", "fewer x", "more"), Node("SequenceLength", "more", "count"),
			Node("SequenceMap", "more", "negated",
				Attr("body", subgraph(names("item"), names("minus"), Node("Neg", "item", "minus")))),
			Node("ConcatFromSequence", "negated", "y", Attr("axis", 0)),
		),
		in:   tensors{"x": counting(3), "length": tensor.Scalar[int64](2)},
		want: tensors{"y": floats(-1, -2, -1, -2, -3), "count": tensor.Scalar[int64](2)},
	},
	{
		name: "optionals", opset: 18,
		parts: parts(
			Node("Optional", "", "none", Attr("type", TensorType(tensor.Float32))), Node("Optional", "x", "some"),
			ifNode("c", "either", subgraph(nil, names("some")), subgraph(nil, names("none"))),
			Node("OptionalHasElement", "none", "has"), Node("OptionalGetElement", "either", "y"),
		),
		in:   tensors{"x": floats(4), "c": tensor.Scalar(true)},
		want: tensors{"y": floats(4), "has": tensor.Scalar(false)},
	},
	{
		name: "functions pass attributes on, and keep their own opset", opset: 18,
		parts: parts(
			Opset("my", 1),
			Function("my.Leak", 11, "x high", "y", Default("slope", 0.5),
				Node("LeakyRelu", "x", "leaked", Ref("alpha", onnxpb.AttrFloat, "slope")),
				Node("Clip", "leaked _ high", "clipped"),
				Node("Unsqueeze", "clipped", "y", Attr("axes", []int{0}))),
			Function("my.Outer", 18, "x", "y", Opset("my", 1),
				Node("my.Leak", "x", "y", Ref("slope", onnxpb.AttrFloat, "by"))),
			Node("my.Outer", "x", "given", Attr("by", 0.25)),
			Node("my.Outer", "x", "default"),
			Node("my.Leak", "x one", "bounded"),
		),
		in: tensors{"x": floats(-4, 4), "one": tensor.Scalar[float32](1)},
		want: tensors{
			"given":   floats(-1, 4).Reshape(1, 2),
			"default": floats(-2, 4).Reshape(1, 2),
			"bounded": floats(-2, 1).Reshape(1, 2),
		},
	},
}

func TestBranchThatCannotBeBuiltFailsOnlyIfTaken(t *testing.T) {
	faulty := subgraph(nil, names("s"), Node("Squeeze", "x", "s", Name("bad"), Attr("axes", []int{0})))
	data := Model(11, Input("c", tensor.Bool), Input("x", tensor.Float32, 2), OutputOf("y", nil),
		ifNode("c", "y", faulty, subgraph(nil, names("x"))))
	expect(t, data, tensors{"c": tensor.Scalar(false), "x": floats(1, 2)}, tensors{"y": floats(1, 2)})
	_, err := run(t, data, tensors{"c": tensor.Scalar(true), "x": floats(1, 2)}, device.CPU)
	expectError(t, err, `node "bad" (Squeeze): axis 0`)
}
