package jinja

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// The marks of a byte.
const (
	trusted   byte = 't'
	untrusted byte = 'u'
)

// str is a Python string. Its text is valid UTF-8.
type str struct {
	text  string
	marks string // one for each byte of text

	// builder made the string. While it holds nothing more, [renderer.concat] may append to it, so that a template
	// which collects its output in a variable takes linear time.
	builder *builder

	// markup is set by the filters safe and escape. Whatever is added to such a string is escaped for HTML.
	markup bool
}

// markedStr is for text whose size has been counted, or is small.
func markedStr(text string, mark byte) str {
	return str{text: text, marks: strings.Repeat(string(mark), len(text))}
}

func (r *renderer) newStr(text string, mark byte) str {
	r.allocate(len(text), 2)
	return markedStr(text, mark)
}

// cut returns a range of bytes, without copying them.
func (s str) cut(start, end int) str {
	return str{text: s.text[start:end], marks: s.marks[start:end], markup: s.markup}
}

func (s str) from(start int) str {
	return s.cut(start, len(s.text))
}

// endOfRun returns the end of the bytes that share the mark at start.
func (s str) endOfRun(start int) int {
	end := start
	for end < len(s.marks) && s.marks[end] == s.marks[start] {
		end++
	}
	return end
}

func (r *renderer) runeCount(text string) int {
	r.decode(text)
	return utf8.RuneCountInString(text)
}

// offset returns the byte at which a character starts, or the length of a text that is too short.
func (r *renderer) offset(text string, index int) int {
	r.decode(text[:min(index, len(text))])
	for at := range text {
		if index == 0 {
			return at
		}
		index--
	}
	return len(text)
}

// isSpace is Python's, which adds four separators to Unicode's.
func isSpace(c rune) bool {
	return unicode.IsSpace(c) || 0x1c <= c && c <= 0x1f
}

// builder makes a str, and counts its memory.
type builder struct {
	meter       *meter
	text, marks strings.Builder
}

func (r *renderer) newBuilder() *builder {
	r.allocate(1, itemSize)
	return &builder{meter: &r.meter}
}

func (b *builder) reserve(count int) {
	b.meter.step(1 + count/bytesPerStep)
	if b.text.Cap()-b.text.Len() >= count {
		return
	}
	// This is how a strings.Builder grows. It then rounds up, which is counted afterwards.
	size := 2*b.text.Cap() + count
	b.meter.allocate(size, 2)
	b.text.Grow(count)
	b.marks.Grow(count)
	b.meter.allocate(max(b.text.Cap()-size, 0), 2)
}

func (b *builder) write(s str) {
	b.reserve(len(s.text))
	b.text.WriteString(s.text)
	b.marks.WriteString(s.marks)
}

func (b *builder) writeMarked(text string, mark byte) {
	b.reserve(len(text))
	b.text.WriteString(text)
	for range len(text) {
		b.marks.WriteByte(mark)
	}
}

func (b *builder) writeUntrusted(text string) {
	b.writeMarked(text, untrusted)
}

func (b *builder) writeRepeated(s str, count int) {
	if s.text == "" || count <= 0 {
		return
	}
	size := int64(len(s.text)) * int64(count)
	b.reserve(int(min(size, MaxMemory)))
	for range count {
		b.write(s)
	}
}

// writeEscaped writes s, with each character replaced by what escape returns for it, unless that is empty.
func (b *builder) writeEscaped(s str, escape func(rune) string) {
	b.meter.decode(s.text)
	written := 0
	for at, c := range s.text {
		if escaped := escape(c); escaped != "" {
			b.write(s.cut(written, at))
			b.writeMarked(escaped, s.marks[at])
			written = at + utf8.RuneLen(c)
		}
	}
	b.write(s.from(written))
}

// str ends the building.
func (b *builder) str() str {
	return str{text: b.text.String(), marks: b.marks.String(), builder: b}
}

// strLike ends the building of a changed copy of original.
func (b *builder) strLike(original str) str {
	s := b.str()
	s.markup = original.markup
	return s
}

func (r *renderer) concat(left, right str) str {
	b := left.builder
	if b == nil || b.text.Len() != len(left.text) {
		// Something short, such as the token that ends a turn, often follows.
		const spare = 32
		b = r.newBuilder()
		b.reserve(len(left.text) + len(right.text) + spare)
		b.write(left)
	}
	b.write(right)
	return b.str()
}

// addStrs is the operator +.
func (r *renderer) addStrs(left, right str) str {
	if !left.markup && !right.markup {
		return r.concat(left, right)
	}
	sum := r.concat(r.escapeHTML(left), r.escapeHTML(right))
	sum.markup = true
	return sum
}

var htmlEscapes = [...]string{'&': "&amp;", '<': "&lt;", '>': "&gt;", '"': "&#34;", '\'': "&#39;"}

func (r *renderer) escapeHTML(s str) str {
	if s.markup {
		return s
	}
	b := r.newBuilder()
	b.writeEscaped(s, func(c rune) string {
		if int(c) < len(htmlEscapes) {
			return htmlEscapes[c]
		}
		return ""
	})
	escaped := b.str()
	escaped.markup = true
	return escaped
}
