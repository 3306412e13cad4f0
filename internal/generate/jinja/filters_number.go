package jinja

import (
	"errors"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

func absFilter(_ *renderer, subject any, args arguments) any {
	args.bind()
	if math.Signbit(wantFloat(subject)) {
		return negate(subject)
	}
	return plainNumber(subject)
}

func intFilter(r *renderer, subject any, args arguments) any {
	values := args.bind(optional("default", int64(0)), optional("base", int64(10)))
	requireDefined(subject)
	switch subject := subject.(type) {
	case bool, int64:
		return wantInt(subject)
	case *big.Int:
		return subject
	case float64:
		if !math.IsNaN(subject) {
			return truncate(subject)
		}
	case str:
		text := r.numberText(subject)
		if n, ok := parseInt(text, wantCount(values[1])); ok {
			return n
		}
		if x, ok := r.parseFloat(text); ok && isFinite(x) {
			return truncate(x)
		}
	}
	return values[0]
}

func floatFilter(r *renderer, subject any, args arguments) any {
	otherwise := args.bind(optional("default", 0.0))[0]
	requireDefined(subject)
	if isNumber(subject) {
		return wantFloat(subject)
	}
	if s, ok := subject.(str); ok {
		if x, ok := r.parseFloat(r.numberText(s)); ok {
			return x
		}
	}
	return otherwise
}

func truncate(x float64) int64 {
	if !isFinite(x) {
		fail("%s cannot become an integer", formatFloat(x))
	}
	if math.Abs(x) >= math.MaxInt64 {
		overflow()
	}
	return int64(x)
}

// numberText prepares a string to be read as a number. Python takes the digits of any script.
func (r *renderer) numberText(s str) string {
	text := r.strip(s, nil, bothSides).text
	r.step(len(text))
	r.allocate(len(text), 2)
	return strings.Map(func(c rune) rune {
		if !unicode.IsDigit(c) {
			return unicode.ToLower(c)
		}
		// Unicode keeps digits in runs of ten that start with a zero.
		first := c
		for unicode.IsDigit(first - 1) {
			first--
		}
		return '0' + (c-first)%10
	}, text)
}

var (
	intTextPattern   = regexp.MustCompile(`^[-+]?[0-9a-z]+(_[0-9a-z]+)*$`)
	floatTextPattern = regexp.MustCompile(
		`^[-+]?(inf|infinity|nan|(` + digits + `(\.(` + digits + `)?)?|\.` + digits + `)([eE][-+]?` + digits + `)?)$`)
	basePrefixes = map[int]string{2: "0b", 8: "0o", 16: "0x"}
)

func parseInt(text string, base int) (int64, bool) {
	if len(text) > maxDigits || !intTextPattern.MatchString(text) {
		return 0, false
	}
	unsigned := strings.TrimLeft(text, "+-")
	prefix := basePrefixes[base]
	switch {
	case prefix != "" && strings.HasPrefix(unsigned, prefix):
		base = 0 // which makes strconv read the prefix
	case base == 0 && isDecimal(strings.ReplaceAll(unsigned, "_", "")):
		base = 10 // to strconv, a leading zero would mean octal
	}
	if base != 0 {
		text = strings.ReplaceAll(text, "_", "")
	}
	n, err := strconv.ParseInt(text, base, 64)
	if errors.Is(err, strconv.ErrRange) {
		overflow()
	}
	return n, err == nil
}

func (r *renderer) parseFloat(text string) (float64, bool) {
	r.step(patternSteps * len(text))
	if !floatTextPattern.MatchString(text) {
		return 0, false
	}
	if strings.HasSuffix(text, "nan") {
		return math.NaN(), true
	}
	// The only error is for a number out of range, which becomes infinite as in Python.
	x, _ := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64)
	if size := math.Abs(x); len(text) > 24 || size > 1e100 || size < 1e-100 && len(text) > 4 {
		r.step(slowFloatSteps)
	}
	return x, true
}

func roundFilter(r *renderer, subject any, args arguments) any {
	values := args.bind(optional("precision", int64(0)), optional("method", markedStr("common", trusted)))
	x := wantFloat(subject)
	precision := wantCount(values[0])
	method := wantStr(values[1]).text
	if precision < 0 || precision > 22 {
		// Beyond 22, a power of ten is not exact.
		unsupported("rounding to %d places", precision)
	}
	scale := math.Pow10(precision)
	switch method {
	case "ceil":
		return float64(truncate(math.Ceil(x*scale))) / scale
	case "floor":
		return float64(truncate(math.Floor(x*scale))) / scale
	case "common":
		if n, ok := asInt(subject); ok {
			return n
		}
		r.step(slowFloatSteps)
		rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'f', precision, 64), 64)
		return rounded
	}
	fail("the method of round is common, ceil or floor, and not %.40q", method)
	return nil
}
