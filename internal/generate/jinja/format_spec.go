package jinja

import (
	"math"
	"strconv"
	"strings"
)

// formatSpec says how to write one value, for both the operator % and the method format.
type formatSpec struct {
	fill      str
	align     byte // '<', '>', '^', or '=' to pad after the sign
	sign      string
	alternate bool
	width     int
	grouping  string
	precision int // -1 if there is none
	verb      byte
	minDigits int // of an integer
}

var zero = markedStr("0", untrusted)

// parseCount reads a width or a precision.
func parseCount(digits string) int {
	if len(digits) > 8 {
		exceed("a format asks for a width or precision of %.20s", digits)
	}
	count, _ := strconv.Atoi(digits) // no digits mean 0
	return count
}

func (r *renderer) writePadded(b *builder, spec formatSpec, prefix string, body str) {
	missing := 0
	if spec.width > 0 {
		missing = max(spec.width-len(prefix)-r.runeCount(body.text), 0)
	}
	var before, between int
	switch spec.align {
	case '>':
		before = missing
	case '^':
		before = missing / 2
	case '=':
		between = missing
	}
	b.writeRepeated(spec.fill, before)
	b.writeUntrusted(prefix)
	b.writeRepeated(spec.fill, between)
	b.write(body)
	b.writeRepeated(spec.fill, missing-before-between)
}

func (r *renderer) writeFormattedStr(b *builder, spec formatSpec, s str) {
	if spec.precision >= 0 {
		s = r.cutRunes(s, 0, spec.precision)
	}
	r.writePadded(b, spec, "", s)
}

var bases = map[byte]int{'d': 10, 'b': 2, 'o': 8, 'x': 16, 'X': 16}

func (r *renderer) writeFormattedInt(b *builder, spec formatSpec, n int64) {
	base := bases[spec.verb]
	digits, isNegative := strings.CutPrefix(strconv.FormatInt(n, base), "-")
	if spec.verb == 'X' {
		digits = strings.ToUpper(digits)
	}
	if spec.minDigits > len(digits) {
		r.allocate(spec.minDigits, 2)
		digits = strings.Repeat("0", spec.minDigits-len(digits)) + digits
	}
	prefix := spec.signOf(isNegative)
	if spec.alternate && base != 10 {
		prefix += "0" + string(spec.verb)
	}
	if spec.grouping != "" && base != 10 {
		unsupported("grouping the digits of the format %c", spec.verb)
	}
	r.writePadded(b, spec, prefix, r.newStr(spec.group(digits), untrusted))
}

func (r *renderer) writeFormattedFloat(b *builder, spec formatSpec, x float64) {
	if spec.alternate {
		unsupported("the flag # in the format of a float")
	}
	if spec.precision > maxDigits {
		exceed("a format asks for more than %d digits", maxDigits)
	}
	r.step(slowFloatSteps)
	digits := spec.floatDigits(math.Abs(x))
	if 'A' <= spec.verb && spec.verb <= 'Z' {
		digits = strings.ToUpper(digits)
	}
	sign := spec.signOf(math.Signbit(x) && !math.IsNaN(x))
	r.writePadded(b, spec, sign, r.newStr(spec.group(digits), untrusted))
}

func (spec formatSpec) floatDigits(x float64) string {
	precision := spec.precision
	if precision < 0 {
		precision = 6
	}
	switch {
	case spec.verb == '%':
		spec.verb = 'f'
		return spec.floatDigits(100*x) + "%"
	case !isFinite(x), spec.verb == 0 && spec.precision < 0:
		return formatFloat(x)
	case spec.verb == 'f' || spec.verb == 'F':
		return strconv.FormatFloat(x, 'f', precision, 64)
	case spec.verb == 'e' || spec.verb == 'E':
		return strconv.FormatFloat(x, 'e', precision, 64)
	}
	return significantDigits(x, max(precision, 1), spec.verb == 0)
}

// significantDigits is the format g. With keepPoint, a number without an exponent keeps a digit after its point.
func significantDigits(x float64, count int, keepPoint bool) string {
	mantissa, exponentText, _ := strings.Cut(strconv.FormatFloat(x, 'e', count-1, 64), "e")
	exponent, _ := strconv.Atoi(exponentText)
	decimals := count - 1 - exponent
	if exponent < -4 || decimals < 0 || decimals == 0 && keepPoint {
		return trimZeros(mantissa) + "e" + exponentText
	}
	text := trimZeros(strconv.FormatFloat(x, 'f', decimals, 64))
	if keepPoint && !strings.Contains(text, ".") {
		text += ".0"
	}
	return text
}

func trimZeros(number string) string {
	if !strings.Contains(number, ".") {
		return number
	}
	return strings.TrimSuffix(strings.TrimRight(number, "0"), ".")
}

func (spec formatSpec) signOf(isNegative bool) string {
	if isNegative {
		return "-"
	}
	return strings.TrimPrefix(spec.sign, "-")
}

// group separates the thousands in the digits with which a number starts.
func (spec formatSpec) group(number string) string {
	if spec.grouping == "" {
		return number
	}
	if spec.align == '=' && spec.fill.text == "0" {
		unsupported("a format that both groups digits and pads with zeros")
	}
	whole := len(number) - len(strings.TrimLeft(number, "0123456789"))
	var out strings.Builder
	for i := range whole {
		if i > 0 && (whole-i)%3 == 0 {
			out.WriteString(spec.grouping)
		}
		out.WriteByte(number[i])
	}
	return out.String() + number[whole:]
}
