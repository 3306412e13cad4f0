package jinja

import (
	"regexp"
	"strings"
	"unicode/utf8"
)

// percentPattern matches a key, flags, a width, a precision and a verb.
var percentPattern = regexp.MustCompile(`^%(\([^()]*\))?([-+ #0]*)(\*|\d*)(\.\*|\.\d*)?[hlL]?((?s).)`)

// percentFormat is the operator % on a string.
func (r *renderer) percentFormat(format str, operand any) str {
	refuseMarkup(format, "the operator %")
	values := []any{operand}
	if tuple, ok := operand.(*sequence); ok && tuple.kind == tupleKind {
		values = tuple.items
	}
	next := func() any {
		if len(values) == 0 {
			fail("the format has more fields than there are values")
		}
		value := values[0]
		values = values[1:]
		return value
	}
	b := r.newBuilder()
	for {
		at := strings.IndexByte(format.text, '%')
		if at < 0 {
			break
		}
		b.write(format.cut(0, at))
		format = format.from(at)
		field := percentPattern.FindStringSubmatch(format.text[:min(len(format.text), maxField)])
		if field == nil {
			fail("a field of the format does not end within %d bytes", maxField)
		}
		r.step(patternSteps * len(field[0]))
		if key := field[1]; key != "" {
			values = []any{r.wantMember(wantDict(operand), key[1:len(key)-1])}
		}
		if field[0] == "%%" {
			b.write(format.cut(0, 1))
		} else {
			spec := percentSpec(field, next)
			r.writePercentField(b, spec, next())
		}
		format = format.from(len(field[0]))
	}
	if len(values) > 0 && !mayBeUnused(operand) {
		fail("the format has fewer fields than there are values")
	}
	b.write(format)
	return b.str()
}

// mayBeUnused is true of whatever has items, other than a tuple or a string, since Python takes it for a mapping.
func mayBeUnused(operand any) bool {
	switch operand := operand.(type) {
	case *dict, undefined, intRange:
		return true
	case *sequence:
		return operand.kind == listKind
	}
	return false
}

func (r *renderer) wantMember(d *dict, key string) any {
	value, ok := r.lookUp(d, strKey(key))
	if !ok {
		fail("the format needs a value named %.40q", key)
	}
	return value
}

// percentSpec reads a match of percentPattern. A star takes the next value.
func percentSpec(field []string, next func() any) formatSpec {
	flags, width, precision, verb := field[2], field[3], field[4], field[5]
	spec := formatSpec{fill: space, align: '>', precision: -1, verb: verb[0], alternate: strings.Contains(flags, "#")}
	if width == "*" {
		spec.width = wantCount(next())
	} else {
		spec.width = parseCount(width)
	}
	if precision == ".*" {
		spec.precision = max(wantCount(next()), 0)
	} else if precision != "" {
		spec.precision = parseCount(precision[1:])
	}
	if strings.Contains(flags, "-") || spec.width < 0 {
		spec.align = '<'
		spec.width = max(spec.width, -spec.width)
	} else if strings.Contains(flags, "0") && !strings.Contains("srac", verb) {
		spec.align = '='
		spec.fill = zero
	}
	if strings.Contains(flags, "+") {
		spec.sign = "+"
	} else if strings.Contains(flags, " ") {
		spec.sign = " "
	}
	return spec
}

func (r *renderer) writePercentField(b *builder, spec formatSpec, value any) {
	spec.minDigits = spec.precision
	switch spec.verb {
	case 's', 'r', 'a':
		r.writeFormattedStr(b, spec, r.convert(spec.verb, value))
	case 'c':
		r.writePadded(b, spec, "", r.character(value))
	case 'd', 'i', 'u':
		spec.verb = 'd'
		if x, ok := value.(float64); ok {
			value = truncate(x)
		}
		r.writeFormattedInt(b, spec, wantInt(value))
	case 'o', 'x', 'X':
		r.writeFormattedInt(b, spec, wantInt(value))
	case 'e', 'E', 'f', 'F', 'g', 'G':
		r.writeFormattedFloat(b, spec, wantFloat(value))
	default:
		fail("there is no format %q", spec.verb)
	}
}

// convert is str(), repr() or ascii(), by its first letter.
func (r *renderer) convert(letter byte, value any) str {
	switch letter {
	case 's':
		return r.toPlainStr(value)
	case 'r':
		return r.repr(value)
	}
	b := r.newBuilder()
	b.writeEscaped(r.repr(value), func(c rune) string {
		if c < utf8.RuneSelf {
			return ""
		}
		return hexEscape(c)
	})
	return b.str()
}

func (r *renderer) character(value any) str {
	if s, ok := value.(str); ok && r.runeCount(s.text) == 1 {
		return s
	}
	code := rune(wantCount(value))
	if !utf8.ValidRune(code) {
		fail("%d is not the code of a character", code)
	}
	return markedStr(string(code), untrusted)
}
