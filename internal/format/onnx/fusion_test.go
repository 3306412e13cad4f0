package onnx_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	. "github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/tensor"
)

// layer is a node that takes weights, with what it gives for x and w.
type layer struct {
	op      string
	options []Option
	x, w, y array
}

// layers each have 8 output channels, on axis 1.
func layers() []layer {
	image, rows, matrix := sixteenths(1, 2, 8, 5, 5), sixteenths(2, 8, 8), sixteenths(3, 8, 8)
	filters, depthwise := sixteenths(4, 8, 8, 2, 2), sixteenths(5, 8, 1, 3, 3)
	turned := tabulated(func(i []int) float64 { return filters.at(i[1], i[0], 1-i[2], 1-i[3]) }, filters.dims...)
	return []layer{
		{"Conv", nil, image, filters, image.convolved(filters, 1, 1)},
		{"Conv", []Option{Attr("group", 8)}, image, depthwise, image.convolved(depthwise, 1, 1)},
		{"ConvTranspose", nil, image, filters, image.padded([4]int{1, 1, 1, 1}, 0).convolved(turned, 1, 1)},
		{"MatMul", nil, rows, matrix, rows.matMul(matrix)},
		{"Gemm", []Option{Attr("transB", 1)}, rows, matrix, rows.matMul(matrix.transposed())},
	}
}

// batchNormed returns the parts that normalise the value with a name, and their result.
func batchNormed(from, to string, seed uint64, x array) ([]Part, array) {
	scale, bias, mean := sixteenths(seed, 8), sixteenths(seed+1, 8), sixteenths(seed+2, 8)
	variance := drawn(seed, 1, 4, 8)
	y := tabulated(func(i []int) float64 {
		return (x.at(i...)-mean.at(i[1]))/math.Sqrt(variance.at(i[1])+1e-5)*scale.at(i[1]) + bias.at(i[1])
	}, x.dims...)
	return parts(scale.stored(to+"s"), bias.stored(to+"b"), mean.stored(to+"m"), variance.stored(to+"v"),
		Node("BatchNormalization", fmt.Sprintf("%s %[2]ss %[2]sb %[2]sm %[2]sv", from, to), to)), y
}

func TestValuesWithinAnEpilogueStayVisible(t *testing.T) {
	for _, l := range layers() {
		norm, normed := batchNormed("raw", "normed", 10, l.y)
		for name, inner := range map[string]array{"raw": l.y, "normed": normed} {
			all := parts(l.w.stored("w"), Node(l.op, "x w", "raw", l.options...), Node("Relu", "normed", "y"))
			all = append(all, norm...)
			in := tensors{"x": l.x.floats()}
			y := normed.relu()
			checkExamples(t, []example{
				{
					name: l.op + " output " + name, opset: 17,
					parts: all,
					in:    in,
					want:  tensors{"y": y.floats(), name: inner.floats()},
				},
				{
					name: l.op + " reuse " + name, opset: 17,
					parts: append(all, Node("Add", "y "+name, "z")),
					in:    in,
					want:  tensors{"z": y.plus(inner).floats()},
				},
			})
		}
	}
}

func TestFoldingLeavesSharedWeightsAlone(t *testing.T) {
	for _, l := range layers() {
		first, a := batchNormed("p", "a", 10, l.y)
		second, b := batchNormed("q", "b", 20, l.y.affine(-1, 0))
		uses := parts(
			l.w.stored("w"),
			Node(l.op, "x w", "p", l.options...),
			Node(l.op, "minus w", "q", l.options...),
			Node(l.op, "same w", "c", l.options...),
		)
		checkExamples(t, []example{{
			name: l.op, opset: 17, parts: slices.Concat(first, second, uses),
			in:   tensors{"x": l.x.floats(), "minus": l.x.affine(-1, 0).floats(), "same": l.x.floats()},
			want: tensors{"a": a.floats(), "b": b.floats(), "c": l.y.floats(), "w": l.w.floats()},
		}})
	}
}

func TestConstantsAroundConvolutionsBroadcast(t *testing.T) {
	// Every axis is as long as the channels, so a constant on the wrong one would fit.
	x := sixteenths(1, 1, 4, 4, 4)
	plane := sixteenths(2, 1, 1, 4, 4)
	w := sixteenths(3, 4, 4, 3, 3)
	pads := [4]int{1, 1, 1, 1}
	conv := func(x array) array { return x.padded(pads, 0).convolved(w, 1, 1) }
	node := func(from, to string) Part { return Node("Conv", from+" w", to, Attr("pads", pads[:])) }
	for op, apply := range map[string]func(a, b array) array{"Add": array.plus, "Mul": array.times} {
		for _, dims := range [][]int{{}, {4}, {4, 1}, {4, 4}, {4, 1, 1}, {4, 1, 4}, {4, 1, 1, 1}} {
			k := sixteenths(4, dims...)
			checkExamples(t, []example{{
				name: fmt.Sprint(op, dims, " between"), opset: 17,
				parts: parts(w.stored("w"), k.stored("k"), node("x", "a"), Node(op, "a k", "b"), node("b", "y")),
				in:    tensors{"x": x.floats()}, want: tensors{"y": conv(apply(conv(x), k)).floats()},
			}})
		}
		k := sixteenths(5, 4, 1, 1)
		checkExamples(t, []example{{
			name: op + " makes the channels", opset: 17,
			parts: parts(w.stored("w"), k.stored("k"), Node(op, "k x", "a"), node("a", "y")),
			in:    tensors{"x": plane.floats()}, want: tensors{"y": conv(apply(plane, k)).floats()},
		}})
	}
}

// A finite mask over a whole row shifts its scores, or swallows them in float32.
func TestAttentionKeepsTheModelsMaskValue(t *testing.T) {
	q, k, v := drawn(1, -2, 2, 3, 4), drawn(2, -2, 2, 5, 4), sixteenths(3, 5, 4)
	keep := array{[]int{3, 5}, []float64{1, 1, 0, 1, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1}}
	scores := q.matMul(k.transposed()).affine(0.5, 0)
	head := func(a array) *tensor.Tensor { return a.floats().Reshape(1, 1, -1, 4) }
	attended := func(scores array) tensors {
		powers := tabulated(func(i []int) float64 {
			peak := slices.Max(scores.values[i[0]*5:][:5])
			return math.Exp(scores.at(i...) - peak)
		}, 3, 5)
		shares := powers.with(powers.sum(1), func(p, total float64) float64 { return p / total })
		return tensors{"y": head(shares.matMul(v))}
	}
	around := func(masking ...Part) []Part {
		return append(masking,
			Initializer("half", tensor.Scalar[float32](0.5)),
			Node("Transpose", "k", "kt", Attr("perm", []int{0, 1, 3, 2})),
			Node("MatMul", "q kt", "product"),
			Node("Mul", "product half", "scores"),
			Node("Softmax", "masked", "shares"),
			Node("MatMul", "shares v", "y"),
		)
	}
	for _, low := range []float64{-1e4, -1e9, -math.MaxFloat32} {
		in := func(mask *tensor.Tensor) tensors {
			return tensors{"q": head(q), "k": head(k), "v": head(v), "mask": mask}
		}
		mask := keep.affine(-low, low)
		added := attended(scores.plus(mask).each(func(x float64) float64 { return float64(float32(x)) }))
		checkExamples(t, []example{
			{
				name: fmt.Sprint("added ", low), opset: 17,
				parts: around(Node("Add", "scores mask", "masked")),
				in:    in(mask.floats()),
				want:  added,
			},
			{
				name: fmt.Sprint("operator ", low), opset: 23,
				parts:     parts(Node("Attention", "q k v mask", "y")),
				in:        in(mask.floats()),
				want:      added,
				needsRank: true,
			},
			{
				name: fmt.Sprint("replaced ", low), opset: 17,
				in:   in(keep.as(tensor.Bool)),
				want: attended(scores.times(keep).plus(mask)),
				parts: around(
					Initializer("low", tensor.Scalar(float32(low))),
					Node("Where", "mask scores low", "masked"),
				),
			},
		})
	}
}
