package paddle

import (
	"strconv"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	define("fill_constant", "ValueTensor@? ShapeTensor@? ShapeTensorList@*? -> Out", func(n *node) value {
		return n.Op(ops.Expand{}, n.filling(), n.integers("shape", "ShapeTensor", "ShapeTensorList"))
	}, ints("shape"), attr("value", 0.0), attr("str_value", ""), elementType("dtype", 5), attr("force_cpu", false))
	define("fill_any_like", "X -> Out", func(n *node) value {
		return n.Op(ops.Expand{}, n.number(n.dtype("dtype", n.in("X").DType), "value", ""), n.Shape(n.in("X")))
	}, attr("value", 0.0).computed(), elementType("dtype", unset)).keepsLoD("X")
	define("range", "Start@ End@ Step@ -> Out", func(n *node) value { return n.Op(ops.Range{}, n.in("Start"), n.in("End"), n.in("Step")) })
	define("shape", "Input -> Out", func(n *node) value { return n.Cast(n.Shape(n.in("Input")), tensor.Int32) })
}

// filling prefers the text to the number, which a file holds only as a float32.
func (n *node) filling() value {
	dtype, text := dtypes[n.int("dtype")], n.text("str_value")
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
