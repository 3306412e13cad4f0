package onnx_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	. "github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/tensor"
)

func TestInfinityAndNaNPassThrough(t *testing.T) {
	inf, nan := math.Inf(1), math.NaN()
	// The row is long enough for both whole vectors and a remainder.
	column := func(values ...float64) *tensor.Tensor {
		return array{[]int{21, 1}, slices.Repeat(values, 7)}.floats()
	}
	for _, c := range []struct {
		op, rest     string
		options      []Option
		above, below float64 // at each infinity
	}{
		{"Relu", "", nil, inf, 0},
		{"LeakyRelu", "", nil, inf, -inf},
		{"PRelu", "half", nil, inf, -inf},
		{"PRelu", "halves", nil, inf, -inf},
		{"LeakyRelu", "", []Option{Attr("alpha", 0.0)}, inf, nan},
		{"Elu", "", nil, inf, -1},
		{"Celu", "", nil, inf, -1},
		{"Selu", "", nil, inf, -1.7580993},
		{"Clip", "half", nil, inf, 0.5},
		{"Clip", "_ half", nil, 0.5, -inf},
		{"Max", "half", nil, inf, 0.5},
		{"Min", "halves", nil, 0.5, -inf},
		{"Sigmoid", "", nil, 1, 0},
		{"HardSigmoid", "", nil, 1, 0},
		{"Tanh", "", nil, 1, -1},
		{"Erf", "", nil, 1, -1},
		{"Exp", "", nil, inf, 0},
		{"Log", "", nil, inf, nan},
		{"Sqrt", "", nil, inf, nan},
		{"Softplus", "", nil, inf, 0},
		{"Abs", "", nil, inf, inf},
		{"Floor", "", nil, inf, -inf},
		{"Round", "", nil, inf, -inf},
		{"Mul", "zero", nil, nan, nan},
		{"Sub", "x", nil, nan, nan},
		{"ReduceMax", "last", nil, inf, -inf},
		{"ReduceMin", "last", nil, inf, -inf},
	} {
		constants := parts(
			Initializer("half", tensor.Scalar[float32](0.5)), Initializer("halves", column(0.5, 0.5, 0.5)),
			Initializer("zero", floats(0)), Initializer("last", ints(1)), Initializer("unit", counting(1, 1)),
		)
		in := tensors{"x": column(inf, -inf, nan)}
		want := tensors{"y": column(c.above, c.below, nan)}
		alone := parts(Node(c.op, "x "+c.rest, "y", c.options...))
		fused := parts(Node("MatMul", "x unit", "p"), Node(c.op, "p "+c.rest, "y", c.options...))
		checkExamples(t, []example{
			{name: c.op, opset: 18, parts: append(alone, constants...), in: in, want: want},
			{name: c.op + " after a product", opset: 18, parts: append(fused, constants...), in: in, want: want},
		})
	}
}

// The reciprocal shows the sign of a zero.
func TestNegativeZeroPassesThrough(t *testing.T) {
	filled := func(x float64) *tensor.Tensor { return tabulated(func([]int) float64 { return x }, 21).floats() }
	for _, c := range []struct {
		op, inputs string
		sign       int
	}{
		{"Neg", "x", 1},
		{"Abs", "x", 1},
		{"Add", "x zero", 1},
		{"Sub", "zero x", 1},
		{"Sub", "x zero", -1},
		{"Mul", "x one", -1},
		{"LeakyRelu", "x", -1},
		{"PRelu", "x one", -1},
		{"Sqrt", "x", -1},
		{"Floor", "x", -1},
		{"Ceil", "x", -1},
		{"Round", "x", -1},
		{"Tanh", "x", -1},
	} {
		checkExamples(t, []example{{
			name: c.op + " " + c.inputs, opset: 18,
			parts: parts(
				Initializer("zero", floats(0)),
				Initializer("one", floats(1)),
				Node(c.op, c.inputs, "a"),
				Node("Reciprocal", "a", "y"),
			),
			in: tensors{"x": filled(math.Copysign(0, -1))}, want: tensors{"y": filled(math.Inf(c.sign))},
		}})
	}
}

// Squares of these numbers are too large for float32 to hold their spread.
func TestVarianceBesideALargeMean(t *testing.T) {
	x := sixteenths(1, 1, 2, 64).affine(1, 4096)
	want := x.standardised(2, 1e-5)
	last := Attr("axes", []int{2})
	constants := parts(
		Initializer("one", floats(1)),
		Initializer("ones", floats(1, 1)),
		Initializer("zeros", floats(0, 0)),
		Initializer("epsilon", floats(1e-5)),
	)
	for name, c := range map[string]struct {
		opset int
		want  array
		nodes []Part
	}{
		"layer":    {17, want, parts(Node("LayerNormalization", "x one", "y"))},
		"instance": {17, want, parts(Node("InstanceNormalization", "x ones zeros", "y"))},
		"group":    {21, want, parts(Node("GroupNormalization", "x ones zeros", "y", Attr("num_groups", 2)))},
		"batch": {17, want, parts(
			Node("BatchNormalization", "x ones zeros zeros ones", "y m v", Attr("training_mode", 1)),
		)},
		"plain": {17, x.standardised(2, 0), parts(Node("MeanVarianceNormalization", "x", "y", last))},
		"spelt out": {17, want, parts(
			Node("ReduceMean", "x", "mean", last),
			Node("Sub", "x mean", "d"),
			Node("Mul", "d d", "squares"),
			Node("ReduceMean", "squares", "variance", last),
			Node("Add", "variance epsilon", "sum"),
			Node("Sqrt", "sum", "root"),
			Node("Div", "d root", "y"),
		)},
	} {
		checkExamples(t, []example{{
			name: name, opset: c.opset,
			parts: append(c.nodes, constants...),
			in:    tensors{"x": x.floats()},
			want:  tensors{"y": c.want.floats()},
		}})
	}
}

// Float64 cannot tell these numbers apart.
func TestLargeIntegersStayExact(t *testing.T) {
	truths := func(values ...bool) *tensor.Tensor { return tensor.Of(values, len(values)) }
	constants := parts(
		Initializer("zero", tensor.Scalar[int64](0)),
		Initializer("step", tensor.Scalar[int64](1)),
		Initializer("pads", ints(0, 1)),
		Initializer("one", ints(1)),
		Initializer("two", ints(2)),
		Initializer("three", ints(3)),
		Initializer("unit", ints(1).Reshape(1, 1)),
	)
	for _, base := range []int64{1 << 53, 1 << 62, -1 << 62} {
		above := func(offsets ...int64) *tensor.Tensor {
			for i := range offsets {
				offsets[i] += base
			}
			return ints(offsets...)
		}
		for _, c := range []struct {
			node Part
			want *tensor.Tensor
		}{
			{Node("Max", "x k", "y"), above(1, 2, 1)},
			{Node("Min", "x k", "y"), above(1, 1, 0)},
			{Node("Clip", "x k", "y"), above(1, 2, 1)},
			{Node("Equal", "x k", "y"), truths(true, false, false)},
			{Node("Less", "x k", "y"), truths(false, false, true)},
			{Node("GreaterOrEqual", "x k", "y"), truths(true, true, false)},
			{Node("Sub", "x k", "y"), ints(0, 1, -1)},
			{Node("ReduceMax", "x", "y"), above(2)},
			{Node("ReduceMin", "x", "y"), above(0)},
			{Node("ArgMax", "x", "y"), ints(1)},
			{Node("ArgMin", "x", "y"), ints(2)},
			{Node("TopK", "x three", "y _"), above(2, 1, 0)},
			{Node("Unique", "x", "y"), above(0, 1, 2)},
			{Node("Mod", "x two", "y"), ints(1, 0, 0)},
			{Node("Div", "x one", "y"), above(1, 2, 0)},
			{Node("Pow", "x one", "y"), above(1, 2, 0)},
			{Node("Neg", "x", "y"), ints(-base-1, -base-2, -base)},
			{Node("CumSum", "k zero", "y"), above(1)},
			{Node("ReduceSum", "k", "y"), above(1)},
			{Node("Range", "from to step", "y"), above(0, 1, 2)},
			{Node("Pad", "k pads k", "y"), above(1, 1)},
			{Node("ScatterElements", "x two k", "y", Attr("reduction", "max")), above(1, 2, 1)},
			{Node("MatMul", "k unit", "y"), above(1)},
			{Node("Cast", "x", "y", Attr("to", 6)), tensor.Of([]int32{1, 2, 0}, 3)},
		} {
			checkExamples(t, []example{{
				name: fmt.Sprint(base), opset: 18, want: tensors{"y": c.want},
				in: tensors{
					"x": above(1, 2, 0), "k": above(1), "from": tensor.Scalar(base), "to": tensor.Scalar(base + 3),
				},
				parts: append(parts(c.node), constants...),
			}})
		}
	}
}
