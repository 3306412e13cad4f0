package paddle

import (
	"strconv"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	define("fill_constant", "ValueTensor@? ShapeTensor@? ShapeTensorList@*? -> Out", func(n *node) value {
		return n.Op(ops.Expand{}, n.filling(), n.integers("shape", "ShapeTensor", "ShapeTensorList"))
	}, ints("shape"), attr("value", 0.0), attr("str_value", ""), elementType("dtype", 5), attr("force_cpu", false))
	define("fill_any_like", "X -> Out", func(n *node) value {
		x := n.in("X")
		filling := n.number(n.dtype("dtype", x.DType), "value", "")
		return n.Op(ops.Expand{}, filling, n.Shape(x))
	}, attr("value", 0.0).computed(), elementType("dtype", unset)).keepsLoD("X")
	define("fill_constant_batch_size_like", "Input -> Out", fillLikeBatch,
		ints("shape").required(), attr("value", 0.0), attr("str_value", ""),
		elementType("dtype", 5), attr("input_dim_idx", 0), attr("output_dim_idx", 0))
	defineForModels("assign_value", "-> Out", func(n *node) value { return n.listed(n.dtype("dtype", tensor.Float32)) },
		ints("shape"), elementType("dtype", unset), Attr{Name: "values"})
	define("range", "Start@ End@ Step@ -> Out", func(n *node) value {
		dtype := n.dtype("dtype", n.in("Start").DType)
		operand := func(slot string) value { return n.Cast(n.in(slot), dtype) }
		return n.Op(ops.Range{}, operand("Start"), operand("End"), operand("Step"))
	}, elementType("dtype", unset))
	defineForModels("range_v2", "Start@ End@ Step@ -> Out", closedRange, elementType("dtype", unset))
	defineForModels("linspace", "Start Stop Num@ -> Out", func(n *node) value {
		return n.Cast(n.evenlySpaced(), n.dtype("dtype", tensor.Float32))
	}, elementType("dtype", 5))
	defineForModels("logspace", "Start Stop Num@ Base -> Out", func(n *node) value {
		powers := n.Op(ops.Pow, n.asResult("Base"), n.evenlySpaced())
		return n.Cast(powers, n.dtype("dtype", tensor.Float32))
	}, elementType("dtype", 5))
	defineForModels("is_empty", "X -> Out", func(n *node) value { return n.equals(n.sizeOf(n.in("X")), 0) })
	define("one_hot_v2", "X depth_tensor@? -> Out", oneHot, attr("depth", -1), elementType("dtype", 5)).keepsLoD("X")
	define("size", "Input -> Out", func(n *node) value { return n.sizeOf(n.in("Input")) })
	defineForModels("shape64", "Input -> Out", func(n *node) value { return n.Shape(n.in("Input")) })
	define("shape", "Input -> Out", func(n *node) value { return n.Cast(n.Shape(n.in("Input")), tensor.Int32) })
}

func (n *node) sizeOf(x value) value { return n.Op(ops.Reduce{Fn: ops.Product}, n.Shape(x)) }

// asResult returns the number in a slot as a float64, once it is rounded to the type of the result.
func (n *node) asResult(slot string) value {
	number := n.Cast(n.Reshape(n.in(slot)), n.dtype("dtype", n.in(slot).DType))
	return n.Cast(number, tensor.Float64)
}

// closedRange has the end too, if a step lands on it.
func closedRange(n *node) value {
	start, step := n.asResult("Start"), n.asResult("Step")
	steps := n.Apply(ops.Floor, n.Div(n.Sub(n.asResult("End"), start), step))
	steps = n.unless(n.equals(step, 0), "the step is 0", steps)
	counted := n.Op(ops.Range{}, ops.Like(steps, 0), n.plus(steps, 1), ops.Like(steps, 1))
	y := n.Add(start, n.Mul(counted, step))
	return n.Cast(y, n.dtype("dtype", n.in("Start").DType))
}

// evenlySpaced returns float64 numbers. The later half count back from the stop, so that it is met exactly.
func (n *node) evenlySpaced() value {
	start, stop := n.asResult("Start"), n.asResult("Stop")
	count := n.Reshape(n.integers("", "Num"))
	count = n.unless(n.below(count, 0), "the count is negative", count)
	gaps := n.Op(ops.Max, n.plus(count, -1), ops.Int(1))
	step := n.Div(n.Sub(stop, start), n.Cast(gaps, tensor.Float64))
	index := n.UpTo(count)
	fromStart := n.Add(start, n.Mul(step, n.Cast(index, tensor.Float64)))
	fromStop := n.Sub(stop, n.Mul(step, n.Cast(n.Sub(gaps, index), tensor.Float64)))
	half := n.Op(ops.Max, n.Div(count, ops.Int(2)), ops.Int(1))
	return n.Where(n.Op(ops.Less, index, half), fromStart, fromStop)
}

// filling prefers the text to the number, which a file holds only as a float32.
func (n *node) filling() value {
	dtype := dtypes[n.int("dtype")]
	text := n.text("str_value")
	if text == "" || n.in("ValueTensor") != nil {
		return n.number(dtype, "value", "ValueTensor")
	}
	if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
		return ops.Filled(dtype, []int64{whole})
	}
	number, err := strconv.ParseFloat(text, 64)
	if err != nil {
		graph.Failf("str_value is %q, want a number", text)
	}
	return ops.Scalar(dtype, number)
}

func fillLikeBatch(n *node) value {
	shape := n.integers("shape")
	at := graph.Axis(n.int("output_dim_idx"), lengthOf(shape))
	before := n.Slice(shape, 0, 0, at)
	batch := n.Dim(n.in("Input"), n.int("input_dim_idx"))
	after := n.Slice(shape, 0, at+1, toEnd)
	shape = n.Concat(0, before, batch, after)
	return n.Op(ops.Expand{}, n.filling(), shape)
}

// listed returns the constant that the attributes "values" and "shape" spell out.
func (n *node) listed(dtype tensor.DType) value {
	shape := n.ints("shape")
	count := countOf(n.attrs["values"])
	size := graph.Product(graph.Dims(shape))
	if size != graph.Int(count) || !graph.IsReal(dtype) {
		graph.Failf("%d values do not fill %v%s", count, dtype, graph.FormatDims(shape))
	}
	if whole, ok := n.attrs["values"].([]int); ok {
		wide := generic.Map(whole, func(x int) int64 { return int64(x) })
		return ops.Filled(dtype, wide, shape...)
	}
	floats, _ := n.attrs["values"].([]float64)
	return ops.Filled(dtype, floats, shape...)
}

// countOf returns the length of a list of numbers, or 0 for anything else.
func countOf(list any) int {
	whole, _ := list.([]int)
	floats, _ := list.([]float64)
	return len(whole) + len(floats)
}

// oneHot looks each index up among the classes, so that one out of range is an error.
func oneHot(n *node) value {
	classes := n.UpTo(n.integers("depth", "depth_tensor"))
	chosen := n.Op(ops.Gather{IDs: true}, classes, n.in("X"))
	hot := n.Op(ops.Equal, n.Unsqueeze(chosen, -1), classes)
	return n.Cast(hot, n.dtype("dtype", tensor.Float32))
}
