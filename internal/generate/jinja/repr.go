package jinja

import (
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"unicode"
)

// toStr is Python's str(), except that markup stays markup.
func (r *renderer) toStr(v any) str {
	if s, ok := v.(str); ok {
		return s
	}
	b := r.newBuilder()
	r.writeStr(b, v)
	return b.str()
}

// toPlainStr is Python's str().
func (r *renderer) toPlainStr(v any) str {
	s := r.toStr(v)
	s.markup = false
	return s
}

func (r *renderer) writeStr(b *builder, v any) {
	switch v := v.(type) {
	case str:
		b.write(v)
	case undefined:
	default:
		r.writeRepr(b, v)
	}
}

func (r *renderer) repr(v any) str {
	b := r.newBuilder()
	r.writeRepr(b, v)
	return b.str()
}

func (r *renderer) writeRepr(b *builder, v any) {
	r.descend()
	defer r.ascend()
	switch v := v.(type) {
	case nil:
		b.writeUntrusted("None")
	case undefined:
		b.writeUntrusted("Undefined")
	case bool:
		if v {
			b.writeUntrusted("True")
		} else {
			b.writeUntrusted("False")
		}
	case int64:
		b.writeUntrusted(strconv.FormatInt(v, 10))
	case *big.Int:
		r.step(v.BitLen() / 4)
		b.writeUntrusted(v.String())
	case float64:
		r.step(5)
		b.writeUntrusted(formatFloat(v))
	case str:
		writeQuoted(b, v)
	case *sequence:
		r.writeSequence(b, v)
	case *dict:
		r.writeDict(b, v)
	case intRange:
		b.writeUntrusted(fmt.Sprintf("range(%d, %d", v.start, v.stop))
		if v.step != 1 {
			b.writeUntrusted(fmt.Sprintf(", %d", v.step))
		}
		b.writeUntrusted(")")
	default:
		// Python prints most of these with their address.
		unsupported("printing a %s", typeName(v))
	}
}

func (r *renderer) writeSequence(b *builder, s *sequence) {
	opening, closing := "[", "]"
	switch {
	case s.isView():
		opening, closing = string(s.kind)+"([", "])"
	case s.kind == tupleKind && len(s.items) == 1:
		opening, closing = "(", ",)"
	case s.kind == tupleKind:
		opening, closing = "(", ")"
	}
	b.writeUntrusted(opening)
	for i, item := range s.items {
		if i > 0 {
			b.writeUntrusted(", ")
		}
		r.writeRepr(b, item)
	}
	b.writeUntrusted(closing)
}

func (r *renderer) writeDict(b *builder, d *dict) {
	b.writeUntrusted("{")
	for i, e := range d.entries {
		if i > 0 {
			b.writeUntrusted(", ")
		}
		r.writeRepr(b, e.key)
		b.writeUntrusted(": ")
		r.writeRepr(b, e.value)
	}
	b.writeUntrusted("}")
}

func writeQuoted(b *builder, s str) {
	quote := '\''
	if strings.Contains(s.text, "'") && !strings.Contains(s.text, `"`) {
		quote = '"'
	}
	if s.markup {
		b.writeUntrusted("Markup(")
	}
	b.writeUntrusted(string(quote))
	b.writeEscaped(s, func(c rune) string {
		switch {
		case c == quote || c == '\\':
			return `\` + string(c)
		case c == '\n':
			return `\n`
		case c == '\r':
			return `\r`
		case c == '\t':
			return `\t`
		case !unicode.IsPrint(c):
			return hexEscape(c)
		}
		return ""
	})
	b.writeUntrusted(string(quote))
	if s.markup {
		b.writeUntrusted(")")
	}
}

func hexEscape(c rune) string {
	switch {
	case c <= 0xff:
		return fmt.Sprintf(`\x%02x`, c)
	case c <= 0xffff:
		return fmt.Sprintf(`\u%04x`, c)
	}
	return fmt.Sprintf(`\U%08x`, c)
}

// formatFloat gives the fewest digits that read back as x, as Python writes them.
func formatFloat(x float64) string {
	size := math.Abs(x)
	switch {
	case math.IsNaN(x):
		return "nan"
	case math.IsInf(x, 1):
		return "inf"
	case math.IsInf(x, -1):
		return "-inf"
	case size >= 1e16 || size < 1e-4 && size != 0:
		return strconv.FormatFloat(x, 'e', -1, 64)
	}
	text := strconv.FormatFloat(x, 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return text
}
