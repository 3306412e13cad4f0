package jinja

import (
	"math"
	"math/big"
	"slices"
)

// compute applies +, -, *, /, //, % or **.
func (r *renderer) compute(operator string, left, right any) any {
	if isNumber(left) && isNumber(right) {
		a, leftIsInt := asInt(left)
		b, rightIsInt := asInt(right)
		if leftIsInt && rightIsInt {
			return r.computeInts(operator, a, b)
		}
		return r.computeFloats(operator, wantFloat(left), wantFloat(right))
	}
	if format, ok := left.(str); ok && operator == "%" {
		return r.percentFormat(format, right)
	}
	if operator == "-" {
		refuseSets(left, right)
	}
	requireDefined(left)
	requireDefined(right)
	var result any
	switch {
	case operator == "+":
		result = r.add(left, right)
	case operator == "*" && isNumber(right):
		result = r.repeat(left, wantCount(right))
	case operator == "*" && isNumber(left):
		result = r.repeat(right, wantCount(left))
	}
	if result == nil {
		fail("the operator %s does not take values of types %s and %s", operator, typeName(left), typeName(right))
	}
	return result
}

// add returns nil for values that cannot be joined.
func (r *renderer) add(left, right any) any {
	switch left := left.(type) {
	case str:
		if right, ok := right.(str); ok {
			return r.addStrs(left, right)
		}
	case *sequence:
		if right, ok := right.(*sequence); ok && left.kind == right.kind && !left.isView() {
			r.allocate(len(left.items)+len(right.items), slotSize)
			return &sequence{kind: left.kind, items: slices.Concat(left.items, right.items)}
		}
	}
	return nil
}

// repeat returns nil for a value that cannot be repeated.
func (r *renderer) repeat(v any, count int) any {
	count = max(count, 0)
	switch v := v.(type) {
	case str:
		b := r.newBuilder()
		b.writeRepeated(v, count)
		return b.strLike(v)
	case *sequence:
		if !v.isView() {
			r.allocate(count, len(v.items)*slotSize)
			return &sequence{kind: v.kind, items: slices.Repeat(v.items, count)}
		}
	}
	return nil
}

func (r *renderer) computeInts(operator string, a, b int64) any {
	switch operator {
	case "+":
		if sum := a + b; (sum > a) == (b > 0) {
			return sum
		}
	case "-":
		if difference := a - b; (difference < a) == (b > 0) {
			return difference
		}
	case "*":
		return multiply(a, b)
	case "/":
		requireNonzero(float64(b))
		if a == 0 {
			return 0 / float64(b)
		}
		r.step(20)
		quotient, _ := big.NewRat(a, b).Float64()
		return quotient
	case "//":
		if b == -1 {
			return multiply(a, b)
		}
		quotient, _ := divideInts(a, b)
		return quotient
	case "%":
		_, remainder := divideInts(a, b)
		return remainder
	case "**":
		if b < 0 {
			return r.computeFloats(operator, float64(a), float64(b))
		}
		r.step(10)
		return power(a, b)
	}
	overflow()
	return nil
}

func multiply(a, b int64) int64 {
	product := a * b
	if a != 0 && (product/a != b || a == -1 && b == math.MinInt64) {
		overflow()
	}
	return product
}

func power(base, exponent int64) int64 {
	result := int64(1)
	for ; exponent > 0; exponent /= 2 {
		if exponent%2 == 1 {
			result = multiply(result, base)
		}
		if exponent > 1 {
			base = multiply(base, base)
		}
	}
	return result
}

func requireNonzero(divisor float64) {
	if divisor == 0 {
		fail("division by zero")
	}
}

// divideInts rounds down, where Go rounds toward zero.
func divideInts(a, b int64) (quotient, remainder int64) {
	requireNonzero(float64(b))
	quotient, remainder = a/b, a%b
	if remainder != 0 && (remainder < 0) != (b < 0) {
		return quotient - 1, remainder + b
	}
	return quotient, remainder
}

func (r *renderer) computeFloats(operator string, a, b float64) float64 {
	switch operator {
	case "+":
		return a + b
	case "-":
		return a - b
	case "*":
		return a * b
	case "/":
		requireNonzero(b)
		return a / b
	case "//":
		quotient, _ := r.divideFloats(a, b)
		return quotient
	case "%":
		_, remainder := r.divideFloats(a, b)
		return remainder
	}
	return r.floatPower(a, b)
}

// floatPower avoids math.Pow, whose last digit often differs from Python's.
func (r *renderer) floatPower(base, exponent float64) float64 {
	const maxExponent, bits = 1 << 16, 256
	if exponent == 0.5 && base > 0 {
		return math.Sqrt(base)
	}
	if !isFinite(base) || exponent != math.Trunc(exponent) || math.Abs(exponent) > maxExponent {
		unsupported("%g to the power of %g", base, exponent)
	}
	r.step(slowFloatSteps)
	factor := big.NewFloat(base).SetPrec(bits)
	product := big.NewFloat(1).SetPrec(bits)
	if exponent < 0 {
		requireNonzero(base)
		factor.Quo(product, factor)
	}
	for n := int(math.Abs(exponent)); n > 0; n /= 2 {
		if n%2 == 1 {
			product.Mul(product, factor)
		}
		factor.Mul(factor, factor)
	}
	result, _ := product.Float64()
	if !isFinite(result) {
		fail("%g to the power of %g is too large", base, exponent)
	}
	return result
}

func isFinite(x float64) bool {
	return !math.IsInf(x, 0) && !math.IsNaN(x)
}

func (r *renderer) divideFloats(a, b float64) (quotient, remainder float64) {
	requireNonzero(b)
	// math.Mod takes a turn for each bit of the quotient.
	_, high := math.Frexp(a)
	_, low := math.Frexp(b)
	r.step(max(high-low, 0))
	remainder = math.Mod(a, b)
	quotient = math.Round((a - remainder) / b)
	if remainder != 0 && (remainder < 0) != (b < 0) {
		quotient--
		remainder += b
	}
	return math.Copysign(quotient, a/b), math.Copysign(remainder, b)
}

func negate(v any) any {
	if n, ok := asInt(v); ok {
		return multiply(n, -1)
	}
	return -wantFloat(v)
}

// plainNumber is the operator + before a value, which turns a bool into an int.
func plainNumber(v any) any {
	if n, ok := asInt(v); ok {
		return n
	}
	return wantFloat(v)
}
