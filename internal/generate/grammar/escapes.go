package grammar

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
)

// quoting says whether a text is a JSON string, and which characters may then be escaped.
type quoting uint8

const (
	unquoted quoting = iota
	// canonical gives each string one spelling, which is that of JSON.stringify.
	canonical
	// customary adds the escapes that common encoders write. Letters and digits of ASCII stay as they
	// are, since some readers of dates and the like do not undo escapes.
	customary
	anyEscapes
)

// escapable holds the characters that may be written with \u.
var escapable = [...]charset{
	canonical:  {0, 0x07, 0x0B, 0x0B, 0x0E, 0x1F},
	customary:  {0, 0x1F, '"', '"', '&', '\'', '/', '/', '<', '<', '>', '>', '\\', '\\', 0x7F, unicode.MaxRune},
	anyEscapes: allCharacters,
}

// The letter of each short escape, and what it stands for.
const (
	shortEscapes = `"\bfnrt`
	shortEscaped = "\"\\\b\f\n\r\t"
)

// quote returns the canonical spelling of a string.
func quote(s string) string {
	quoted := append(make([]byte, 0, len(s)+2), '"')
	for _, b := range []byte(s) {
		short := strings.IndexByte(shortEscaped, b)
		switch {
		case short >= 0:
			quoted = append(quoted, '\\', shortEscapes[short])
		case b < ' ':
			quoted = fmt.Appendf(quoted, `\u%04x`, b)
		default:
			quoted = append(quoted, b)
		}
	}
	return string(append(quoted, '"'))
}

func (t *text) beginEscape(at cursor) (cursor, bool) {
	at.read = 1
	if t.canEscapeAny(at, 0, unicode.MaxRune) {
		return at, true
	}
	return at, strings.ContainsFunc(shortEscaped, func(r rune) bool { return t.canAddAny(at, r, r) })
}

// pairEscape is the longest escape, that of a surrogate pair.
const pairEscape = `\uXXXX\uXXXX`

func (t *text) continueEscape(at cursor, b byte) (cursor, bool) {
	if at.isAfterBackslash() && b != 'u' {
		return t.addShortEscape(at, b)
	}
	if want := pairEscape[at.read]; want == 'X' {
		digit := t.hexDigit(b)
		if digit < 0 {
			return at, false
		}
		at.bits = at.bits<<4 | uint32(digit)
	} else if b != want {
		return at, false
	}
	at.read++
	digits := uint8(strings.Count(pairEscape[:at.read], "X"))
	if digits <= 4 {
		return t.checkFirstUnit(at, 4*(4-digits))
	}
	return t.checkSecondUnit(at, 4*(8-digits))
}

func (t *text) addShortEscape(at cursor, letter byte) (cursor, bool) {
	if letter == '/' && t.quoting != canonical {
		return t.addCharacter(at, '/')
	}
	i := strings.IndexByte(shortEscapes, letter)
	if i < 0 {
		return at, false
	}
	return t.addCharacter(at, rune(shortEscaped[i]))
}

// hexDigit returns -1 for what is none.
func (t *text) hexDigit(b byte) int {
	if 'A' <= b && b <= 'F' && t.quoting != canonical {
		b += 'a' - 'A'
	}
	return strings.IndexByte("0123456789abcdef", b)
}

const (
	firstHighSurrogate, lastHighSurrogate = 0xD800, 0xDBFF
	firstLowSurrogate, lastLowSurrogate   = 0xDC00, 0xDFFF
)

// checkFirstUnit takes an escape that may be a character, or the first half of a surrogate pair.
func (t *text) checkFirstUnit(at cursor, missingBits uint8) (cursor, bool) {
	first, last := completions(at.bits, missingBits)
	if t.canEscapeAny(at, first, last) {
		if missingBits == 0 {
			return t.addCharacter(at, first)
		}
		return at, true
	}
	first, last = max(first, firstHighSurrogate), min(last, lastHighSurrogate)
	if first > last {
		return at, false
	}
	return at, t.canEscapeAny(at, utf16.DecodeRune(first, firstLowSurrogate), utf16.DecodeRune(last, lastLowSurrogate))
}

func (t *text) checkSecondUnit(at cursor, missingBits uint8) (cursor, bool) {
	knownBits := 16 - missingBits
	high := rune(at.bits >> knownBits)
	first, last := completions(at.bits&(1<<knownBits-1), missingBits)
	first, last = max(first, firstLowSurrogate), min(last, lastLowSurrogate)
	if first > last {
		return at, false
	}
	if missingBits == 0 {
		return t.addCharacter(at, utf16.DecodeRune(high, first))
	}
	return at, t.canEscapeAny(at, utf16.DecodeRune(high, first), utf16.DecodeRune(high, last))
}

// canEscapeAny reports whether any character from first to last can come next, written with \u.
func (t *text) canEscapeAny(at cursor, first, last rune) bool {
	set := escapable[t.quoting]
	for i := 0; i < len(set); i += 2 {
		if t.canAddAny(at, max(first, set[i]), min(last, set[i+1])) {
			return true
		}
	}
	return false
}
