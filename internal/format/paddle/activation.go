package paddle

import (
	"math"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/format/formula"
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
		"sinh": ops.Sinh, "cosh": ops.Cosh, "tanh": ops.Tanh,
		"sigmoid": ops.Sigmoid, "softsign": ops.Softsign, "silu": ops.Silu, "swish": ops.Silu,
	} {
		activation(name, func(n *node, x value) value { return n.Apply(fn, x) })
	}
	activation("rsqrt", func(n *node, x value) value { return n.Apply(ops.Reciprocal, n.Apply(ops.Sqrt, x)) })
	activation("round", round, attr("decimals", 0))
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
	activationForModels("celu", celu, attr("alpha", 1.0))
	activationForModels("hard_shrink", hardShrink, attr("threshold", 0.5))
	activationForModels("softshrink", softShrink, attr("lambda", 0.5))
	activationForModels("tanh_shrink", func(n *node, x value) value { return n.Sub(x, n.Apply(ops.Tanh, x)) })
	activationForModels("thresholded_relu", thresholdedRelu, attr("threshold", 1.0), attr("value", 0.0))
	activationForModels("maxout", maxOut, attr("groups", 1).atLeast(1).required(), attr("axis", 1))
	defineForModels("rrelu", "X -> Out Noise~", randomRelu, attr("lower", 1.0/8), attr("upper", 1.0/3)).keepsLoD("X")
	defineForModels("swiglu", "x y? -> out", swiGLU)
	define("prelu", "X Alpha -> Out", prelu, word("mode", "all", "channel", "element"),
		word("data_format", "NCHW", "NC", "NCL", "NCDHW", "NLC", "NHWC", "NDHWC")).keepsLoD("X")
}

// activation defines a function of floats.
func activation(name string, fn func(n *node, x value) value, attrs ...Attr) {
	define(name, "X -> Out", func(n *node) value { return fn(n, n.floats("X")) }, attrs...).keepsLoD("X")
}

// activationForModels is activation for a row that only the importer uses.
func activationForModels(name string, fn func(n *node, x value) value, attrs ...Attr) {
	activation(name, fn, attrs...)
	table[name].forModels = true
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

func round(n *node, x value) value {
	decimals := n.int("decimals")
	power := ops.Like(x, math.Pow(10, math.Abs(float64(decimals))))
	switch {
	case decimals > 0:
		return n.Div(n.Apply(ops.Round, n.Mul(x, power)), power)
	case decimals < 0:
		return n.Mul(n.Apply(ops.Round, n.Div(x, power)), power)
	}
	return n.Apply(ops.Round, x)
}

func celu(n *node, x value) value { return formula.Celu(n.Builder, x, n.float("alpha")) }

func hardShrink(n *node, x value) value { return formula.Shrink(n.Builder, x, n.float("threshold"), 0) }

func softShrink(n *node, x value) value {
	return formula.Shrink(n.Builder, x, n.float("lambda"), n.float("lambda"))
}

func thresholdedRelu(n *node, x value) value {
	above := n.Op(ops.Less, ops.Like(x, n.float("threshold")), x)
	return n.Where(above, x, ops.Like(x, n.float("value")))
}

// maxOut takes the greatest of each group of neighbouring channels.
func maxOut(n *node, x value) value {
	axis := graph.Axis(n.int("axis"), x.KnownRank())
	size := n.integers("groups")
	groups := n.Div(n.Dim(x, axis), size)
	grouped := n.ReshapeTo(x, n.Dims(x, 0, axis), groups, size, n.Dims(x, axis+1, toEnd))
	return n.along(ops.Maximum, grouped, axis+1)
}

// randomRelu has the mean of the slopes that training draws.
func randomRelu(n *node) value {
	slope := (n.float("lower") + n.float("upper")) / 2
	return n.Op(ops.Unary{Fn: ops.LeakyRelu, Alpha: slope}, n.floats("X"))
}

// swiGLU takes the two halves of x if there is no y.
func swiGLU(n *node) value {
	gate, y := n.floats("x"), n.in("y")
	if y == nil {
		halves := n.Node(ops.Split{Axis: -1, Parts: 2}, gate)
		gate, y = halves[0], halves[1]
	}
	return n.Mul(n.Apply(ops.Silu, gate), y)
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
