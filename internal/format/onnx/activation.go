package onnx

import (
	"math"

	"github.com/skiff/skiff/internal/format/formula"
	"github.com/skiff/skiff/internal/ops"
)

func init() {
	register("",
		define("Relu", 1, relu),
		define("Clip", 1, clip),
		define("Sigmoid", 1, unary(ops.Sigmoid)),
		define("Tanh", 1, unary(ops.Tanh)),
		define("Softplus", 1, unary(ops.Softplus)),
		define("Softsign", 1, unary(ops.Softsign)),
		define("LeakyRelu", 1, withAlpha(ops.LeakyRelu, 0.01)),
		define("ThresholdedRelu", 10, withAlpha(ops.ThresholdedRelu, 1)),
		define("Elu", 1, withAlpha(ops.Elu, 1)),
		define("Selu", 6, selu),
		define("Celu", 12, celu),
		define("HardSigmoid", 1, hardSigmoid),
		define("HardSwish", 14, direct(ops.Unary{Fn: ops.HardSwish, Alpha: 1.0 / 6, Beta: 0.5}, 1)),
		define("Gelu", 20, gelu),
		define("Mish", 18, mish),
		define("Swish", 24, swish),
		define("PRelu", 1, prelu),
		define("Shrink", 9, shrink),
	)
}

func withAlpha(fn ops.Function, fallback float32) func(*node) value {
	return func(n *node) value { return n.apply(ops.Unary{Fn: fn, Alpha: n.float("alpha", fallback)}, 1) }
}

func relu(n *node) value {
	x := n.in(0)
	if x.DType.IsFloat() {
		return n.Op(ops.Relu, x)
	}
	return n.Op(ops.Max, x, ops.Like(x, 0))
}

func clip(n *node) value {
	x := n.in(0)
	if n.opset < 11 {
		low := n.float("min", -math.MaxFloat32)
		high := n.float("max", math.MaxFloat32)
		return n.Op(ops.Unary{Fn: ops.Clip, Alpha: low, Beta: high}, x)
	}
	limits := [2]float64{math.Inf(-1), math.Inf(1)}
	fixed := x.DType.IsFloat()
	for i := range limits {
		if bound := n.optional(1 + i); bound != nil && fixed {
			limits[i], fixed = bound.Scalar()
		}
	}
	if fixed {
		return n.Op(ops.Unary{Fn: ops.Clip, Alpha: limits[0], Beta: limits[1]}, x)
	}
	for i, op := range []ops.Binary{ops.Max, ops.Min} {
		if bound := n.optional(1 + i); bound != nil {
			x = n.Op(op, x, n.scalar(bound))
		}
	}
	return x
}

func selu(n *node) value {
	elu := withAlpha(ops.Elu, 1.67326319217681884765625)(n)
	return n.Scale(elu, n.float("gamma", 1.05070102214813232421875))
}

func celu(n *node) value { return formula.Celu(&n.Builder, n.in(0), n.float("alpha", 1)) }

func hardSigmoid(n *node) value {
	op := ops.Unary{Fn: ops.HardSigmoid, Alpha: n.float("alpha", 0.2), Beta: n.float("beta", 0.5)}
	return n.apply(op, 1)
}

func gelu(n *node) value {
	fn := choice(n, "approximate", "none", map[string]ops.Function{"none": ops.Gelu, "tanh": ops.GeluTanh})
	return n.Apply(fn, n.in(0))
}

func mish(n *node) value {
	x := n.in(0)
	softplus := n.Apply(ops.Softplus, x)
	return n.Mul(x, n.Apply(ops.Tanh, softplus))
}

func swish(n *node) value {
	x := n.in(0)
	alpha := n.float("alpha", 1)
	if alpha == 1 {
		return n.Apply(ops.Silu, x)
	}
	return n.Mul(x, n.Apply(ops.Sigmoid, n.Scale(x, alpha)))
}

func prelu(n *node) value {
	x, slope := n.in(0), n.in(1)
	if n.opset < 7 && slope.Rank() == 1 && x.Rank() != 1 {
		slope = n.along(slope, x, 1) // one for each channel
	}
	return n.Op(ops.PRelu, x, slope)
}

func shrink(n *node) value {
	return formula.Shrink(&n.Builder, n.in(0), n.float("lambd", 0.5), n.float("bias", 0))
}
