package onnx_test

import (
	"fmt"
	"math"
	"testing"

	. "github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/tensor"
)

func TestEachVersionKeepsItsMeaning(t *testing.T) {
	inf := float32(math.Inf(1))
	nan := float32(math.NaN())
	ln := func(x float64) float32 { return float32(math.Log(x)) }
	row := counting(1, 3)
	square := floats(0, 0, 0, ln(5)).Reshape(1, 2, 2)
	doubled := floats(1, 1, 2, 2, 3, 3).Reshape(1, 1, 1, 6)
	const e4m3fnuz, e5m2fnuz = 18, 20
	through := func(to int) []Part {
		return parts(Node("Cast", "x", "a", Attr("to", to)), Node("Cast", "a", "y", Attr("to", 1)))
	}
	with := func(node Part, k *tensor.Tensor) []Part { return parts(node, Initializer("k", k)) }
	hot := parts(
		Initializer("depth", ints(2)),
		Initializer("values", floats(0, 1)),
		Node("OneHot", "x depth values", "y"),
	)
	for _, c := range []struct {
		name        string
		first, last int
		nodes       []Part
		x, y        *tensor.Tensor
	}{
		{
			"Upsample", 6, 6, parts(Node("Upsample", "x", "y", Attr("height_scale", 1.0), Attr("width_scale", 2.0))),
			counting(1, 1, 1, 3), doubled,
		},
		{
			"Upsample", 7, 8, parts(Node("Upsample", "x", "y", Attr("scales", []float32{1, 1, 1, 2}))),
			counting(1, 1, 1, 3), doubled,
		},
		{"Upsample", 9, 9, with(Node("Upsample", "x k", "y"), floats(1, 1, 1, 2)), counting(1, 1, 1, 3), doubled},
		{
			"Resize", 10, 10, with(Node("Resize", "x k", "y", Attr("mode", "linear")), floats(2)),
			floats(1, 3), floats(1, 2, 3, 3),
		},
		{
			"Resize", 11, 27, with(Node("Resize", "x _ k", "y", Attr("mode", "linear")), floats(2)),
			floats(1, 3), floats(1, 1.5, 2.5, 3),
		},
		{"Cast to E4M3", 19, 23, through(e4m3fnuz), floats(inf, -inf, 1e6), floats(nan, nan, 240)},
		{"Cast to E4M3", 24, 27, through(e4m3fnuz), floats(inf, -inf, 1e6), floats(240, -240, 240)},
		{"Cast to E5M2", 19, 23, through(e5m2fnuz), floats(inf, -inf, 1e6), floats(nan, nan, 57344)},
		{"Cast to E5M2", 24, 27, through(e5m2fnuz), floats(inf, -inf, 1e6), floats(57344, -57344, 57344)},
		{"Clip", 6, 10, parts(Node("Clip", "x", "y", Attr("min", 2.0))), floats(1, inf), floats(2, math.MaxFloat32)},
		{
			"Softmax", 6, 12, parts(Node("Softmax", "x", "y", Attr("axis", 1))),
			square, floats(0.125, 0.125, 0.125, 0.625).Reshape(1, 2, 2),
		},
		{
			"Softmax", 13, 27, parts(Node("Softmax", "x", "y", Attr("axis", 1))),
			square, floats(0.5, 1.0/6, 0.5, 5.0/6).Reshape(1, 2, 2),
		},
		{
			"LogSoftmax", 6, 12, parts(Node("LogSoftmax", "x", "y")),
			square, floats(-ln(8), -ln(8), -ln(8), ln(0.625)).Reshape(1, 2, 2),
		},
		{
			"LogSoftmax", 13, 27, parts(Node("LogSoftmax", "x", "y")),
			square, floats(-ln(2), -ln(2), -ln(6), ln(5.0/6)).Reshape(1, 2, 2),
		},
		{"Hardmax", 6, 12, parts(Node("Hardmax", "x", "y")), square, floats(0, 0, 0, 1).Reshape(1, 2, 2)},
		{"Hardmax", 13, 27, parts(Node("Hardmax", "x", "y")), square, floats(1, 0, 0, 1).Reshape(1, 2, 2)},
		{"OneHot", 9, 10, hot, ints(-1), floats(0, 0).Reshape(1, 2)},
		{"OneHot", 11, 27, hot, ints(-1), floats(0, 1).Reshape(1, 2)},
		{
			"Pad", 6, 10, parts(Node("Pad", "x", "y", Attr("pads", []int{1, 0}), Attr("value", 7.0))),
			floats(1), floats(7, 1),
		},
		{"Pad", 11, 27, with(Node("Pad", "x k", "y"), ints(1, 0)), floats(1), floats(0, 1)},
		{
			"Slice", 6, 9, parts(Node("Slice", "x", "y", Attr("starts", []int{1}), Attr("ends", []int{-1}))),
			counting(3), floats(2),
		},
		{"TopK", 6, 9, parts(Node("TopK", "x", "y i", Attr("k", 2))), counting(3), floats(3, 2)},
		{"TopK", 10, 27, with(Node("TopK", "x k", "y i"), ints(2)), counting(3), floats(3, 2)},
		{"Split", 6, 12, parts(Node("Split", "x", "y z", Attr("split", []int{1, 2}))), counting(3), floats(1)},
		{"Split", 13, 27, with(Node("Split", "x k", "y z"), ints(1, 2)), counting(3), floats(1)},
		{"Unsqueeze", 6, 12, parts(Node("Unsqueeze", "x", "y", Attr("axes", []int{0}))), counting(3), row},
		{"Unsqueeze", 13, 27, with(Node("Unsqueeze", "x k", "y"), ints(0)), counting(3), row},
		{"ReduceSum", 6, 12, parts(Node("ReduceSum", "x", "y", Attr("axes", []int{0}))), row, row},
		{"ReduceSum", 13, 27, with(Node("ReduceSum", "x k", "y"), ints(0)), row, row},
		{"ReduceMean", 6, 17, parts(Node("ReduceMean", "x", "y", Attr("axes", []int{0}))), row, row},
		{"ReduceMean", 18, 27, with(Node("ReduceMean", "x k", "y"), ints(0)), row, row},
	} {
		for _, opset := range []int{c.first, c.last} {
			checkExamples(t, []example{{
				name: fmt.Sprint(c.name, " ", opset), opset: opset,
				parts: c.nodes,
				in:    tensors{"x": c.x},
				want:  tensors{"y": c.y},
			}})
		}
	}
}

// Before opset 14, it was the outputs that asked for training.
func TestOldBatchNormTrains(t *testing.T) {
	node := func(options ...Option) []Part {
		options = append(options, Attr("epsilon", 0.0), Attr("momentum", 0.5))
		const outputs = "y mean variance batchMean batchVariance"
		return parts(Node("BatchNormalization", "x ones zeros zeros ones", outputs, options...))
	}
	each := func(a, b float32) *tensor.Tensor { return floats(a, b).Reshape(1, 2) }
	checkExamples(t, []example{
		{
			name: "over channels", opset: 13, parts: node(),
			in: tensors{"x": floats(0, 4, 4, 0).Reshape(2, 1, 2), "ones": floats(1), "zeros": floats(0)},
			want: tensors{
				"y":             floats(-1, 1, 1, -1).Reshape(2, 1, 2),
				"mean":          floats(1),
				"variance":      floats(2.5),
				"batchMean":     floats(2),
				"batchVariance": floats(4),
			},
		},
		{
			name: "over features", opset: 7, parts: node(Attr("spatial", 0)),
			in: tensors{"x": floats(0, 9, 4, 3).Reshape(2, 1, 2), "ones": each(1, 1), "zeros": each(0, 0)},
			want: tensors{
				"y":             floats(-1, 1, 1, -1).Reshape(2, 1, 2),
				"mean":          each(1, 3),
				"variance":      each(2.5, 5),
				"batchMean":     each(2, 6),
				"batchVariance": each(4, 9),
			},
		},
	})
}

// ONNX Runtime has these two numbers the other way round.
func TestTreeEnsembleNumbersItsTransformsAsTheStandardDoes(t *testing.T) {
	byTransform := map[int]*tensor.Tensor{1: floats(3.0/5, 1.0/5, 1.0/5), 2: floats(3.0/4, 1.0/2, 1.0/2)}
	for transform, want := range byTransform {
		first, leaf := []int{0}, []int{1}
		checkExamples(t, []example{{
			name: fmt.Sprint(transform), opset: 21, needsRank: true,
			in:   tensors{"x": counting(1, 1)},
			want: tensors{"y": want.Reshape(1, 3)},
			parts: parts(Opset("ai.onnx.ml", 5), Node("ai.onnx.ml.TreeEnsemble", "x", "y",
				Attr("post_transform", transform), Attr("n_targets", 3), Attr("tree_roots", first),
				Attr("nodes_featureids", first),
				Attr("nodes_modes", tensor.Of([]uint8{0}, 1)), Attr("nodes_splits", floats(0)),
				Attr("nodes_trueleafs", leaf), Attr("nodes_truenodeids", first),
				Attr("nodes_falseleafs", leaf), Attr("nodes_falsenodeids", first),
				Attr("leaf_targetids", first), Attr("leaf_weights", floats(float32(math.Log(3)))),
			)),
		}})
	}
}
