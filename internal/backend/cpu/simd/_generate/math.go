package main

import "math"

// The coefficients are minimax fits, printed by fit.py. The errors that they
// lead to are stated with the UnaryFn constants of package simd.

const (
	mantissaBits = 23
	exponentBias = 127
	// Adding rounder rounds a small float to an integer, left in its low bits.
	rounder = 3 << (mantissaBits - 1)
	// ln2High is ln 2 as a float32.
	ln2High = float64(float32(math.Ln2))
)

// splitExp returns p and t with exp(sign·x) = p·2ⁿ, where the low bits of t
// hold n + bias. It overwrites x. Unless exact is set, it leaves out the low
// part of ln 2, which costs up to 4 ULP at the ends of the range.
func (b *builder) splitExp(x Vec, sign float64, bias int, exact bool) (p, t Vec) {
	magic := b.Const(float64(rounder + bias))
	t = b.MulAdd(x, b.Const(sign*math.Log2E), magic)
	n := b.Sub(t, magic)
	r := b.AddProduct(x, n, b.Const(-sign*ln2High))
	if exact {
		b.AddProduct(r, n, b.Const(-sign*(math.Ln2-ln2High)))
	}
	return b.Polynomial(r, 1, sign*0.9999997, 0.4999915, sign*0.16667636, 0.04189793, sign*0.008290315), t
}

// exp applies 2ⁿ in two halves, so that it overflows and underflows as it should.
func (b *builder) exp(x Vec) Vec {
	p, t := b.splitExp(b.Clip(x, b.Const(-104), b.Const(89)), 1, 2*exponentBias, true)
	half := b.Shift(bitsOf(t), -1)
	rest := b.IntSub(bitsOf(t), half)
	return b.Mul(b.Mul(p, b.powerOfTwo(half)), b.powerOfTwo(rest))
}

// powerOfTwo is 2ⁿ, for integers whose low bits hold n + exponentBias.
func (b *builder) powerOfTwo(biased Ints) Vec {
	return fromBits(b.Shift(biased, mantissaBits))
}

// At these arguments of exp, the bits of 2ⁿ are those of 0 and of +Inf.
const expZero, expInfinite = -88, 88.75

// expNonPositive is exp(x) for x ≤ 0, and exactly 0 from −88 down.
func (b *builder) expNonPositive(x Vec) Vec {
	p, t := b.splitExp(b.AtLeast(x, b.Const(expZero)), 1, exponentBias, false)
	return b.Mul(p, b.powerOfTwo(bitsOf(t)))
}

// onePlusExpNeg is 1 + exp(−x), the reciprocal of the sigmoid.
func (b *builder) onePlusExpNeg(x Vec) Vec {
	p, t := b.splitExp(b.Clip(x, b.Const(-expInfinite), b.Const(-expZero)), -1, exponentBias, false)
	return b.Horner(p, b.powerOfTwo(bitsOf(t)), b.Const(1))
}

// geluTanh is x·(1 + tanh u)/2 = x·sigmoid(2u), u = √(2/π)·(x + 0.044715x³).
func (b *builder) geluTanh(x Vec) Vec {
	const scale = 2 * math.Sqrt2 / math.SqrtPi
	return b.Div(x, b.onePlusExpNeg(b.Mul(x, b.Polynomial(b.Mul(x, x), scale, scale*0.044715))))
}

// gelu is x·Φ(x) = x/2 − |x|·(Φ(−|x|) − ½), where log₂ Φ(−a) is nearly a
// parabola. From a = 6 on, the bracket rounds to −½.
func (b *builder) gelu(x Vec) Vec {
	a := b.Apply(opLesser, b.Abs(x), b.Const(6))
	q := b.Polynomial(a, -1, -1.1511219, -0.45904154, -0.053027656, 0.007823498, -0.00068933953, 2.3861408e-05)
	magic := b.Const(rounder + exponentBias)
	t := b.Add(q, magic)
	p := b.Polynomial(b.Sub(q, b.Sub(t, magic)), 1, 0.693147, 0.24022242, 0.055507336, 0.009671513, 0.0013264727)
	bracket := b.Horner(p, b.powerOfTwo(bitsOf(t)), b.Const(-0.5))
	minusAbs := b.Apply(opOr, x, b.Bits(signBit))
	return b.Horner(bracket, minusAbs, b.Mul(x, b.Const(0.5)))
}

// saturating is x·P(x²)/Q(x²) limited to ±1, which it has reached at ±limit.
func (b *builder) saturating(x Vec, limit float64, p, q []float64) Vec {
	x = b.Clip(x, b.Const(-limit), b.Const(limit))
	square := b.Mul(x, x)
	top := b.Mul(x, b.Polynomial(square, p...))
	return b.Clip(b.Div(top, b.Polynomial(square, q...)), b.Const(-1), b.Const(1))
}

func (b *builder) tanh(x Vec) Vec {
	return b.saturating(x, 10,
		[]float64{1, 0.13381016, 0.003495576, 2.0608886e-05, 1.3354397e-08},
		[]float64{1, 0.4671433, 0.025876937, 0.00032856152, 7.776448e-07})
}

func (b *builder) erf(x Vec) Vec {
	return b.saturating(x, 4.25,
		[]float64{1.1283791, 0.19354467, 0.053101674, 0.0038833206, 0.00028456433, 1.9867725e-06},
		[]float64{1, 0.50485706, 0.11534982, 0.015207206, 0.0011855635, 3.7419988e-05})
}

// log is n·ln 2 + log(1+f), for x = 2ⁿ·(1+f) with 1+f in [√½, √2).
func (b *builder) log(x Vec) Vec {
	denormal := b.IsLess(x, b.Const(0x1p-126))
	normal := b.Choose(denormal, b.Mul(x, b.Const(1<<mantissaBits)), x)
	exponent := b.Shift(b.IntSub(bitsOf(normal), bitsOf(b.Const(1/math.Sqrt2))), -mantissaBits)
	mantissa := fromBits(b.IntSub(bitsOf(normal), b.Shift(exponent, mantissaBits)))
	f := b.Sub(mantissa, b.Const(1))
	n := b.ToFloats(exponent)
	n = b.Choose(denormal, b.Sub(n, b.Const(mantissaBits)), n)

	p := b.Polynomial(f,
		-0.4999999, 0.3333395, -0.25001755, 0.19962072, -0.16570508, 0.14917974, -0.14307521, 0.08734841)
	y := b.AddProduct(b.Horner(p, b.Mul(f, f), f), n, b.Const(ln2High))

	zero := b.Const(0)
	y = b.Choose(b.IsLess(x, b.Const(math.Inf(1))), y, x) // +Inf and NaN
	y = b.Choose(b.IsLess(x, zero), b.Const(math.NaN()), y)
	return b.Choose(b.IsEqual(x, zero), b.Const(math.Inf(-1)), y)
}
