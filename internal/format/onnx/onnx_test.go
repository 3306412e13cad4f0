package onnx_test

import (
	"fmt"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/format/onnx"
	. "github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/tensor"
)

// fromXToY returns a model with the input x and the output y.
func fromXToY(opset int, list ...Part) []byte {
	return Model(opset, append(list, Input("x", tensor.Float32, 2), OutputOf("y", nil))...)
}

func TestPorts(t *testing.T) {
	m := mustImport(t, Model(17, Metadata("author", "me"),
		Input("a", tensor.Float32, "n", "?", -1), Input("b", tensor.Float32, "n", "?", 3),
		Node("Relu", "b", "y"), Output("y", tensor.Int8, 5), OutputOf("a", nil)))
	a, b := m.Graph.Inputs[0].Dims, m.Graph.Inputs[1].Dims
	if !a[0].Equal(b[0]) || a[1].Equal(b[1]) || a[2].IsConst() {
		t.Errorf("the inputs are %v and %v, want only their first dimensions tied", a, b)
	}
	if y := m.Graph.Outputs[0]; y.DType != tensor.Float32 || y.Rank() != 3 {
		t.Errorf("y is %v: its declared type was trusted", y.Type)
	}
	if m.Format != "ONNX, opset 17" || m.Metadata["author"] != "me" || m.Outputs[1].Type.Rank() != 3 {
		t.Errorf("the model is described as %+v", m)
	}
}

func TestOutputsMayBeInputsConstantsOrRepeated(t *testing.T) {
	data := fromXToY(17, Initializer("w", floats(5)), Node("Identity", "x", "y"),
		OutputOf("x", nil), OutputOf("w", nil), OutputOf("y", nil))
	expect(t, data, tensors{"x": floats(1, 2)}, tensors{"x": floats(1, 2), "y": floats(1, 2), "w": floats(5)})
}

func TestInitializerThatIsAnInput(t *testing.T) {
	data := fromXToY(9, Initializer("w", floats(5)), Input("w", tensor.Float32, 1), Node("Mul", "x w", "y"))
	expect(t, data, tensors{"x": floats(1, 2)}, tensors{"y": floats(5, 10)})
	expect(t, data, tensors{"x": floats(1, 2), "w": floats(3)}, tensors{"y": floats(3, 6)})
	const irVersion = 1
	if m := mustImport(t, Join(data, Varint(irVersion, 3))); len(m.Inputs) != 1 {
		t.Errorf("before IR 4 the inputs are %v, want only x", m.Inputs)
	}
}

func TestLargeWeightsStayInTheirFiles(t *testing.T) {
	large := counting(2000)
	truths := slices.Repeat([]byte{0, 7}, 3000)
	data := Model(17,
		Initializer("small", counting(1024)), OutputOf("small", nil),
		Node("Constant", "", "inner", Attr("value", large)), OutputOf("inner", nil),
		External("outer", tensor.Float32, []int64{2000}, "w.bin", 3, -1), OutputOf("outer", nil),
		RawInitializer("truths", tensor.Bool, []int64{6000}, truths), OutputOf("truths", nil),
		Sparse("sparse", floats(9), ints(1), 2000), OutputOf("sparse", nil),
		RawInitializer("unused", tensor.Float32, []int64{9}, nil),
	)
	open := func(files fstest.MapFS) (*format.Model, error) {
		return onnx.Import(format.InMemory(data), format.InFS(files), budget)
	}
	m, err := open(fstest.MapFS{"w.bin": {Data: append([]byte("pad"), large.Bytes()...)}})
	if err != nil {
		t.Fatal(err)
	}
	sparse := make([]float32, 2000)
	sparse[1] = 9
	bools := tensor.Of(slices.Repeat([]bool{false, true}, 3000), 6000)
	for i, want := range []*tensor.Tensor{counting(1024), large, large, bools, floats(sparse...)} {
		out := m.Graph.Outputs[i]
		if (out.Data != nil) != (i == 0) || !slices.Equal(out.Constant.Load(budget).Bytes, want.Bytes()) {
			t.Errorf("%s has the wrong contents, or was read at the wrong time", out.Name)
		}
	}
	_, err = open(fstest.MapFS{"w.bin": {Data: large.Bytes()}})
	expectError(t, err, "truncated")
	_, err = open(fstest.MapFS{})
	expectError(t, err, `tensor "outer": external data "w.bin"`)
}

func TestAllUnsupportedOperatorsAreListed(t *testing.T) {
	m := mustImport(t, fromXToY(11, Opset("my", 1), Function("my.F", 11, "x", "y", Node("InFunction", "x", "y")),
		Node("my.F", "x", "a"), Node("my.Other", "a", "b"), Node("my.Other", "b", "c"), Node("Trilu", "c", "d"),
		ifNode("d", "y", subgraph(nil, names("z"), Node("InBranch", "x", "z")), subgraph(nil, names("x")))))
	if want := names("InBranch", "InFunction", "Trilu (opset 11)", "my.Other"); !slices.Equal(m.Unsupported, want) {
		t.Errorf("unsupported: %q, want %q", m.Unsupported, want)
	}
	if m.Graph != nil || len(m.Inputs) != 1 || len(m.Outputs) != 1 || m.Operators["my.Other"] != 2 {
		t.Errorf("the model is described as %+v", m)
	}
}

func TestOperatorsHaveTheirOpsets(t *testing.T) {
	for _, op := range onnx.Operators() {
		edges := map[int]bool{op.First - 1: false, op.First: true, op.Last: true, op.Last + 1: false}
		for opset, supported := range edges {
			// The unknown operator keeps the bare node from being converted.
			data := fromXToY(1, Opset(op.Domain, opset),
				Node(op.Domain+"."+op.Name, "x", "z"), Node("Unknown", "x", "y"))
			m := mustImport(t, data)
			if (len(m.Unsupported) == 1) != supported {
				t.Errorf("%+v in opset %d: unsupported is %q", op, opset, m.Unsupported)
			}
		}
	}
}

func TestLongChainInReverseOrder(t *testing.T) {
	const length = 50_000
	chain := parts(Node("Neg", fmt.Sprint("v", length), "y"))
	for i := length; i > 0; i-- {
		chain = append(chain, Node("Neg", fmt.Sprint("v", i-1), fmt.Sprint("v", i)))
	}
	if m := mustImport(t, fromXToY(17, append(chain, Node("Neg", "x", "v0"))...)); len(m.Graph.Nodes) != length+2 {
		t.Errorf("there are %d nodes, want %d", len(m.Graph.Nodes), length+2)
	}
}

// tower returns functions that each call the one below some number of times.
func tower(height, calls int) []byte {
	list := parts(Function("my.F0", 17, "x", "y", Node("Neg", "x", "y")), Node(fmt.Sprint("my.F", height), "x", "y"))
	for i := range height {
		body := parts(Node(fmt.Sprint("my.F", i), "x", "y"))
		for call := range calls - 1 {
			body = append(body, Node(fmt.Sprint("my.F", i), "x", fmt.Sprint("z", call)))
		}
		list = append(list, Function(fmt.Sprint("my.F", i+1), 17, "x", "y", body...))
	}
	return fromXToY(17, list...)
}

// growingLoops nests loops whose bodies must each be built twice.
func growingLoops(depth int) Part {
	body := parts(Node("Concat", "a a", "longer", Attr("axis", 0)))
	if depth > 0 {
		body = append(body, growingLoops(depth-1))
	}
	return Node("Loop", "_ _ x", "y", Attr("body", subgraph(names("i", "go", "a"), names("go", "longer"), body...)))
}

func TestFaultyModels(t *testing.T) {
	lostInBranch := ifNode("x", "y", subgraph(nil, names("lost")), subgraph(nil, names("x")))
	recursive := Function("my.F", 17, "x", "y", Node("my.F", "x", "y"))
	for want, data := range map[string][]byte{
		"names no operator":                       fromXToY(17, Node("", "x", "y")),
		"cycle":                                   fromXToY(17, Node("Add", "x z", "y"), Node("Neg", "y", "z")),
		`nothing defines the value "lost"`:        fromXToY(17, lostInBranch),
		`"y" is defined twice`:                    fromXToY(17, Node("Neg", "x", "y"), Node("Abs", "x", "y")),
		`node "sum" (Add): input 1 is missing`:    fromXToY(17, Node("Add", "x", "y", Name("sum"))),
		"do not broadcast":                        fromXToY(17, Initializer("w", counting(3)), Node("Add", "x w", "y")),
		"has 2 inputs, but takes 1 in opset 17":   fromXToY(17, Node("ReduceMean", "x x", "y")),
		"has 2 outputs, but gives 1":              fromXToY(17, Node("Neg", "x", "z y")),
		`"axis" is of type float, want int`:       fromXToY(17, Node("Softmax", "x", "y", Attr("axis", 1.0))),
		`attribute "to" is missing`:               fromXToY(17, Node("Cast", "x", "y")),
		`"approximate" is "fast", want one of`:    fromXToY(20, Node("Gelu", "x", "y", Attr("approximate", "fast"))),
		`the term "ij" does not fit float32[2]`:   fromXToY(17, Node("Einsum", "x", "y", Attr("equation", "ij"))),
		`input "untyped": its type is not stated`: fromXToY(17, InputOf("untyped", nil), Node("Neg", "x", "y")),
		"no outputs":                              Model(17, Input("x", tensor.Float32)),
		`the function "F" calls itself`:           fromXToY(17, recursive, Node("my.F", "x", "y")),
		"nest over 100 deep":                      tower(200, 1),
		"nodes, once its functions are expanded":  tower(60, 2),
		"loops nest too deeply":                   fromXToY(17, growingLoops(40)),
		"over the memory limit":                   fromXToY(17, Sparse("y", floats(1), ints(0), 1<<27)),
	} {
		_, err := importBytes(data)
		expectError(t, err, want)
	}
}
