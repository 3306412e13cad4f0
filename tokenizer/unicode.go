package tokenizer

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
	"golang.org/x/text/unicode/rangetable"
)

// The tokenizers library has old tables, and models learned from its output.
// To it, a later character is no mark or punctuation, and has no other form.
var (
	categorized  = rangetable.Assigned("8.0.0")
	normalizable = rangetable.Assigned("9.0.0")
)

func isPunctuation(r rune) bool {
	if r < utf8.RuneSelf { // ASCII's symbols count too
		return '!' <= r && r <= '/' || ':' <= r && r <= '@' || '[' <= r && r <= '`' || '{' <= r && r <= '~'
	}
	return unicode.IsPunct(r) && unicode.Is(categorized, r) || r == 0x166D || r == 0x111C9 // since reclassified
}

func isControl(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0x7F
	}
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Co) && unicode.Is(categorized, r)
}

func isNonspacingMark(r rune) bool {
	switch r { // reclassified since Unicode 8
	case 0x1734:
		return true
	case 0x1885, 0x1886, 0xA9BD, 0x111C9:
		return false
	}
	return r >= utf8.RuneSelf && unicode.Is(unicode.Mn, r) && unicode.Is(categorized, r)
}

func isMark(r rune) bool {
	return unicode.IsMark(r) && unicode.Is(normalizable, r) && r != 0x111C9 // then punctuation
}

// isWordRune is \w as Unicode defines it.
func isWordRune(r rune) bool {
	return unicode.IsLetter(r) ||
		unicode.In(r, unicode.Nd, unicode.Pc, unicode.M, unicode.Nl, unicode.Other_Alphabetic, unicode.Join_Control)
}

// isHan has BERT's ranges, with the gap at U+2B820 that the tokenizers library has.
func isHan(r rune) bool {
	return 0x3400 <= r && r <= 0x4DBF || 0x4E00 <= r && r <= 0x9FFF || 0xF900 <= r && r <= 0xFAFF ||
		0x20000 <= r && r <= 0x2A6DF || 0x2A700 <= r && r <= 0x2B81F || 0x2B920 <= r && r <= 0x2CEAF ||
		0x2F800 <= r && r <= 0x2FA1F
}

// lowercase has no rule for a final sigma, and expands İ, the one letter whose lower case is two.
func lowercase(text string) string {
	return strings.ToLower(strings.ReplaceAll(text, "İ", "i\u0307"))
}

func lowercaseSize(r rune) int {
	if r == 'İ' {
		return len("i\u0307")
	}
	return utf8.RuneLen(unicode.ToLower(r))
}

func without(text string, drop func(rune) bool) string {
	return strings.Map(func(r rune) rune {
		if drop(r) {
			return -1
		}
		return r
	}, text)
}

// toForm puts text in a normal form, and leaves characters after Unicode 9 alone.
func toForm(form norm.Form, text string) string {
	if form.QuickSpanString(text) == len(text) {
		return text
	}
	var out strings.Builder
	done := 0
	flush := func(end int) {
		// norm adds a joiner of its own after 30 marks in a row.
		out.WriteString(strings.ReplaceAll(form.String(text[done:end]), norm.GraphemeJoiner, ""))
	}
	for at, r := range text {
		if r >= utf8.RuneSelf && (r == '\u034F' || !unicode.Is(normalizable, r)) {
			flush(at)
			out.WriteRune(r)
			done = at + utf8.RuneLen(r)
		}
	}
	flush(len(text))
	return out.String()
}

// repairUTF8 puts one U+FFFD for each broken character, as Python and Rust do.
func repairUTF8(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	var out strings.Builder
	for text != "" {
		r, size := decodeLeniently(text)
		out.WriteRune(r)
		text = text[size:]
	}
	return out.String()
}

// decodeLeniently takes all the bytes of a broken character as one U+FFFD.
func decodeLeniently(text string) (r rune, size int) {
	r, size = utf8.DecodeRuneInString(text)
	for size < len(text) && !utf8.FullRuneInString(text[:size+1]) {
		size++
	}
	return r, size
}
