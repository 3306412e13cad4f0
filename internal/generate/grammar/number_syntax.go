package grammar

import (
	"cmp"
	"math/big"
	"strconv"
	"strings"
)

// numberSyntax reads a JSON number a character at a time, and compares it with two inclusive bounds.
type numberSyntax struct {
	lower, upper bound
	wholeDigits  int
	hasFraction  bool
	exponents    exponentRule
}

// An exponentRule says where an exponent may come.
type exponentRule int

const (
	nowhere exponentRule = iota
	// afterOneDigit is scientific notation: one digit other than 0 before the point.
	afterOneDigit
	// afterDigitsInRange also wants the number to be in range before its exponent. Otherwise a model
	// that should stay below 1 could begin with 8.5, and would then be forced to scale that down.
	afterDigitsInRange
	// afterAnyDigits serves only bounds that two digits of exponent cannot reach.
	afterAnyDigits
)

// A bound has the digits of a number, both in plain and in scientific notation.
type bound struct {
	sign, exponentSign int
	whole, exponent    string // with no leading zeros
	fraction, mantissa string // with no trailing zeros
}

func newBound(x *big.Rat) bound {
	whole, fraction, _ := strings.Cut(spellDecimal(x), ".")
	b := bound{sign: x.Sign(), whole: strings.TrimLeft(whole, "-0"), fraction: fraction}
	significant := strings.TrimLeft(b.whole+fraction, "0")
	exponent := len(significant) - len(fraction) - 1
	b.mantissa = strings.TrimRight(significant, "0")
	b.exponent, b.exponentSign = strings.TrimLeft(strconv.Itoa(exponent), "-0"), cmp.Compare(exponent, 0)
	return b
}

// A comparison holds digits against those of a bound, from the left.
type comparison struct {
	read int16
	// order is that of the first digits that differ.
	order int16
}

func (c *comparison) add(digit byte, other string) {
	if c.order == 0 {
		otherDigit := byte('0')
		if int(c.read) < len(other) {
			otherDigit = other[c.read]
		}
		c.order = int16(cmp.Compare(digit, otherDigit))
	}
	c.read = min(c.read+1, int16(len(other)+1))
}

func (c comparison) asInteger(other string) int {
	return cmp.Or(cmp.Compare(int(c.read), len(other)), int(c.order))
}

func (c comparison) asFraction(other string) int {
	if c.order == 0 && int(c.read) < len(other) {
		return -1
	}
	return int(c.order)
}

// numberState is what matters of the characters so far. Whatever has ceased to matter is reset, so
// that there are few states.
type numberState struct {
	part numberPart
	// digits counts those of the part.
	digits                         int16
	isNegative, isExponentNegative bool
	isNonzero, hasOneLeadingDigit  bool
	// lower and upper compare it with each bound.
	lower, upper comparisons
}

type numberPart int16

const (
	wholePart numberPart = iota
	fractionPart
	exponentMark
	exponentPart
)

// comparisons has one for the digits of the current part, and one for the significant digits.
type comparisons struct{ part, mantissa comparison }

func (n *numberSyntax) automaton(work *budget) *automaton {
	return explore(numberAlphabet(), numberState{}, n.next, n.accepts, work)
}

func (n *numberSyntax) accepts(s numberState) bool {
	isNegativeZero := s.isNegative && !s.isNonzero
	if s.digits == 0 || isNegativeZero && !n.hasFraction {
		return false
	}
	return s.compare(s.lower, n.lower) >= 0 && s.compare(s.upper, n.upper) <= 0
}

func (n *numberSyntax) next(s numberState, r rune) (numberState, bool) {
	switch {
	case '0' <= r && r <= '9':
		return n.addDigit(s, byte(r))
	case s.part == exponentMark:
		s.part, s.isExponentNegative = exponentPart, r == '-'
		return s, r == '-' || r == '+'
	case r == '-':
		return numberState{isNegative: true}, s == numberState{} && n.lower.sign < 0
	case r == '.' && s.part == wholePart:
		// The fraction decides only if the whole parts are equal.
		s.lower.part = comparison{order: int16(s.lower.part.asInteger(n.lower.whole))}
		s.upper.part = comparison{order: int16(s.upper.part.asInteger(n.upper.whole))}
		ok := n.hasFraction && s.digits > 0
		s.part, s.digits = fractionPart, 0
		return s, ok
	case r == 'e' || r == 'E':
		ok := n.allowsExponent(s)
		s.lower.beginExponent(n.lower)
		s.upper.beginExponent(n.upper)
		s.part, s.digits = exponentMark, 0
		return s, ok
	}
	return s, false
}

func (c *comparisons) beginExponent(b bound) {
	order := c.mantissa.asFraction(b.mantissa)
	*c = comparisons{mantissa: comparison{int16(len(b.mantissa)), int16(order)}}
}

func (n *numberSyntax) allowsExponent(s numberState) bool {
	if s.part > fractionPart || s.digits == 0 {
		return false
	}
	switch n.exponents {
	case afterOneDigit:
		return s.hasOneLeadingDigit
	case afterDigitsInRange:
		return s.hasOneLeadingDigit && n.accepts(s)
	}
	return n.exponents == afterAnyDigits
}

func (n *numberSyntax) addDigit(s numberState, digit byte) (numberState, bool) {
	s.digits++
	if s.part >= exponentMark {
		s.part = exponentPart
		if digit != '0' || s.lower.part.read > 0 {
			s.lower.part.add(digit, n.lower.exponent)
			s.upper.part.add(digit, n.upper.exponent)
		}
		return s, s.digits <= 2 || s.digits == 3 && s.hasOneLeadingDigit
	}
	followsZero := s.part == wholePart && s.digits > 1 && !s.isNonzero
	s.isNonzero = s.isNonzero || digit != '0'
	most := maxFractionDigits
	if s.part == fractionPart {
		s.lower.part.add(digit, n.lower.fraction)
		s.upper.part.add(digit, n.upper.fraction)
	} else {
		most = n.wholeDigits
		s.hasOneLeadingDigit = s.digits == 1 && s.isNonzero && n.exponents != nowhere
		if s.isNonzero {
			s.lower.part.add(digit, n.lower.whole)
			s.upper.part.add(digit, n.upper.whole)
		}
	}
	if s.hasOneLeadingDigit {
		s.lower.mantissa.add(digit, n.lower.mantissa)
		s.upper.mantissa.add(digit, n.upper.mantissa)
	} else {
		s.lower.mantissa, s.upper.mantissa = comparison{}, comparison{}
	}
	return s, !followsZero && int(s.digits) <= most
}

// compare returns -1, 0 or 1 as the number so far is below, at or above a bound.
func (s numberState) compare(c comparisons, b bound) int {
	sign := signOf(s.isNonzero, s.isNegative)
	var magnitude int
	switch s.part {
	case wholePart:
		magnitude = cmp.Or(c.part.asInteger(b.whole), comparison{}.asFraction(b.fraction))
	case fractionPart:
		magnitude = c.part.asFraction(b.fraction)
	default:
		exponentSign := signOf(c.part.read > 0, s.isExponentNegative)
		exponent := cmp.Or(cmp.Compare(exponentSign, b.exponentSign), exponentSign*c.part.asInteger(b.exponent))
		magnitude = cmp.Or(exponent, c.mantissa.asFraction(b.mantissa))
	}
	return cmp.Or(cmp.Compare(sign, b.sign), sign*magnitude)
}

func signOf(isNonzero, isNegative bool) int {
	switch {
	case !isNonzero:
		return 0
	case isNegative:
		return -1
	}
	return 1
}
