package grad

import (
	"math"

	"github.com/skiff/skiff/internal/ops"
)

func init() {
	rule(func(d *node, op ops.Unary) {
		if slope := d.slope(op, d.in[0], d.out[0]); slope != nil {
			d.found[0] = d.Mul(d.given[0], slope)
		}
	})
	rule(binary)
	rule(func(d *node, _ ops.Where) {
		g := d.given[0]
		d.giveBroadcast(1, func() value { return d.Where(d.in[0], g, ops.Like(g, 0)) })
		d.giveBroadcast(2, func() value { return d.Where(d.in[0], ops.Like(g, 0), g) })
	})
	rule(func(d *node, _ ops.Cast) { d.found[0] = d.Cast(d.given[0], d.in[0].DType) })
	rule(dequantize)
}

func dequantize(d *node, _ ops.Dequantize) {
	x, scale, zero, g := d.in[0], d.in[1], d.in[2], d.given[0]
	d.forbid(0, "its codes")
	d.giveBroadcast(1, func() value {
		unscaled := d.Op(ops.Dequantize{}, x, ops.Like(scale, 1), zero)
		return d.Mul(g, unscaled)
	})
	d.giveBroadcast(2, func() value {
		slope := d.Apply(ops.Neg, scale)
		return d.Cast(d.Mul(g, slope), zero.DType)
	})
}

// slope returns the derivative of y = op(x), or nil where it is zero. It is in
// terms of y where it can be, which lets a product fuse with its activation.
func (d *node) slope(op ops.Unary, x, y value) value {
	of := d.Apply
	inverse := func(v value) value { return d.Apply(ops.Reciprocal, v) }
	// quadratic is times·v² + plus.
	quadratic := func(v value, times, plus float64) value { return d.affine(of(ops.Square, v), times, plus) }
	above := func(v value, limit float64) value { return d.indicator(ops.Less, ops.Like(v, limit), v) }
	between := func(v value, low, high float64) value {
		if math.IsInf(high, 1) {
			return above(v, low)
		}
		return d.Mul(above(v, low), d.indicator(ops.Less, v, ops.Like(v, high)))
	}
	// gated is the slope of x·sigmoid(u), given x times the slope of u.
	gated := func(u, stretch value) value {
		s := of(ops.Sigmoid, u)
		complement := d.affine(s, -1, 1)
		return d.Mul(s, d.affine(d.Mul(stretch, complement), 1, 1))
	}
	switch op.Fn {
	case ops.Same:
		return ops.Like(x, 1)
	case ops.Neg:
		return ops.Like(x, -1)
	case ops.Affine:
		return ops.Like(x, op.Alpha)
	case ops.Sign, ops.Floor, ops.Ceil, ops.Round:
		return nil
	case ops.Abs:
		return d.Sub(above(x, 0), d.indicator(ops.Less, x, ops.Like(x, 0)))
	case ops.Square:
		return d.Scale(x, 2)
	case ops.Reciprocal:
		return quadratic(y, -1, 0)
	case ops.Sqrt:
		return d.Div(ops.Like(y, 0.5), y)
	case ops.Exp:
		return y
	case ops.Log:
		return inverse(x)
	case ops.Log1p:
		return inverse(d.affine(x, 1, 1))
	case ops.Sin:
		return of(ops.Cos, x)
	case ops.Cos:
		return of(ops.Neg, of(ops.Sin, x))
	case ops.Tan:
		return quadratic(y, 1, 1)
	case ops.Asin:
		return inverse(of(ops.Sqrt, quadratic(x, -1, 1)))
	case ops.Acos:
		return d.Div(ops.Like(x, -1), of(ops.Sqrt, quadratic(x, -1, 1)))
	case ops.Atan:
		return inverse(quadratic(x, 1, 1))
	case ops.Sinh:
		return of(ops.Cosh, x)
	case ops.Cosh:
		return of(ops.Sinh, x)
	case ops.Tanh:
		return quadratic(y, -1, 1)
	case ops.Asinh:
		return inverse(of(ops.Cosh, y))
	case ops.Acosh:
		return inverse(of(ops.Sinh, y))
	case ops.Atanh:
		return inverse(quadratic(x, -1, 1))
	case ops.Erf:
		return d.Scale(of(ops.Exp, quadratic(x, -1, 0)), 2/math.SqrtPi)
	case ops.Sigmoid:
		return d.Mul(y, d.affine(y, -1, 1))
	case ops.Softplus:
		return of(ops.Sigmoid, x)
	case ops.Softsign:
		denominator := d.affine(of(ops.Abs, x), 1, 1)
		return inverse(of(ops.Square, denominator))
	case ops.Silu:
		return gated(x, x)
	case ops.Gelu:
		density := of(ops.Exp, quadratic(x, -0.5, -math.Log(2*math.Pi)/2))
		erf := of(ops.Erf, d.affine(x, 1/math.Sqrt2, 0))
		distribution := d.affine(erf, 0.5, 0.5)
		return d.Add(distribution, d.Mul(x, density))
	case ops.GeluTanh:
		const linear, cubic = 2 * math.Sqrt2 / math.SqrtPi, 2 * math.Sqrt2 / math.SqrtPi * 0.044715
		u := d.Mul(x, quadratic(x, cubic, linear))
		stretch := d.Mul(x, quadratic(x, 3*cubic, linear))
		return gated(u, stretch)
	case ops.Clip:
		return between(y, op.Alpha, op.Beta)
	case ops.LeakyRelu:
		return d.affine(above(x, 0), 1-op.Alpha, op.Alpha)
	case ops.ThresholdedRelu:
		return above(x, op.Alpha)
	case ops.Elu:
		positive := d.Op(ops.Less, ops.Like(x, 0), x)
		return d.Where(positive, ops.Like(x, 1), d.affine(y, 1, op.Alpha))
	case ops.ScaledTanh:
		return quadratic(of(ops.Tanh, d.Scale(x, op.Beta)), -op.Alpha*op.Beta, op.Alpha*op.Beta)
	case ops.HardSigmoid:
		return d.Scale(between(y, 0, 1), op.Alpha)
	case ops.HardSwish:
		op.Fn = ops.HardSigmoid
		gate := d.Op(op, x)
		return d.Add(gate, d.Mul(x, d.slope(op, x, gate)))
	}
	refuse(op)
	return nil
}

func binary(d *node, op ops.Binary) {
	a, b, y, g := d.in[0], d.in[1], d.out[0], d.given[0]
	same := func() value { return g }
	left, right := same, same
	switch op {
	case ops.Add:
	case ops.Sub:
		d.giveBroadcast(0, same)
		d.give(1, func() value { return d.Apply(ops.Neg, d.sumTo(g, b)) })
		return
	case ops.Mul:
		left = func() value { return d.Mul(g, b) }
		right = func() value { return d.Mul(g, a) }
	case ops.Div:
		left = func() value { return d.Div(g, b) }
		right = func() value { return d.Apply(ops.Neg, d.Mul(d.Div(g, b), y)) }
	case ops.Mod, ops.Rem:
		right = func() value {
			negatedQuotient := d.Div(d.Sub(y, a), b)
			return d.Mul(g, d.Apply(ops.Round, negatedQuotient))
		}
	case ops.Pow:
		// The powers of 0, and the zeroth powers, are constant.
		left = func() value {
			return d.Mul(d.Mul(g, b), d.Op(ops.Pow, a, d.lessOne(b)))
		}
		right = func() value {
			scaled := d.Mul(g, y)
			zeros := d.indicator(ops.Equal, a, ops.Like(a, 0))
			logarithm := d.Apply(ops.Log, d.Add(a, zeros))
			return d.Mul(scaled, logarithm)
		}
	case ops.Max, ops.Min:
		// A tie is shared.
		share := func(own, other value) value {
			tie := d.indicator(ops.Equal, own, other)
			if op == ops.Max {
				own, other = other, own
			}
			wins := d.indicator(ops.Less, own, other)
			return d.Mul(g, d.Add(wins, d.Scale(tie, 0.5)))
		}
		left = func() value { return share(a, b) }
		right = func() value { return share(b, a) }
	case ops.PRelu:
		left = func() value {
			positive := d.Op(ops.Less, ops.Like(a, 0), a)
			return d.Where(positive, g, d.Mul(g, b))
		}
		right = func() value { return d.Mul(g, d.Op(ops.Min, a, ops.Like(a, 0))) }
	default:
		refuse(op)
	}
	d.giveBroadcast(0, left)
	d.giveBroadcast(1, right)
}

// lessOne is an exponent less one, but 0 for 0, whose derivative must stay finite.
func (d *node) lessOne(exponent value) value {
	return d.Sub(exponent, d.indicator(ops.NotEqual, exponent, ops.Like(exponent, 0)))
}
