package grammar

import (
	"math"
	"math/big"
	"strconv"
	"sync"
)

// These let through whatever Go, Python and JavaScript print for a float64.
const (
	maxWholeDigits    = 21
	maxFractionDigits = 24
)

// A limit is one end of a range of numbers.
type limit struct {
	value       *big.Rat // nil if there is none
	isExclusive bool
}

// A numberRange is the numbers that a schema allows.
type numberRange struct {
	lower, upper limit
	divisors     []*big.Rat
}

// tighter returns the stricter of two limits. The direction is 1 for lower limits, and -1 for upper ones.
func tighter(a, b limit, direction int) limit {
	if a.value == nil {
		return b
	}
	if b.value == nil {
		return a
	}
	order := a.value.Cmp(b.value) * direction
	if order > 0 || order == 0 && a.isExclusive {
		return a
	}
	return b
}

// isEmptyBetween reports whether no number is within two limits.
func isEmptyBetween(lower, upper limit) bool {
	if lower.value == nil || upper.value == nil {
		return false
	}
	order := lower.value.Cmp(upper.value)
	return order > 0 || order == 0 && (lower.isExclusive || upper.isExclusive)
}

func (r numberRange) has(x *big.Rat) bool {
	for _, divisor := range r.divisors {
		if !new(big.Rat).Quo(x, divisor).IsInt() {
			return false
		}
	}
	return !isEmptyBetween(r.lower, limit{value: x}) && !isEmptyBetween(limit{value: x}, r.upper)
}

var numberAlphabet = sync.OnceValue(func() *alphabet {
	sets := []charset{{'E', 'E', 'e', 'e'}}
	for _, r := range "+-.0123456789" {
		sets = append(sets, charset{r, r})
	}
	return newAlphabet(sets, newBudget())
})

// integers returns the automaton of the range's integers. A side with no limit has that of int64.
func (r numberRange) integers(work *budget) *automaton {
	lower, upper := r.lower.nearestInteger(1), r.upper.nearestInteger(-1)
	if lower == nil {
		lower = defaultLimit(math.MinInt64, upper)
	}
	if upper == nil {
		upper = defaultLimit(math.MaxInt64, lower)
	}
	syntax := numberSyntax{lower: newBound(lower), upper: newBound(upper)}
	syntax.wholeDigits = max(len(syntax.lower.whole), len(syntax.upper.whole), 1)
	return r.keepMultiples(syntax.automaton(work), work)
}

// defaultLimit returns the usual one, unless the limit at the other end, if any, is already as far out.
func defaultLimit(usual int64, other *big.Rat) *big.Rat {
	result := new(big.Rat).SetInt64(usual)
	if other != nil && other.Cmp(result)*result.Sign() >= 0 {
		return result.Mul(other, big.NewRat(10, 1))
	}
	return result
}

// nearestInteger returns the first within a limit, in a direction of 1 or -1. It is nil if the limit is.
func (l limit) nearestInteger(direction int64) *big.Rat {
	if l.value == nil {
		return nil
	}
	n := new(big.Int).Div(l.value.Num(), l.value.Denom()) // rounds down
	isOutside := l.isExclusive
	if !l.value.IsInt() {
		isOutside = direction > 0
	}
	if isOutside {
		n.Add(n, big.NewInt(direction))
	}
	return new(big.Rat).SetInt(n)
}

// decimals returns the automaton of the range's numbers. A side with no limit has that of float64.
func (r numberRange) decimals(work *budget) *automaton {
	syntax := numberSyntax{
		lower:       newBound(r.lower.nearestDecimal(1)),
		upper:       newBound(r.upper.nearestDecimal(-1)),
		wholeDigits: maxWholeDigits, hasFraction: true,
	}
	switch {
	case len(r.divisors) > 0:
		return r.keepMultiples(syntax.automaton(work), work)
	case r.lower.value == nil && r.upper.value == nil:
		syntax.exponents = afterAnyDigits
		return syntax.automaton(work)
	}
	syntax.exponents = afterDigitsInRange
	a := syntax.automaton(work)
	if a.isEmpty() {
		syntax.exponents = afterOneDigit
		return syntax.automaton(work)
	}
	return a
}

// nearestDecimal returns an inclusive limit, in a direction of 1 or -1. For an exclusive one that is
// the next float64, or else a reader would round 0.99999999999999999 to the 1 that it must be below.
func (l limit) nearestDecimal(direction float64) *big.Rat {
	if l.value == nil {
		return shortestDecimal(-direction * math.MaxFloat64)
	}
	if !l.isExclusive {
		return l.value
	}
	rounded, _ := l.value.Float64()
	next := math.Nextafter(rounded, math.Inf(int(direction)))
	if math.IsInf(next, 0) {
		return new(big.Rat).Add(l.value, l.value)
	}
	return shortestDecimal(next)
}

func shortestDecimal(x float64) *big.Rat {
	r, _ := new(big.Rat).SetString(strconv.FormatFloat(x, 'e', -1, 64))
	return r
}

// spellDecimal writes a number in full. It came from decimal digits, so they come to an end.
func spellDecimal(x *big.Rat) string {
	places, _ := x.FloatPrec()
	return x.FloatString(places)
}

func (r numberRange) keepMultiples(a *automaton, work *budget) *automaton {
	for _, divisor := range r.divisors {
		a = a.intersect(multiplesOf(divisor, work), work)
	}
	return a
}

// multiplesOf returns an automaton that does long division, on numbers with no exponent. Both sides
// are scaled by the power of ten that makes the divisor an integer.
func multiplesOf(divisor *big.Rat, work *budget) *automaton {
	places, _ := divisor.FloatPrec()
	scale := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(places)), nil)
	scaled := new(big.Rat).Mul(divisor, new(big.Rat).SetInt(scale))
	if scaled.Cmp(big.NewRat(maxDivisor, 1)) > 0 || places > maxFractionDigits {
		refuse(`"multipleOf" cannot be enforced for %.40s: its digits are over the limit of %d`,
			spellDecimal(divisor), maxDivisor)
	}
	modulus := int(scaled.Num().Int64())
	type state struct {
		remainder, placesRead int
		isFraction            bool
	}
	next := func(s state, r rune) (state, bool) {
		switch {
		case r == '.':
			s.isFraction = true
			return s, places > 0 || s.remainder == 0
		case r < '0' || r > '9':
			return s, r == '-'
		case s.isFraction && s.placesRead == places:
			return s, r == '0'
		case s.isFraction:
			s.placesRead++
		}
		s.remainder = (10*s.remainder + int(r-'0')) % modulus
		return s, true
	}
	accepts := func(s state) bool {
		for range places - s.placesRead {
			s.remainder = 10 * s.remainder % modulus
		}
		return s.remainder == 0
	}
	return explore(numberAlphabet(), state{}, next, accepts, work).minimize(work)
}
