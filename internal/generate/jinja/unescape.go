package jinja

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

var (
	letterEscapes = map[byte]string{
		'\n': "", '\\': `\`, '\'': "'", '"': `"`,
		'a': "\a", 'b': "\b", 'f': "\f", 'n': "\n", 'r': "\r", 't': "\t", 'v': "\v",
	}
	hexEscapeDigits = map[byte]int{'x': 2, 'u': 4, 'U': 8}
)

// unescape decodes the inside of a string literal, which does not end in a lone backslash.
func unescape(literal string) string {
	var out strings.Builder
	for {
		plain, escaped, found := strings.Cut(literal, `\`)
		out.WriteString(plain)
		if !found {
			return out.String()
		}
		decoded, length := readEscape(escaped)
		out.WriteString(decoded)
		literal = escaped[length:]
	}
}

// readEscape decodes what follows a backslash, and returns how many bytes that took.
func readEscape(text string) (string, int) {
	letter := text[0]
	if decoded, ok := letterEscapes[letter]; ok {
		return decoded, 1
	}
	if count, ok := hexEscapeDigits[letter]; ok {
		if len(text) <= count {
			fail(`the escape \%c needs %d digits`, letter, count)
		}
		return codePoint(text[1:1+count], 16), 1 + count
	}
	head := text[:min(3, len(text))]
	if count := len(head) - len(strings.TrimLeft(head, "01234567")); count > 0 {
		return codePoint(text[:count], 8), count
	}
	if letter == 'N' {
		unsupported(`the escape \N`)
	}
	if letter >= utf8.RuneSelf {
		// Jinja first writes such a character as an escape, whose backslash this one then escapes.
		c, size := utf8.DecodeRuneInString(text)
		return hexEscape(c), size
	}
	return `\`, 0
}

func codePoint(number string, base int) string {
	code, err := strconv.ParseUint(number, base, 31)
	if err != nil || !utf8.ValidRune(rune(code)) {
		fail("the escape with the digits %q is not a character", number)
	}
	return string(rune(code))
}
