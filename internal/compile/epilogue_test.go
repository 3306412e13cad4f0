package compile_test

import (
	"testing"

	"github.com/skiff/skiff/internal/ops"
)

func (n net) dense(x value) value { return n.matMul(x, n.Weights(8, 8)) }

// image is channels-last.
func (n net) image() value { return n.Input(2, 6, 6, 8) }

// conv keeps the size of an image.
func (n net) conv(x value, kernel int) value {
	window := ops.Window{Padding: ops.SameUpper}
	return n.Op(ops.Conv{Window: window, Groups: 1}, x, n.Weights(8, x.Dims[3].Int(), kernel, kernel))
}

// batchNorm has statistics of some shape.
func (n net) batchNorm(x value, dims ...int) value {
	deviation := n.Apply(ops.Sqrt, n.plus(n.Weights(dims...), 2))
	return n.Add(n.Mul(n.Div(n.Sub(x, n.Weights(dims...)), deviation), n.Weights(dims...)), n.Weights(dims...))
}

func excited(kernel int, inner tap, gate ...any) func(net) value {
	return func(n net) value { return n.conv(inner(n, n.Mul(n.image(), n.Input(gate...))), kernel) }
}

func TestEpilogues(t *testing.T) {
	checkExamples(t, []example{
		{"bias, residual and activation", func(n net) value {
			x := n.tokens()
			return n.relu(n.Add(x, n.Add(n.dense(x), n.Weights(8))))
		}, "MatMul+Bias+Residual+Relu"},
		{"a bias that is an input", func(n net) value { return n.Add(n.Input(8), n.dense(n.tokens())) }, "MatMul+Bias"},
		{"past a reshape", func(n net) value {
			return n.Apply(ops.Tanh, n.Reshape(n.dense(n.Input(6, 8)), 2, 3, 8))
		}, "MatMul+Tanh Reshape"},
		{"a residual after the activation", func(n net) value {
			x := n.tokens()
			return n.Add(n.relu(n.dense(x)), x)
		}, "MatMul+Relu Add"},
		{"an addend for each row", func(n net) value {
			return n.Add(n.dense(n.Input(8, 8)), n.Weights(8, 1))
		}, "MatMul Add"},
		{"an addend that enlarges", func(n net) value {
			return n.Add(n.dense(n.Input(1, 8)), n.Input(3, 8))
		}, "MatMul Add"},
		{"a product that is subtracted", func(n net) value {
			return n.Sub(n.Weights(8), n.dense(n.tokens()))
		}, "MatMul Sub"},
		{"a product that is an output", func(n net) value {
			return n.relu(exposed(n, n.dense(n.tokens())))
		}, "MatMul Relu"},
		{"a product that is reused", func(n net) value {
			return n.relu(reused(n, n.dense(n.tokens())))
		}, "MatMul Softmax Relu"},

		{"batch norm", func(n net) value { return n.relu(n.batchNorm(n.conv(n.image(), 3), 8)) }, "Conv+Bias+Relu"},
		{"batch norm along the width", func(n net) value {
			return n.batchNorm(n.conv(n.image(), 3), 6, 1)
		}, "Conv Sub+Div+Mul+Add"},
		{"batch norm after the activation", func(n net) value {
			return n.batchNorm(n.relu(n.conv(n.image(), 3)), 8)
		}, "Conv+Relu Sub+Div+Mul+Add"},
		{"batch norm before padding", func(n net) value {
			return n.conv(n.batchNorm(n.image(), 8), 3)
		}, "Sub+Div+Mul+Add Conv"},
		{"scaling after a residual", func(n net) value {
			x := n.image()
			return n.Mul(n.Add(n.conv(x, 1), x), n.Weights(8))
		}, "Conv+Residual Mul"},

		{"squeeze-and-excite", excited(1, untouched, 2, 1, 1, 8), "Gate+Conv"},
		{"a gate on pixels", excited(1, untouched, 2, 6, 6, 1), "Mul Conv"},
		{"a gate before a wide kernel", excited(3, untouched, 2, 1, 1, 8), "Mul Conv"},
		{"a gated value that is an output", excited(1, exposed, 2, 1, 1, 8), "Mul Conv"},
	})
}

// planar is conv for channels-first, as importers write it.
func (n net) planar(x value, kernel int) value {
	return n.Transpose(n.conv(n.Transpose(x, 0, 2, 3, 1), kernel), 0, 3, 1, 2)
}

// between puts something between two channels-first convolutions.
func between(middle tap) func(net) value {
	return func(n net) value { return n.planar(middle(n, n.planar(n.Input(2, 3, 6, 6), 3)), 1) }
}

func padded(fill float64) tap {
	return func(n net, x value) value {
		y := n.Transpose(n.Op(ops.Pad{}, x, ops.Ints(0, 0, 1, 1, 0, 0, 1, 1), number(fill)), 0, 2, 3, 1)
		return n.Transpose(n.Op(ops.Conv{Groups: 1}, y, n.Weights(8, 8, 3, 3)), 0, 3, 1, 2)
	}
}

func TestTransposesCancel(t *testing.T) {
	checkExamples(t, []example{
		{"batch norm and activation", between(func(n net, x value) value {
			return n.relu(n.batchNorm(x, 8, 1, 1))
		}), "Transpose Conv+Bias+Relu Conv Transpose"},
		{"residual", between(func(n net, x value) value {
			return n.Add(n.planar(x, 3), x)
		}), "Transpose Conv Conv+Residual Conv Transpose"},
		{"concat", between(func(n net, x value) value {
			return n.Concat(1, x, n.planar(x, 3))
		}), "Transpose Conv Conv Concat Conv Transpose"},
		{"slice", between(func(n net, x value) value {
			return n.Slice(x, 1, 2, 6)
		}), "Transpose Conv Slice Conv Transpose"},
		{"squeeze-and-excite", between(func(n net, x value) value {
			return n.Mul(x, n.Apply(ops.Sigmoid, n.planar(n.Reduce(ops.Mean, x, 2, 3), 1)))
		}), "Transpose Conv ReduceMean Conv+Sigmoid Gate+Conv Transpose"},
		{"channel shuffle", between(func(n net, x value) value {
			return n.Reshape(n.Transpose(n.Reshape(x, 2, 2, 4, 6, 6), 0, 2, 1, 3, 4), 2, 8, 6, 6)
		}), "Transpose Conv Reshape Transpose Reshape Conv Transpose"},
		{"padding with zeros", between(padded(0)), "Transpose Conv Conv Conv Transpose"},
		{"padding with ones", between(padded(1)), "Transpose Conv Pad Conv Conv Transpose"},
		{"softmax along the width", between(func(n net, x value) value {
			return n.Op(ops.Softmax{Axis: 3}, x)
		}), "Transpose Conv Transpose Softmax Transpose Conv Transpose"},
	})
}

func TestLargeExpansionsJoinTheirDepthwise(t *testing.T) {
	block := func(side int, inner tap) func(net) value {
		return func(n net) value {
			const wide = 64
			x := n.Op(ops.Conv{Groups: 1}, n.Input(1, side, side, 2), n.Weights(wide, 2, 1, 1))
			x = inner(n, n.relu(n.Add(x, n.Weights(wide))))
			strided := ops.Conv{Groups: wide, Window: ops.Window{Strides: []int{2, 2}}}
			return n.Add(n.Op(strided, x, n.Weights(wide, 1, 3, 3)), n.Weights(wide))
		}
	}
	checkExamples(t, []example{
		{"large", block(64, untouched), "Conv+Bias+Relu+Conv+Bias"},
		{"small", block(8, untouched), "Conv+Bias+Relu Conv+Bias"},
		{"an output", block(64, exposed), "Conv+Bias+Relu Conv+Bias"},
	})
}
