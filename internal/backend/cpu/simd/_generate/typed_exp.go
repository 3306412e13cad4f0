package main

import (
	"math"
	"math/big"
)

// Exponentials and logarithms, for floats of either size. Package simd states their errors.

const ln2 = "0.69314718055994530941723212145817656807550013436025525412068"

// mantissa is the number of a float's bits below its exponent.
func (e element) mantissa() int { return map[int]int{4: 23, 8: 52}[e.bytes] }

func (e element) bias() int { return 1<<(e.bits()-e.mantissa()-2) - 1 }

// rounder, when added, rounds a small float to an integer, which it leaves in the low bits.
func (e element) rounder() float64 { return math.Ldexp(3, e.mantissa()-1) }

// Series sums one to a quarter of an ULP.
func (t typed) Series(s series, x Values) Values {
	c := s.economize(math.Ldexp(1, -t.mantissa()-3))
	sum := t.Const(c[len(c)-1])
	for k := len(c) - 2; k >= 0; k-- {
		sum = t.MulAdd(sum, x, t.Const(c[k]))
	}
	return sum
}

var (
	// exp(r) = 1 + r + r²·expSeries(r)
	expSeries = series{ratio(1, 2), func(k int) *big.Float { return ratio(1, k+3) }, -0.35, 0.35, 0.4}
	// log((1+s)/(1−s)) = 2s + s³·logSeries(s²). Its weight allows for Pow, which magnifies its error.
	logSeries = series{ratio(2, 3), func(k int) *big.Float { return ratio(2*k+3, 2*k+5) }, 0, 0.0295, 2}
)

// splitExp returns p and the integer n + bias, with exp(x + low) = (1 + p)·2ⁿ. low is tiny, or nil.
func (t typed) splitExp(x, low Values, bias int) (p, biased Values) {
	rounder := t.rounder() + float64(bias)
	biased = t.MulAdd(x, t.Const(math.Log2E), t.Const(rounder))
	n := t.Sub(biased, t.Const(rounder))
	r := x
	for _, part := range parts(ln2, t.mantissa()+1, t.mantissa()+1) {
		r = t.MulAdd(n, t.Const(-part), r)
	}
	if low != nil {
		r = t.Add(r, low)
	}
	return t.MulAdd(t.Series(expSeries, r), t.Mul(r, r), r), biased
}

// expLimit is past the arguments at which exp overflows and underflows.
func (e element) expLimit() float64 { return map[int]float64{4: 105, 8: 750}[e.bytes] }

// expOfSum applies 2ⁿ in two halves, so that it overflows and underflows as it should.
func (t typed) expOfSum(x, low Values) Values {
	p, biased := t.splitExp(t.Clip(x, t.Const(-t.expLimit()), t.Const(t.expLimit())), low, 2*t.bias())
	half := t.Shift(biased, -1)
	rest := t.asIntegers().Sub(biased, half)
	scale := t.Shift(half, t.mantissa())
	return t.Mul(t.MulAdd(p, scale, scale), t.Shift(rest, t.mantissa()))
}

func (t typed) exp(x Values) Values { return t.expOfSum(x, nil) }

// expm1 is exp(x) − 1, for an x at which exp neither overflows nor underflows.
func (t typed) expm1(x Values) Values {
	p, biased := t.splitExp(x, nil, t.bias())
	scale := t.Shift(biased, t.mantissa())
	return t.MulAdd(p, scale, t.Sub(scale, t.Const(1)))
}

// saturation is an x at which exp(−x) is nothing beside 1.
const saturation = 40

func (t typed) tanh(x Values) Values {
	a := t.Abs(x)
	e := t.expm1(t.AtMost(t.Add(a, a), t.Const(saturation)))
	return t.TimesSign(t.Div(e, t.Add(e, t.Const(2))), x)
}

func (t typed) sinh(x Values) Values {
	e := t.expm1(t.Abs(x))
	twice := t.Add(e, t.Div(e, t.Add(e, t.Const(1))))
	return t.TimesSign(t.Mul(twice, t.Const(0.5)), x)
}

func (t typed) cosh(x Values) Values {
	e := t.exp(t.Abs(x))
	return t.MulAdd(e, t.Const(0.5), t.Div(t.Const(0.5), e))
}

func (t typed) onePlusExpNeg(x Values) Values { return t.Add(t.exp(t.Neg(x)), t.Const(1)) }

// splitLog returns n and f, with x = 2ⁿ·(1 + f) and 1 + f in [√½, √2), for a finite x > 0.
func (t typed) splitLog(x Values) (n, f Values) {
	integers := t.asIntegers()
	shift := math.Ldexp(1, t.mantissa())
	isDenormal := t.IsLess(x, t.Const(math.Ldexp(1, 1-t.bias())))
	normal := t.Choose(isDenormal, t.Mul(x, t.Const(shift)), x)
	offset := shift + float64(t.bias())
	offsets := t.Choose(isDenormal, t.Const(offset+float64(t.mantissa())), t.Const(offset))

	rootOfHalf := t.encode(1 / math.Sqrt2)
	moved := integers.Add(normal, t.Bits(t.encode(1)-rootOfHalf))
	n = t.Sub(t.Or(t.Shift(moved, -t.mantissa()), t.Const(shift)), offsets)
	mantissa := integers.Add(t.And(moved, t.Bits(1<<t.mantissa()-1)), t.Bits(rootOfHalf))
	return n, t.Sub(mantissa, t.Const(1))
}

// ln2Parts has a first part so short that its product with an exponent is exact.
func (t typed) ln2Parts() []float64 { return parts(ln2, t.mantissa()-11, t.mantissa()+1) }

// withLogsLimits corrects y, a logarithm of x, where x is not finite and positive.
func (t typed) withLogsLimits(y, x Values) Values {
	y = t.Choose(t.IsLess(x, t.Const(math.Inf(1))), y, x)
	y = t.Choose(t.IsLess(x, t.Const(0)), t.Const(math.NaN()), y)
	return t.Choose(t.IsEqual(x, t.Const(0)), t.Const(math.Inf(-1)), y)
}

// logPlus is log(x) + low, for a tiny low.
func (t typed) logPlus(x, low Values) Values {
	n, f := t.splitLog(x)
	ln2 := t.ln2Parts()
	low = t.MulAdd(n, t.Const(ln2[1]), low)
	// With s = f/(2+f), 2s is f − s·f, which leaves all rounding to the smaller term.
	s := t.Div(f, t.Add(f, t.Const(2)))
	square := t.Mul(s, s)
	bracket := t.MulAdd(t.Series(logSeries, square), square, t.Neg(f))
	y := t.Add(f, t.MulAdd(s, bracket, low))
	return t.withLogsLimits(t.MulAdd(n, t.Const(ln2[0]), y), x)
}

func (t typed) log(x Values) Values { return t.logPlus(x, t.Const(0)) }

// log1p makes up for the rounding of 1 + x by the slope of the logarithm.
func (t typed) log1p(x Values) Values {
	sum := t.Add(x, t.Const(1))
	lost := t.Sub(x, t.Sub(sum, t.Const(1)))
	y := t.logPlus(sum, t.Div(lost, sum))
	return t.Choose(t.IsEqual(x, t.Const(0)), x, y)
}

func (t typed) asinh(x Values) Values {
	square := t.Mul(x, x)
	root := t.Map(opSqrt, t.Add(square, t.Const(1)))
	return t.TimesSign(t.log1p(t.Add(t.Abs(x), t.Div(square, t.Add(root, t.Const(1))))), x)
}

func (t typed) acosh(x Values) Values {
	above := t.Sub(t.AtLeast(x, t.Const(0)), t.Const(1))
	root := t.Map(opSqrt, t.MulAdd(above, above, t.Add(above, above)))
	return t.log1p(t.Add(above, root))
}

func (t typed) atanh(x Values) Values {
	a := t.Abs(x)
	twice := t.log1p(t.Div(t.Add(a, a), t.Sub(t.Const(1), a)))
	return t.TimesSign(t.Mul(twice, t.Const(0.5)), x)
}

// longLog returns log(x) as the sum of two floats.
func (t typed) longLog(x Values) (high, low Values) {
	n, f := t.splitLog(x)
	divisor := t.Add(f, t.Const(2))
	divisorLow := t.Sub(f, t.Sub(divisor, t.Const(2)))
	s := t.Div(f, divisor)
	remainder := t.MulAdd(t.Neg(s), divisorLow, t.MulAdd(t.Neg(s), divisor, f))
	sLow := t.Div(remainder, divisor)

	square := t.Mul(s, s)
	ln2 := t.ln2Parts()
	tail := t.MulAdd(t.Add(sLow, sLow), t.Add(square, t.Const(1)), t.Mul(n, t.Const(ln2[1])))
	tail = t.MulAdd(t.Mul(square, s), t.Series(logSeries, square), tail)
	head, lost := t.exactSum(t.Mul(n, t.Const(ln2[0])), t.Add(s, s))
	return t.exactSum(head, t.Add(tail, lost))
}

// exactSum returns x + y and what its rounding lost, where x is 0 or the larger.
func (t typed) exactSum(x, y Values) (sum, lost Values) {
	sum = t.Add(x, y)
	return sum, t.Add(t.Sub(x, sum), y)
}

// pow is exp(y·log|x|), with the special cases of C.
func (t typed) pow(x, y Values) Values {
	zero, a := t.Const(0), t.Abs(x)
	high, low := t.longLog(a)
	high = t.withLogsLimits(high, a)
	power := t.Mul(y, high)
	low = t.MulAdd(y, low, t.MulAdd(y, high, t.Neg(power)))
	low = t.Choose(t.IsLess(t.Abs(power), t.Const(t.expLimit())), low, zero)
	power = t.Choose(t.IsEqual(y, zero), zero, power)
	power = t.Choose(t.IsEqual(a, t.Const(1)), zero, power)
	result := t.expOfSum(power, low)

	isWhole := func(v Values) Mask { return t.IsEqual(t.Map(opRound, v), v) }
	ofWhole := t.Choose(isWhole(t.Mul(y, t.Const(0.5))), result, t.TimesSign(result, x))
	ofFraction := t.Choose(t.IsLess(x, zero), t.Const(math.NaN()), result)
	ofFraction = t.Choose(t.IsEqual(a, t.Const(math.Inf(1))), result, ofFraction)
	return t.Choose(isWhole(y), ofWhole, ofFraction)
}
