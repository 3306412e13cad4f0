package onnx_test

import (
	"fmt"
	"math"
	"testing"

	. "github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/tensor"
)

// byteCodes is a type of 8 bits.
type byteCodes struct {
	dtype tensor.DType
	least float64
}

var byteTypes = []byteCodes{{tensor.Uint8, 0}, {tensor.Int8, -128}}

// ends returns codes within 3 of either end of the range, so that pairs of
// products overflow 16 bits.
func (b byteCodes) ends(seed uint64, dims ...int) array {
	return drawn(seed, -4, 3, dims...).each(func(x float64) float64 { return math.Mod(x+256, 256) + b.least })
}

func (b byteCodes) point(name string, x float64) Part {
	return Initializer(name, array{nil, []float64{x}}.as(b.dtype))
}

// rounded is QuantizeLinear with a scale of 2¹³.
func (b byteCodes) rounded(sums array, point float64) *tensor.Tensor {
	code := func(x float64) float64 { return min(max(math.RoundToEven(x/8192)+point, b.least), b.least+255) }
	return sums.each(code).as(b.dtype)
}

// checkQuantized runs a product in each spelling. Its input x is made by some parts.
func checkQuantized(
	t *testing.T, name, op string, left, right byteCodes, in, w, sums array, point float64,
	making []Part, options ...Option,
) {
	shared := append(making,
		Initializer("w", w.as(right.dtype)),
		left.point("xz", point), right.point("wz", 3), left.point("yz", left.least+128),
		Initializer("one", tensor.Scalar[float32](1)), Initializer("step", tensor.Scalar[float32](8192)))
	codes := left.rounded(sums, left.least+128)
	for spelling, c := range map[string]struct {
		want  *tensor.Tensor
		nodes []Part
	}{
		"integer": {sums.as(tensor.Int32), parts(Node(op+"Integer", "x w xz wz", "y", options...))},
		"cast": {sums.floats(), parts(
			Node(op+"Integer", "x w xz wz", "sums", options...),
			Node("Cast", "sums", "y", Attr("to", 1)),
		)},
		"linear": {codes, parts(Node("QLinear"+op, "x one xz w one wz step yz", "y", options...))},
		"pairs": {codes, parts(
			Node("DequantizeLinear", "x one xz", "a"),
			Node("DequantizeLinear", "w one wz", "b"),
			Node(op, "a b", "c", options...),
			Node("QuantizeLinear", "c step yz", "y"),
		)},
	} {
		checkExamples(t, []example{{
			name: fmt.Sprint(name, " ", left.dtype, " ", right.dtype, " ", spelling), opset: 21,
			parts: append(c.nodes, shared...),
			in:    tensors{"in": in.as(left.dtype)}, want: tensors{"y": c.want},
		}})
	}
}

func TestIntegerProductsOfFullRange(t *testing.T) {
	for _, left := range byteTypes {
		for _, right := range byteTypes {
			for _, rows := range []int{1, 7} {
				x, w := left.ends(1, rows, 67), right.ends(2, 67, 19)
				sums := x.affine(1, -5).matMul(w.affine(1, -3))
				making := parts(Node("Identity", "in", "x"))
				checkQuantized(t, fmt.Sprint(rows), "MatMul", left, right, x, w, sums, 5, making)
			}
		}
	}
}

func TestQuantizedConvolutionPadsWithTheZeroPoint(t *testing.T) {
	const point = 100
	pads, outer := [4]int{1, 0, 2, 1}, [4]int{1, 1, 0, 0}
	for _, left := range byteTypes {
		for _, groups := range []int{1, 2, 8} {
			right := byteTypes[1]
			x, w := left.ends(1, 1, 8, 4, 5), right.ends(2, 8, 8/groups, 3, 3)
			for _, fill := range []float64{0, point} {
				sums := x.padded(outer, fill).padded(pads, point).affine(1, -point).convolved(w.affine(1, -3), 1, 1)
				padding := parts(
					Node("Pad", "in pads fill", "x"),
					Initializer("pads", ints(0, 0, 1, 1, 0, 0, 0, 0)),
					left.point("fill", fill),
				)
				checkQuantized(t, fmt.Sprint(groups, " ", fill), "Conv", left, right, x, w, sums, point, padding,
					Attr("pads", pads[:]), Attr("group", groups))
			}
		}
	}
}
