package onnx_test

import (
	"math"
	"testing"

	. "github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/tensor"
)

func TestOperators(t *testing.T) { checkExamples(t, operatorExamples) }

var operatorExamples = []example{
	{
		name: "broadcast from an axis", opset: 6, needsRank: true,
		parts: parts(Node("Add", "a b", "y", Attr("broadcast", 1), Attr("axis", 0))),
		in:    tensors{"a": counting(2, 2), "b": floats(10, 20)},
		want:  tensors{"y": floats(11, 12, 23, 24).Reshape(2, 2)},
	},
	{
		name: "a slope for each channel", opset: 6, parts: parts(Node("PRelu", "x s", "y")),
		in:   tensors{"x": floats(-1, 1, -1, -2).Reshape(1, 2, 2), "s": floats(2, 3)},
		want: tensors{"y": floats(-2, 1, -3, -6).Reshape(1, 2, 2)}, needsRank: true,
	},
	{
		name: "powers of mixed types", opset: 15, parts: parts(Node("Pow", "i f", "a"), Node("Pow", "f i", "b")),
		in:   tensors{"i": ints(4, 9), "f": floats(0.5, 2)},
		want: tensors{"a": ints(2, 81), "b": floats(0.0625, 512)},
	},
	{
		name: "clip with one bound", opset: 13, parts: parts(Node("Clip", "x _ high", "y")),
		in: tensors{"x": floats(-9, 9), "high": tensor.Scalar[float32](6)}, want: tensors{"y": floats(-9, 6)},
	},
	{
		name: "softmax over trailing axes", opset: 11,
		parts: parts(Node("Softmax", "x", "y"), Node("Hardmax", "x", "z")),
		in:    tensors{"x": floats(0, 0, 0, float32(math.Log(5))).Reshape(1, 2, 2)},
		want: tensors{
			"y": floats(0.125, 0.125, 0.125, 0.625).Reshape(1, 2, 2), "z": floats(0, 0, 0, 1).Reshape(1, 2, 2),
		},
	},
	{
		name: "empty axes", opset: 18,
		parts: parts(
			Node("ReduceSum", "x axes", "all"),
			Node("ReduceSumSquare", "x axes", "none", Attr("noop_with_empty_axes", 1)),
		),
		in:   tensors{"x": counting(2, 2), "axes": ints()},
		want: tensors{"all": floats(10).Reshape(1, 1), "none": floats(1, 4, 9, 16).Reshape(2, 2)},
	},
	{
		name: "log-sum-exp of large numbers", opset: 13,
		parts: parts(Node("ReduceLogSumExp", "x", "y", Attr("keepdims", 0))),
		in:    tensors{"x": floats(1000, 1000)}, want: tensors{"y": tensor.Scalar[float32](1000 + math.Ln2)},
	},
	{
		name: "running products", opset: 26,
		parts: parts(
			Node("CumProd", "x axis", "y"),
			Node("CumProd", "x axis", "z", Attr("reverse", 1), Attr("exclusive", 1)),
		),
		in:   tensors{"x": counting(1, 5), "axis": tensor.Scalar[int32](-1)},
		want: tensors{"y": floats(1, 2, 6, 24, 120).Reshape(1, 5), "z": floats(120, 60, 20, 5, 1).Reshape(1, 5)},
	},
	{
		name: "slice with default axes and steps", opset: 13, parts: parts(Node("Slice", "x from to", "y")),
		in:   tensors{"x": counting(2, 3), "from": ints(1, -2), "to": ints(2, 99)},
		want: tensors{"y": floats(5, 6).Reshape(1, 2)},
	},
	{
		name: "crop and pad about the centre", opset: 18, parts: parts(Node("CenterCropPad", "x size", "y")),
		in: tensors{"x": counting(1, 5), "size": ints(2, 2)}, want: tensors{"y": floats(2, 3, 0, 0).Reshape(2, 2)},
	},
	{
		name: "blocks to depth and back", opset: 13,
		parts: parts(
			Node("SpaceToDepth", "x", "y", Attr("blocksize", 2)),
			Node("DepthToSpace", "y", "z", Attr("blocksize", 2)),
		),
		in:   tensors{"x": counting(1, 2, 2, 2)},
		want: tensors{"y": floats(1, 5, 2, 6, 3, 7, 4, 8).Reshape(1, 8, 1, 1), "z": counting(1, 2, 2, 2)},
	},
	{
		name: "one-hot along the first axis", opset: 11,
		parts: parts(Node("OneHot", "i depth values", "y", Attr("axis", 0))),
		in:    tensors{"i": ints(-1, 0, 7), "depth": floats(2), "values": floats(3, 4)},
		want:  tensors{"y": floats(3, 4, 3, 4, 3, 3).Reshape(2, 3)},
	},
	{
		name: "lower triangle", opset: 14, parts: parts(Node("Trilu", "x k", "y", Attr("upper", 0))),
		in:   tensors{"x": counting(2, 3), "k": tensor.Scalar[int64](1)},
		want: tensors{"y": floats(1, 2, 0, 4, 5, 6).Reshape(2, 3)},
	},
	{
		name: "unique in order of appearance", opset: 11,
		parts: parts(Node("Unique", "x", "y first inverse count", Attr("sorted", 0))),
		in:    tensors{"x": floats(5, 1, 1, 3, 5, 1)},
		want: tensors{
			"y": floats(5, 1, 3), "first": ints(0, 1, 3), "inverse": ints(0, 1, 1, 2, 0, 1), "count": ints(2, 3, 1),
		},
	},
	{
		name: "determinants that need a pivot or have none", opset: 11, parts: parts(Node("Det", "x", "y")),
		in: tensors{"x": floats(0, 2, 3, 4, 0, 1, 0, 5).Reshape(2, 2, 2)}, want: tensors{"y": floats(-6, 0)},
	},
	{
		name: "gemm", opset: 13,
		parts: parts(Node("Gemm", "a b c", "y", Attr("transA", 1), Attr("alpha", 2.0), Attr("beta", 0.5))),
		in:    tensors{"a": counting(2, 1), "b": counting(2, 2), "c": floats(2, 4)},
		want:  tensors{"y": floats(15, 22).Reshape(1, 2)},
	},
	{
		name: "einsum", opset: 12,
		parts: parts(
			Node("Einsum", "a a", "product", Attr("equation", "ij,kj->ki")),
			Node("Einsum", "a", "trace", Attr("equation", "ii")),
			Node("Einsum", "v a v", "form", Attr("equation", "i, ij, j")),
			Node("Einsum", "a", "flipped", Attr("equation", "ji")),
		),
		in: tensors{"a": counting(2, 2), "v": floats(1, 10)},
		want: tensors{
			"product": floats(5, 11, 11, 25).Reshape(2, 2), "trace": tensor.Scalar[float32](5),
			"form": tensor.Scalar[float32](451), "flipped": floats(1, 3, 2, 4).Reshape(2, 2),
		},
	},
	{
		name: "einsum broadcasts an ellipsis", opset: 12, needsRank: true,
		parts: parts(Node("Einsum", "a b", "y", Attr("equation", "...i,...i->..."))),
		in:    tensors{"a": counting(2, 1, 2), "b": counting(2, 2)},
		want:  tensors{"y": floats(5, 11, 11, 25).Reshape(2, 2)},
	},
	{
		name: "convolution with a bias", opset: 11,
		parts: parts(Node("Conv", "x w b", "y", Attr("kernel_shape", []int{2}), Attr("pads", []int{1, 0}))),
		in:    tensors{"x": counting(1, 1, 3), "w": floats(1, 1, 1, -1).Reshape(2, 1, 2), "b": floats(10, 20)},
		want:  tensors{"y": floats(11, 13, 15, 19, 19, 19).Reshape(1, 2, 3)},
	},
	{
		name: "indices of maxima count through channels", opset: 12,
		parts: parts(
			Node("MaxPool", "x", "y rows", Attr("kernel_shape", []int{2, 2})),
			Node("MaxPool", "x", "_ columns", Attr("kernel_shape", []int{2, 2}), Attr("storage_order", 1)),
			Node("MaxUnpool", "y rows", "back", Attr("kernel_shape", []int{2, 2})),
			Node("GlobalAveragePool", "x", "mean"),
		),
		in: tensors{"x": floats(1, 9, 1, 1, 2, 2, 6, 2).Reshape(1, 2, 2, 2)},
		want: tensors{
			"rows": ints(1, 6).Reshape(1, 2, 1, 1), "columns": ints(2, 5).Reshape(1, 2, 1, 1),
			"back": floats(0, 9, 0, 0, 0, 0, 6, 0).Reshape(1, 2, 2, 2), "mean": floats(3, 3).Reshape(1, 2, 1, 1),
		},
	},
	{
		name: "overlapping columns add up", opset: 18,
		parts: parts(Initializer("image", ints(3)), Node("Col2Im", "x image block", "y")),
		in:    tensors{"x": counting(1, 2, 2), "block": ints(2)}, want: tensors{"y": floats(1, 5, 4).Reshape(1, 1, 3)},
	},
	{
		name: "batch norm", opset: 15,
		parts: parts(Node("BatchNormalization", "x scale bias mean variance", "y", Attr("epsilon", 1.0))),
		in: tensors{
			"x":        counting(1, 2, 2),
			"scale":    floats(4, 3),
			"bias":     floats(0, 10),
			"mean":     floats(1, 2),
			"variance": floats(3, 8),
		},
		want: tensors{"y": floats(0, 2, 11, 12).Reshape(1, 2, 2)},
	},
	{
		name: "norms", opset: 18,
		parts: parts(
			Node("LayerNormalization", "x scale bias", "layer mean", Attr("epsilon", 3.0)),
			Node("InstanceNormalization", "x scale bias", "instance", Attr("epsilon", 3.0)),
			Node("GroupNormalization", "x scale bias", "group", Attr("epsilon", 3.0), Attr("num_groups", 2)),
		),
		in: tensors{"x": floats(0, 2, 7, 5).Reshape(1, 2, 2), "scale": floats(2, 4), "bias": floats(0, 10)},
		want: tensors{
			"layer": floats(-1, 12, 1, 8).Reshape(1, 2, 2), "mean": floats(1, 6).Reshape(1, 2, 1),
			"instance": floats(-1, 1, 12, 8).Reshape(1, 2, 2), "group": floats(-1, 1, 12, 8).Reshape(1, 2, 2),
		},
	},
	{
		name: "the first resize", opset: 10, parts: parts(Node("Resize", "x scales", "y", Attr("mode", "linear"))),
		in: tensors{"x": floats(1, 3), "scales": floats(2)}, want: tensors{"y": floats(1, 2, 3, 3)},
	},
	{
		name: "resize by sizes", opset: 13, parts: parts(Node("Resize", "x _ _ sizes", "y", Attr("mode", "linear"))),
		in: tensors{"x": floats(1, 3), "sizes": ints(4)}, want: tensors{"y": floats(1, 1.5, 2.5, 3)},
	},
	{
		name: "sampling between and beyond pixels", opset: 20, needsRank: true,
		parts: parts(Node("GridSample", "x grid", "y", Attr("align_corners", 1))),
		in:    tensors{"x": counting(1, 1, 2, 2), "grid": floats(0, 0, 1, -1, 2, 1).Reshape(1, 1, 3, 2)},
		want:  tensors{"y": floats(2.5, 2, 2).Reshape(1, 1, 1, 3)},
	},
	{
		name: "a recurrence each way", opset: 14,
		parts: parts(Node("RNN", "x w r", "y last", Attr("direction", "bidirectional"), Attr("layout", 1),
			Attr("activations", []string{"Relu", "LeakyRelu"}), Attr("activation_alpha", []float32{0.5}))),
		in:   tensors{"x": counting(1, 2, 1), "w": floats(1, -1).Reshape(2, 1, 1), "r": floats(10, 3).Reshape(2, 1, 1)},
		want: tensors{"y": floats(1, -2, 12, -1).Reshape(1, 2, 2, 1), "last": floats(12, -2).Reshape(1, 2, 1)},
	},
	{
		name: "causal attention after a cache", opset: 23,
		parts: parts(Node("Attention", "q q v _ k past", "y _ present", Attr("is_causal", 1))),
		in: tensors{
			"q": floats(0, 0).Reshape(1, 1, 2, 1), "v": floats(3, 8).Reshape(1, 1, 2, 1),
			"k": counting(1, 1, 1, 1), "past": counting(1, 1, 1, 1),
		},
		want: tensors{"y": floats(2, 4).Reshape(1, 1, 2, 1), "present": floats(1, 3, 8).Reshape(1, 1, 3, 1)},
	},
	{
		name: "a quarter turn", opset: 23,
		parts: parts(
			Node("RotaryEmbedding", "x cos sin", "halves"),
			Node("RotaryEmbedding", "x cos sin", "pairs", Attr("interleaved", 1)),
		),
		in: tensors{
			"x": counting(1, 1, 1, 4), "cos": floats(0, 1).Reshape(1, 1, 2), "sin": floats(1, 0).Reshape(1, 1, 2),
		},
		want: tensors{
			"halves": floats(-3, 2, 1, 4).Reshape(1, 1, 1, 4), "pairs": floats(-2, 1, 3, 4).Reshape(1, 1, 1, 4),
		},
	},
	{
		name: "a loss that ignores a label", opset: 13,
		parts: parts(Node("NegativeLogLikelihoodLoss", "x labels w", "y", Attr("ignore_index", 9))),
		in:    tensors{"x": counting(3, 2), "labels": ints(1, 9, 0), "w": floats(1, 3)},
		want:  tensors{"y": tensor.Scalar[float32](-11.0 / 4)},
	},
}
