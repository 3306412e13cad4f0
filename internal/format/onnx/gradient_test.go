package onnx_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/tensor"
)

var training = Opset("ai.onnx.preview.training", 1)

func gradientOf(y, xs, zs, inputs, outputs string) Part {
	options := []Option{Attr("y", y), Attr("xs", strings.Fields(xs))}
	if zs != "" {
		options = append(options, Attr("zs", strings.Fields(zs)))
	}
	return Node("ai.onnx.preview.training.Gradient", inputs, outputs, options...)
}

func TestGradient(t *testing.T) {
	sum, product := Node("Add", "a b", "c"), Node("Mul", "c a", "d") // d = a² + ab
	ab := tensors{"a": floats(2, 3), "b": floats(5, -1)}
	checkExamples(t, []example{
		{
			name: "before what it differentiates", opset: 17, needsRank: true, in: ab,
			parts: parts(training, gradientOf("d", "a b", "", "a b", "da db"), sum, product),
			want:  tensors{"d": floats(14, 6), "da": floats(9, 5), "db": floats(2, 3)},
		},
		{
			name: "at another point", opset: 17, needsRank: true, in: ab,
			parts: parts(training, sum, product, gradientOf("d", "a b", "", "b b", "da db")),
			want:  tensors{"da": floats(15, -3), "db": floats(5, -1)},
		},
		{
			name: "with an inner value held fixed", opset: 17, needsRank: true, in: ab,
			parts: parts(training, sum, product, gradientOf("d", "a b", "c", "a b c", "da db")),
			want:  tensors{"da": floats(7, 2), "db": floats(0, 0)},
		},
		{
			name: "second order", opset: 17, needsRank: true, in: ab,
			parts: parts(training, sum, product,
				gradientOf("d", "a", "b", "a b", "da"), gradientOf("da", "a b", "", "a b", "daa dab")),
			want: tensors{"daa": floats(2, 2), "dab": floats(1, 1)},
		},
	})
}

func TestGradientErrors(t *testing.T) {
	for want, node := range map[string]Part{
		"it has 1 inputs, but xs and zs name 2": gradientOf("y", "x", "i", "x", "g"),
		`name "x" twice`:                        gradientOf("y", "x", "x", "x x", "g"),
		"list it in zs":                         gradientOf("y", "i", "x", "i x", "g"),
		"no node of the same graph computes":    gradientOf("i", "x", "", "x", "g"),
		`nothing defines the value "absent"`:    gradientOf("y", "absent", "", "x", "g"),
		"cycle":                                 gradientOf("g", "x", "", "x", "g"),
	} {
		inputs := parts(Input("x", tensor.Float32, 2), Input("i", tensor.Int64, 2))
		_, err := importBytes(Model(17, append(inputs, training, Node("Exp", "x", "y"), node, OutputOf("g", nil))...))
		expectError(t, err, want)
	}
}

func TestGradientsOfGradientsAreBounded(t *testing.T) {
	const order = 40
	all := parts(training, Input("x", tensor.Float32, 2), Node("Tanh", "x", "y0"))
	all = append(all, OutputOf(fmt.Sprint("y", order), nil))
	for i := range order {
		all = append(all, gradientOf(fmt.Sprint("y", i), "x", "", "x", fmt.Sprint("y", i+1)))
	}
	_, err := importBytes(Model(17, all...))
	expectError(t, err, "nest too deeply")
}
