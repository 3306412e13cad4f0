package endtoend_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
)

type tensors = map[string]*tensor.Tensor

var (
	node   = onnxtest.Node
	attr   = onnxtest.Attr
	weight = onnxtest.Initializer
)

func input(name string, dims ...any) onnxtest.Part {
	return onnxtest.Input(name, tensor.Float32, dims...)
}

// modelOf returns a model whose outputs, parted by spaces, have no stated types.
func modelOf(outputs string, parts ...onnxtest.Part) []byte {
	for name := range strings.FieldsSeq(outputs) {
		parts = append(parts, onnxtest.OutputOf(name, nil))
	}
	return onnxtest.Model(17, parts...)
}

// convNet takes x [batch, 3, height, width] to y [batch, 10].
func convNet() []byte {
	same := attr("pads", []int{1, 1, 1, 1})
	return modelOf("y", input("x", "batch", 3, "height", "width"),
		weight("stem", random(1, 16, 3, 3, 3)), weight("bias", random(2, 16)),
		weight("depthwise", random(3, 16, 1, 3, 3)),
		weight("full", random(4, 16, 16, 3, 3)), weight("head", random(5, 32, 10)),
		node("Conv", "x stem bias", "a", same), node("Relu", "a", "b"),
		node("Conv", "b depthwise", "c", same, attr("group", 16)), node("HardSwish", "c", "d"),
		node("Conv", "d full", "e", same), node("Add", "e b", "f"), node("Concat", "f b", "g", attr("axis", 1)),
		node("MaxPool", "g", "h", attr("kernel_shape", []int{2, 2}), attr("strides", []int{2, 2})),
		node("GlobalAveragePool", "h", "i"), node("Flatten", "i", "j"), node("MatMul", "j head", "y"))
}

// transformerBlock takes x [batch, tokens, 64] to y of the same shape.
func transformerBlock() []byte {
	parts := []onnxtest.Part{input("x", "batch", "tokens", 64),
		weight("split", ints(0, 0, 4, 16)), weight("merge", ints(0, 0, 64)), weight("root", tensor.Of([]float32{4})),
		weight("gain", random(1, 64)), weight("up", random(2, 64, 128)), weight("down", random(3, 128, 64)),
		node("MatMul", "q k", "scores"), node("Div", "scores root", "scaled"), node("Softmax", "scaled", "shares"),
		node("MatMul", "shares v", "heads"), node("Transpose", "heads", "a", attr("perm", []int{0, 2, 1, 3})),
		node("Reshape", "a merge", "b"), node("Add", "b x", "c"), node("LayerNormalization", "c gain", "d"),
		node("MatMul", "d up", "e"), node("Tanh", "e", "f"), node("MatMul", "f down", "g"), node("Add", "g d", "y"),
	}
	for i, perm := range [][]int{{0, 2, 1, 3}, {0, 2, 3, 1}, {0, 2, 1, 3}} {
		name := "qkv"[i : i+1]
		parts = append(parts, weight("w"+name, random(4+i, 64, 64)), node("MatMul", "x w"+name, "flat"+name),
			node("Reshape", "flat"+name+" split", "split"+name),
			node("Transpose", "split"+name, name, attr("perm", perm)))
	}
	return modelOf("y", parts...)
}

// networks have the input x and the output y. Each has inputs of several shapes,
// the first large enough to be shared between threads.
var networks = []struct {
	name   string
	data   []byte
	inputs []*tensor.Tensor
}{
	{"conv net", convNet(), []*tensor.Tensor{random(1, 1, 3, 24, 24), random(2, 2, 3, 5, 9), random(3, 3, 3, 4, 2)}},
	{"transformer", transformerBlock(), []*tensor.Tensor{
		random(1, 2, 40, 64), random(2, 1, 1, 64), random(3, 3, 7, 64),
	}},
}

func random(seed int, dims ...int) *tensor.Tensor {
	source, values := rand.New(rand.NewPCG(uint64(seed), 0)), make([]float32, tensor.ShapeOf(dims...).Size())
	for i := range values {
		values[i] = source.Float32() - 0.5
	}
	return tensor.Of(values, dims...)
}

func floats(values ...float32) *tensor.Tensor { return tensor.Of(values, len(values)) }

func ints(values ...int64) *tensor.Tensor { return tensor.Of(values, len(values)) }

func load(t *testing.T, data []byte, options ...skiff.Option) *skiff.Model {
	t.Helper()
	model, err := skiff.LoadBytes(data, options...)
	check(t, err)
	t.Cleanup(func() { check(t, model.Close()) })
	return model
}

func run(t *testing.T, model *skiff.Model, inputs tensors) tensors {
	t.Helper()
	outputs, err := model.Run(t.Context(), inputs)
	check(t, err)
	return outputs
}

func same(t *testing.T, got, want *tensor.Tensor) {
	t.Helper()
	testenv.Near(t, "the tensor", got, want, 0)
}

// failsWith checks a whole message, so that nothing in it is said twice.
func failsWith(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || err.Error() != want {
		t.Errorf("the error is\n\t%v\nwant\n\t%s", err, want)
	}
}
