package main

import (
	"math"
	"math/big"
)

// Trigonometry, for floats of either size. Package simd states its errors, and keeps large angles from it.

const halfPi = "1.5707963267948966192313216916397514420985846996875529104874722962"

var (
	// sin(r) = r + r³·sinSeries(r²), and cos(r) = 1 + r²·cosSeries(r²), to a little past π/4.
	sinSeries = series{ratio(-1, 6), func(k int) *big.Float { return ratio(-1, (2*k+4)*(2*k+5)) }, 0, 0.64, 0.75}
	cosSeries = series{ratio(-1, 2), func(k int) *big.Float { return ratio(-1, (2*k+3)*(2*k+4)) }, 0, 0.64, 1}
	// atan(r) = r + r³·atanSeries(r²) up to tan(π/8), and asin(r) = r + r³·asinSeries(r²) up to ½.
	atanSeries = series{ratio(-1, 3), func(k int) *big.Float { return ratio(-2*k-3, 2*k+5) }, 0, 0.172, 0.2}
	asinSeries = series{
		ratio(1, 6), func(k int) *big.Float { return ratio((2*k+3)*(2*k+3), (2*k+4)*(2*k+5)) }, 0, 0.25, 0.5,
	}
)

// odd is r + r³·s(r²).
func (t typed) odd(s series, r, square Values) Values {
	return t.MulAdd(t.Mul(t.Series(s, square), square), r, r)
}

// quarterTurns writes |x| as n·π/2 + r. It returns n in the low bits of an integer, and the sine and cosine of r.
func (t typed) quarterTurns(x Values) (turns, sine, cosine Values) {
	r := t.Abs(x)
	turns = t.MulAdd(r, t.Const(2/math.Pi), t.Const(t.rounder()))
	n := t.Sub(turns, t.Const(t.rounder()))
	bits := t.mantissa() + 1
	for _, part := range parts(halfPi, bits, bits, bits) {
		r = t.MulAdd(n, t.Const(-part), r)
	}
	square := t.Mul(r, r)
	return turns, t.odd(sinSeries, r, square), t.MulAdd(t.Series(cosSeries, square), square, t.Const(1))
}

func (t typed) isOdd(n Values) Mask {
	one := t.Bits(1)
	return t.asIntegers().IsEqual(t.And(n, one), one)
}

// turned is the sine of an angle, given its quarterTurns.
func (t typed) turned(turns, sine, cosine Values) Values {
	return t.TimesSign(t.Choose(t.isOdd(turns), cosine, sine), t.Shift(turns, t.bits()-2))
}

func (t typed) sin(x Values) Values { return t.TimesSign(t.turned(t.quarterTurns(x)), x) }

func (t typed) cos(x Values) Values {
	turns, sine, cosine := t.quarterTurns(x)
	return t.turned(t.asIntegers().Add(turns, t.Bits(1)), sine, cosine)
}

func (t typed) tan(x Values) Values {
	turns, sine, cosine := t.quarterTurns(x)
	isOdd := t.isOdd(turns)
	return t.TimesSign(t.Div(t.Choose(isOdd, t.Neg(cosine), sine), t.Choose(isOdd, sine, cosine)), x)
}

// plusQuarterTurns is y + n·π/2, with π/2 to twice the precision.
func (t typed) plusQuarterTurns(y, n Values) Values {
	bits := t.mantissa() + 1
	halfPi := parts(halfPi, bits, bits)
	return t.MulAdd(n, t.Const(halfPi[0]), t.MulAdd(n, t.Const(halfPi[1]), y))
}

// atan turns its angle by 0, π/4 or π/2, whichever leaves the least.
func (t typed) atan(x Values) Values {
	a, one := t.Abs(x), t.Const(1)
	isSmall := t.IsLess(a, t.Const(math.Sqrt2-1))
	top := t.Choose(isSmall, a, t.Sub(a, one))
	bottom := t.Choose(isSmall, one, t.Add(a, one))
	turns := t.Choose(isSmall, t.Const(0), t.Const(0.5))
	isLarge := t.IsLess(t.Const(math.Sqrt2+1), a)
	r := t.Div(t.Choose(isLarge, t.Const(-1), top), t.Choose(isLarge, a, bottom))
	turns = t.Choose(isLarge, one, turns)
	return t.TimesSign(t.plusQuarterTurns(t.odd(atanSeries, r, t.Mul(r, r)), turns), x)
}

// smallAngle is asin|x| where |x| is under ½, and elsewhere half of acos|x|.
func (t typed) smallAngle(x Values) (angle Values, isSmall Mask) {
	a := t.Abs(x)
	isSmall = t.IsLess(a, t.Const(0.5))
	square := t.Choose(isSmall, t.Mul(a, a), t.MulAdd(a, t.Const(-0.5), t.Const(0.5)))
	return t.odd(asinSeries, t.Choose(isSmall, a, t.Map(opSqrt, square)), square), isSmall
}

func (t typed) asin(x Values) Values {
	angle, isSmall := t.smallAngle(x)
	ofLarge := t.plusQuarterTurns(t.Mul(angle, t.Const(-2)), t.Const(1))
	return t.TimesSign(t.Choose(isSmall, angle, ofLarge), x)
}

func (t typed) acos(x Values) Values {
	angle, isSmall := t.smallAngle(x)
	angle = t.TimesSign(angle, x)
	turns := t.Choose(t.IsLess(x, t.Const(0)), t.Const(2), t.Const(0))
	turns = t.Choose(isSmall, t.Const(1), turns)
	return t.plusQuarterTurns(t.Choose(isSmall, t.Neg(angle), t.Add(angle, angle)), turns)
}
