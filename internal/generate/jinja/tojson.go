package jinja

import (
	"fmt"
	"math"
	"math/big"
	"strconv"
	"unicode/utf16"
)

// jsonWriter is Python's json.dumps.
type jsonWriter struct {
	r                     *renderer
	out                   *builder
	ensureASCII, sortKeys bool
	indent                *str // nil for one line
	comma, colon          str
}

// tojsonFilter is transformers' own, which unlike Jinja's keeps the order of keys and escapes no HTML.
func tojsonFilter(r *renderer, subject any, args arguments) any {
	values := args.bind(
		optional("ensure_ascii", false), optional("indent", nil),
		optional("separators", nil), optional("sort_keys", false),
	)
	ensureASCII := values[0]
	indent := values[1]
	separators := values[2]
	sortKeys := values[3]
	w := jsonWriter{r: r, out: r.newBuilder(), ensureASCII: isTrue(ensureASCII), sortKeys: isTrue(sortKeys)}
	w.comma = markedStr(", ", untrusted)
	w.colon = markedStr(": ", untrusted)
	if indent != nil {
		w.indent = new(r.indentation(indent, untrusted))
		w.comma = w.comma.cut(0, 1)
	}
	if separators != nil {
		pair := r.unpack(separators, 2)
		w.comma = wantStr(pair[0])
		w.colon = wantStr(pair[1])
	}
	w.write(subject, 0)
	return w.out.str()
}

func (w *jsonWriter) write(v any, level int) {
	w.r.descend()
	defer w.r.ascend()
	switch v := v.(type) {
	case str:
		w.writeString(v)
	case *dict:
		w.writeObject(v, level)
	case *sequence:
		if v.isView() {
			wrongType(v, "something that JSON can hold")
		}
		w.writeItems("[]", len(v.items), level, func(i int) { w.write(v.items[i], level+1) })
	default:
		w.writeScalar(v)
	}
}

func (w *jsonWriter) writeScalar(v any) {
	switch v := v.(type) {
	case nil:
		w.out.writeUntrusted("null")
	case bool:
		w.out.writeUntrusted(strconv.FormatBool(v))
	case int64, *big.Int:
		w.r.writeRepr(w.out, v)
	case float64:
		switch {
		case math.IsNaN(v):
			w.out.writeUntrusted("NaN")
		case math.IsInf(v, 1):
			w.out.writeUntrusted("Infinity")
		case math.IsInf(v, -1):
			w.out.writeUntrusted("-Infinity")
		default:
			w.r.writeRepr(w.out, v)
		}
	default:
		wrongType(v, "something that JSON can hold")
	}
}

func (w *jsonWriter) writeObject(d *dict, level int) {
	entries := d.entries
	if w.sortKeys {
		entries = sortBy(w.r, entries, false, func(e entry) any { return e.key })
	}
	w.writeItems("{}", len(entries), level, func(i int) {
		if key, ok := entries[i].key.(str); ok {
			w.writeString(key)
		} else {
			w.out.writeUntrusted(`"`)
			w.writeScalar(entries[i].key)
			w.out.writeUntrusted(`"`)
		}
		w.out.write(w.colon)
		w.write(entries[i].value, level+1)
	})
}

func (w *jsonWriter) writeItems(brackets string, count, level int, writeItem func(int)) {
	w.out.writeUntrusted(brackets[:1])
	for i := range count {
		if i > 0 {
			w.out.write(w.comma)
		}
		w.startLine(level + 1)
		writeItem(i)
	}
	if count > 0 {
		w.startLine(level)
	}
	w.out.writeUntrusted(brackets[1:])
}

func (w *jsonWriter) startLine(level int) {
	if w.indent != nil {
		w.out.writeUntrusted("\n")
		w.out.writeRepeated(*w.indent, level)
	}
}

var jsonEscapes = [...]string{'"': `\"`, '\\': `\\`, '\b': `\b`, '\f': `\f`, '\n': `\n`, '\r': `\r`, '\t': `\t`}

func (w *jsonWriter) writeString(s str) {
	w.out.writeUntrusted(`"`)
	w.out.writeEscaped(s, func(c rune) string {
		switch {
		case int(c) < len(jsonEscapes) && jsonEscapes[c] != "":
			return jsonEscapes[c]
		case c > 0xffff && w.ensureASCII:
			high, low := utf16.EncodeRune(c)
			return fmt.Sprintf(`\u%04x\u%04x`, high, low)
		case c < ' ' || c > '~' && w.ensureASCII:
			return fmt.Sprintf(`\u%04x`, c)
		}
		return ""
	})
	w.out.writeUntrusted(`"`)
}
