package paddle

import (
	"math"
	"strings"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	for name, fn := range map[string]ops.Function{"asinh": ops.Asinh, "acosh": ops.Acosh, "atanh": ops.Atanh} {
		activationForModels(name, func(n *node, x value) value { return n.Apply(fn, x) })
	}
	for name, factor := range map[string]float64{"log2": math.Log2E, "log10": math.Log10E} {
		// In float64, so that a power of the base has a whole logarithm.
		precise(name, "X -> Out", func(n *node, x value) value { return n.Scale(n.Apply(ops.Log, x), factor) })
	}
	precise("expm1", "X -> Out", expMinusOne)
	activationForModels("logit", logit, attr("eps", 1e-6))
	activationForModels("angle", angle)
	defineForModels("trunc", "X -> Out", truncate).keepsLoD("X")
	defineForModels("atan2", "X1 X2 -> Out", arcTangent)
	defineForModels("elementwise_heaviside", "X Y -> Out", heaviside).keepsLoD("X")
	defineForModels("lerp", "X Y Weight -> Out", lerp)
}

// precise defines a function of one tensor that is computed in float64. Integers give float32.
func precise(name, slots string, fn func(n *node, x value) value) {
	input := strings.Fields(slots)[0]
	defineForModels(name, slots, func(n *node) value {
		x := n.in(input)
		y := fn(n, n.Cast(x, tensor.Float64))
		return n.Cast(y, generic.Pick(x.DType.IsFloat(), x.DType, tensor.Float32))
	}).keepsLoD(input)
}

// expMinusOne is tanh(x/2)·(exp(x) + 1), in which nothing cancels near zero.
func expMinusOne(n *node, x value) value {
	return n.Mul(n.Apply(ops.Tanh, n.Scale(x, 0.5)), n.plus(n.Apply(ops.Exp, x), 1))
}

func logit(n *node, x value) value {
	if eps := n.float("eps"); eps != 0 {
		x = n.Op(ops.Unary{Fn: ops.Clip, Alpha: eps, Beta: 1 - eps}, x)
	}
	return n.Apply(ops.Log, n.Div(x, n.Sub(ops.Like(x, 1), x)))
}

// angle is that of a real number in the complex plane.
func angle(n *node, x value) value {
	y := n.Where(n.below(x, 0), ops.Like(x, math.Pi), ops.Like(x, 0))
	return n.Where(n.isNaN(x), x, y)
}

func truncate(n *node) value {
	x := n.in("X")
	return n.Where(n.below(x, 0), n.Apply(ops.Ceil, x), n.Apply(ops.Floor, x))
}

// arcTangent finds the angle of the point (x, y) in the first quadrant, and mirrors it. Integers give float64.
func arcTangent(n *node) value {
	dtype := generic.Pick(n.in("X1").DType.IsFloat(), n.in("X1").DType, tensor.Float64)
	y, x := n.Cast(n.in("X1"), dtype), n.Cast(n.in("X2"), dtype)
	rise, run := n.Apply(ops.Abs, y), n.Apply(ops.Abs, x)
	slope := n.Where(n.Op(ops.Equal, rise, run), n.Apply(ops.Sign, rise), n.Div(rise, run)) // 0/0 and ∞/∞ too
	acute := n.Apply(ops.Atan, slope)
	upper := n.Where(n.hasSign(x), n.Sub(ops.Like(x, math.Pi), acute), acute)
	return n.copySign(upper, y)
}

func heaviside(n *node) value {
	x := n.in("X")
	step := n.Cast(n.Op(ops.Less, ops.Like(x, 0), x), x.DType)
	return n.Where(n.equals(x, 0), n.in("Y"), step)
}

// lerp starts from the nearer end, so that both ends are met exactly.
func lerp(n *node) value {
	x, y, weight := n.floats("X"), n.in("Y"), n.in("Weight")
	gap := n.Sub(y, x)
	fromX := n.Add(x, n.Mul(weight, gap))
	fromY := n.Add(y, n.Mul(n.plus(weight, -1), gap))
	return n.Where(n.below(n.Apply(ops.Abs, weight), 0.5), fromX, fromY)
}
