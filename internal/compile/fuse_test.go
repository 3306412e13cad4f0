package compile_test

import (
	"math"
	"testing"

	"github.com/skiff/skiff/internal/ops"
)

func gelu(root float64, inner tap) func(net) value {
	return func(n net) value {
		x := n.tokens()
		return n.Scale(n.Mul(x, n.plus(inner(n, n.Apply(ops.Erf, n.Div(x, number(root)))), 1)), 0.5)
	}
}

func geluTanh(k float64) func(net) value {
	return func(n net) value {
		x := n.tokens()
		cubic := n.Add(x, n.Scale(n.Op(ops.Pow, x, number(3)), k))
		return n.Mul(n.Scale(x, 0.5), n.plus(n.Apply(ops.Tanh, n.Scale(cubic, math.Sqrt(2/math.Pi))), 1))
	}
}

func silu(inner tap) func(net) value {
	return func(n net) value { x := n.tokens(); return n.Mul(inner(n, n.Apply(ops.Sigmoid, x)), x) }
}

func hardSwish(top float64) func(net) value {
	return func(n net) value {
		x := n.Scale(n.tokens(), 5)
		return n.Div(n.Mul(x, n.Op(ops.Unary{Fn: ops.Clip, Beta: top}, n.plus(x, 3))), number(6))
	}
}

func TestActivations(t *testing.T) {
	checkExamples(t, []example{
		{"GELU", gelu(math.Sqrt2, untouched), "Gelu"},
		{"GELU reordered", func(n net) value {
			x := n.tokens()
			return n.Mul(n.Add(number(1), n.Apply(ops.Erf, n.Scale(x, 1/math.Sqrt2))), n.Mul(number(0.5), x))
		}, "Gelu"},
		{"GELU with a wrong constant", gelu(1.414, untouched), "Div+Erf+Add+Mul+Mul"},
		{"GELU whose erf is an output", gelu(math.Sqrt2, exposed), "Div+Erf Add+Mul+Mul"},
		{"GELU whose erf is reused", gelu(math.Sqrt2, reused), "Div+Erf Softmax Add+Mul+Mul"},
		{"GELU by tanh", geluTanh(0.044715), "GeluTanh"},
		{"GELU by tanh with a wrong constant", geluTanh(0.0447), "Mul+Square+Mul+Mul+Add+Mul+Tanh+Add+Mul"},
		{"SiLU", silu(untouched), "Silu"},
		{"SiLU whose sigmoid is an output", silu(exposed), "Sigmoid Mul"},
		{"a gate by another value", func(n net) value {
			return n.Mul(n.Input(8), n.Apply(ops.Sigmoid, n.Input(8)))
		}, "Sigmoid+Mul"},
		{"hard-swish", hardSwish(6), "Mul+HardSwish"},
		{"hard-swish with a wrong clip", hardSwish(5), "Mul+Add+Clip+Mul+Div"},
		{"hard-swish by hard sigmoid", func(n net) value {
			x := n.tokens()
			return n.Mul(x, n.Op(ops.Unary{Fn: ops.HardSigmoid, Alpha: 0.2, Beta: 0.5}, x))
		}, "HardSwish"},
	})
}

// standardised is x over its root mean square along an axis.
func (n net) standardised(x value, axis int, inner tap) value {
	square := inner(n, n.Reduce(ops.Mean, n.Op(ops.Pow, x, number(2)), axis))
	return n.Div(x, n.Apply(ops.Sqrt, n.plus(square, 1e-3)))
}

func layerNorm(meanAxis, axis int, inner tap, gain ...int) func(net) value {
	return func(n net) value {
		x := n.Input(2, 8, 8)
		y := n.standardised(n.Sub(x, n.Reduce(ops.Mean, x, meanAxis)), axis, inner)
		return n.Add(n.Mul(y, n.Weights(gain...)), n.Weights(8))
	}
}

func TestNorms(t *testing.T) {
	checkExamples(t, []example{
		{"layer norm", layerNorm(-1, 2, untouched, 8), "LayerNorm"},
		{"over an inner axis", layerNorm(1, 1, untouched, 8), "ReduceMean Sub Square ReduceMean Add+Sqrt Div+Mul+Add"},
		{"centred over another axis", layerNorm(1, 2, untouched, 8), "ReduceMean Sub RMSNorm"},
		{"whose variance is an output", layerNorm(2, 2, exposed, 8),
			"ReduceMean Sub Square ReduceMean Add+Sqrt Div+Mul+Add"},
		{"with a gain that enlarges", layerNorm(2, 2, untouched, 8, 1, 1, 1), "LayerNorm Mul+Add"},
		{"RMS norm", func(n net) value {
			return n.Mul(n.Weights(8), n.standardised(n.tokens(), -1, untouched))
		}, "RMSNorm"},
		{"RMS norm whose mean is reused", func(n net) value {
			return n.standardised(n.tokens(), -1, reused)
		}, "Square ReduceMean Softmax Add+Sqrt Div"},
	})
}

func TestChains(t *testing.T) {
	checkExamples(t, []example{
		{"a diamond", func(n net) value {
			x := n.Apply(ops.Abs, n.tokens())
			return n.Sub(n.Apply(ops.Exp, x), n.Apply(ops.Tanh, x))
		}, "Abs+Exp+Tanh+Sub"},
		{"a comparison", func(n net) value {
			x := n.tokens()
			return n.Op(ops.Where{}, n.Op(ops.Less, x, number(0)), n.Apply(ops.Exp, x), x)
		}, "Less+Exp+Where"},
		{"an output within", func(n net) value {
			return n.Apply(ops.Exp, n.plus(exposed(n, n.Apply(ops.Tanh, n.tokens())), 1))
		}, "Tanh Add+Exp"},
		{"a small operand is computed once", func(n net) value {
			return n.Apply(ops.Tanh, n.Mul(n.tokens(), n.Apply(ops.Exp, n.Input(8))))
		}, "Exp Mul+Tanh"},
	})
}

func TestFolding(t *testing.T) {
	checkExamples(t, []example{
		{"constants", func(n net) value { return n.Add(n.tokens(), n.Apply(ops.Exp, n.Weights(8))) }, "Add"},
		{"equal nodes", func(n net) value {
			x := n.tokens()
			return n.Add(n.Op(ops.Softmax{Axis: 2}, x), n.Op(ops.Softmax{Axis: 2}, x))
		}, "Softmax Add"},
		{"nodes that differ in an attribute", func(n net) value {
			x := n.tokens()
			return n.Add(n.Op(ops.Softmax{Axis: 1}, x), n.Op(ops.Softmax{Axis: 2}, x))
		}, "Softmax Softmax Add"},
		{"shape arithmetic", func(n net) value {
			x := n.tokens()
			return n.Op(ops.Reshape{}, x, n.Concat(0, n.Mul(n.Dim(x, 0), n.Dim(x, 1)), n.Dim(x, 2)))
		}, "Formula Reshape"},
	})
}
