package paddle

import (
	"math"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

func init() {
	define("abs", "X -> Out", func(n *node) value { return n.Apply(ops.Abs, n.in("X")) })
	for name, fn := range map[string]ops.Function{
		"sign": ops.Sign, "square": ops.Square, "floor": ops.Floor, "ceil": ops.Ceil,
	} {
		define(name, "X -> Out", func(n *node) value { return n.Apply(fn, n.in("X")) }).keepsLoD("X")
	}
	for name, fn := range map[string]ops.Function{
		"reciprocal": ops.Reciprocal, "sqrt": ops.Sqrt, "erf": ops.Erf,
		"exp": ops.Exp, "log": ops.Log, "log1p": ops.Log1p,
		"sin": ops.Sin, "cos": ops.Cos, "tan": ops.Tan, "asin": ops.Asin, "acos": ops.Acos, "atan": ops.Atan,
		"sinh": ops.Sinh, "cosh": ops.Cosh, "tanh": ops.Tanh, "round": ops.Round,
		"sigmoid": ops.Sigmoid, "softsign": ops.Softsign, "silu": ops.Silu, "swish": ops.Silu,
	} {
		activation(name, func(n *node, x value) value { return n.Apply(fn, x) })
	}
	activation("rsqrt", func(n *node, x value) value { return n.Apply(ops.Reciprocal, n.Apply(ops.Sqrt, x)) })
	activation("logsigmoid", logSigmoid)
	activation("relu", func(n *node, x value) value { return n.Op(ops.Relu, x) })
	activation("relu6", func(n *node, x value) value { return n.Op(ops.Unary{Fn: ops.Clip, Beta: 6}, x) })
	activation("brelu", unary(ops.Clip, "t_min", "t_max"), attr("t_min", 0.0), attr("t_max", 24.0))
	activation("leaky_relu", unary(ops.LeakyRelu, "alpha", ""), attr("alpha", 0.02))
	activation("elu", unary(ops.Elu, "alpha", ""), attr("alpha", 1.0))
	activation("selu", selu, attr("scale", 1.0507009873554805), attr("alpha", 1.6732632423543772))
	activation("stanh", unary(ops.ScaledTanh, "scale_b", "scale_a"), attr("scale_a", 0.67), attr("scale_b", 1.7159))
	activation("hard_sigmoid", unary(ops.HardSigmoid, "slope", "offset"), attr("slope", 0.2), attr("offset", 0.5))
	activation("hard_swish", hardSwish,
		attr("threshold", 6.0).within(math.SmallestNonzeroFloat32, math.MaxFloat32),
		attr("scale", 6.0), attr("offset", 3.0))
	activation("gelu", gelu, attr("approximate", false))
	activation("softplus", func(n *node, x value) value { return n.softplus(x, n.float("beta")) },
		attr("beta", 1.0), attr("threshold", 20.0))
	activation("mish", mish, attr("threshold", 20.0))
	define("prelu", "X Alpha -> Out", prelu, word("mode", "all", "channel", "element"),
		word("data_format", "NCHW", "NC", "NCL", "NCDHW", "NLC", "NHWC", "NDHWC")).keepsLoD("X")
}

// activation defines a function of floats.
func activation(name string, formula func(n *node, x value) value, attrs ...Attr) {
	define(name, "X -> Out", func(n *node) value {
		x := n.in("X")
		if !x.DType.IsFloat() {
			graph.Failf("want a floating-point type, got %v", x.DType)
		}
		return formula(n, x)
	}, attrs...).keepsLoD("X")
}

// unary is a function whose parameters are attributes; "" for one it lacks.
func unary(fn ops.Function, alpha, beta string) func(*node, value) value {
	return func(n *node, x value) value {
		op := ops.Unary{Fn: fn, Alpha: n.float(alpha)}
		if beta != "" {
			op.Beta = n.float(beta)
		}
		return n.Op(op, x)
	}
}

// logSigmoid is -softplus(-x).
func logSigmoid(n *node, x value) value {
	negated := n.Apply(ops.Neg, x)
	return n.Apply(ops.Neg, n.Apply(ops.Softplus, negated))
}

func selu(n *node, x value) value {
	elu := n.Op(ops.Unary{Fn: ops.Elu, Alpha: n.float("alpha")}, x)
	return n.Scale(elu, n.float("scale"))
}

func gelu(n *node, x value) value {
	fn := generic.Pick(n.flag("approximate"), ops.GeluTanh, ops.Gelu)
	return n.Apply(fn, x)
}

func mish(n *node, x value) value {
	gate := n.Apply(ops.Tanh, n.softplus(x, 1))
	return n.Mul(x, gate)
}

// hardSwish is x·clamp(x+offset, 0, threshold)/scale.
func hardSwish(n *node, x value) value {
	threshold := n.float("threshold")
	y := n.Op(ops.Unary{Fn: ops.HardSwish, Alpha: 1 / threshold, Beta: n.float("offset") / threshold}, x)
	return n.times(y, threshold/n.float("scale"))
}

// softplus is log(1 + exp(βx))/β, or x where βx is above the threshold.
func (n *node) softplus(x value, beta float64) value {
	scaled := n.times(x, beta)
	y := n.times(n.Apply(ops.Softplus, scaled), 1/beta)
	if threshold := n.float("threshold"); threshold < 20 { // from there on, the two agree to 1e-10
		return n.Where(n.Op(ops.Less, ops.Like(x, threshold), scaled), x, y)
	}
	return y
}

func (n *node) times(x value, factor float64) value {
	if factor == 1 {
		return x
	}
	return n.Scale(x, factor)
}

func prelu(n *node) value {
	x, slope := n.in("X"), n.in("Alpha")
	switch n.text("mode") {
	case "all":
		slope = n.Reshape(slope)
	case "channel":
		channelsLast := n.text("data_format")[1] != 'C'
		slope = n.perChannel(slope, x, channelsLast)
	default:
		slope = n.ReshapeTo(slope, n.Dims(x, 1, toEnd))
	}
	return n.Op(ops.PRelu, x, slope)
}
