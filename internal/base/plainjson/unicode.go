package plainjson

import (
	"bytes"
	"fmt"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

const escapeLength = len(`\u0000`)

func checkUnicode(text []byte) error {
	if !utf8.Valid(text) {
		return fmt.Errorf("the JSON is not UTF-8 at byte %d", validPrefix(text))
	}
	for at := 0; ; {
		skip := bytes.IndexByte(text[min(at, len(text)):], '\\')
		if skip < 0 {
			return nil
		}
		at += skip
		first := escaped(text[at:])
		switch {
		case !utf16.IsSurrogate(first):
			at += 2 // past what is escaped, which may be a backslash
		case utf16.DecodeRune(first, escaped(text[at+escapeLength:])) != utf8.RuneError:
			at += 2 * escapeLength
		default:
			return fmt.Errorf("the JSON has half of a surrogate pair, %s, at byte %d", text[at:at+escapeLength], at)
		}
	}
}

func validPrefix(text []byte) (length int) {
	for {
		r, size := utf8.DecodeRune(text[length:])
		if r == utf8.RuneError && size <= 1 {
			return length
		}
		length += size
	}
}

// escaped returns the code unit of the \u escape that starts a text, or 0 if none does.
func escaped(text []byte) rune {
	if len(text) < escapeLength || text[0] != '\\' || text[1] != 'u' {
		return 0
	}
	unit, _ := strconv.ParseUint(string(text[2:escapeLength]), 16, 16) // the decoder reports other digits
	return rune(unit)
}
