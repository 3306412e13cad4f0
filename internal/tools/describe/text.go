package describe

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// Printable escapes whatever in text would break a line or command a terminal.
func Printable(text string) string {
	var b strings.Builder
	for _, r := range text { // invalid bytes come as utf8.RuneError
		if strconv.IsGraphic(r) || r == utf8.RuneError || r == '\u200c' || r == '\u200d' {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

// Shorten cuts text to a number of characters, and marks the cut.
func Shorten(text string, most int) string {
	count := 0
	for at := range text {
		count++
		if count > most {
			return text[:at] + "…"
		}
	}
	return text
}
