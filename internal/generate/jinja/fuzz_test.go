package jinja

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"
)

// FuzzRender looks for panics, and for a caller's character that comes out as trusted.
func FuzzRender(f *testing.F) {
	const secret = "☃"
	for _, c := range jinjaCases {
		f.Add(c.source, []byte(`{"b": "☃", "a": [1.5, null]}`))
	}
	f.Add(chatTemplate, []byte(chatTools))
	f.Fuzz(func(t *testing.T, source string, data []byte) {
		variables := variablesOf(t, caseVariables)
		variables["s"] = "hé ☃,\n☃"
		variables["d"] = json.RawMessage(data)
		text, err := renderWithLess(t.Context(), source, variables, 1000)
		if err != nil {
			return
		}
		if !utf8.ValidString(text.String) {
			t.Fatalf("%q is not valid UTF-8", text.String)
		}
		checkSpans(t, text)
		marked := 0
		for _, span := range text.Untrusted {
			marked += strings.Count(text.String[span.Start:span.End], secret)
		}
		ownsSecret := strings.Contains(source, secret) || strings.Contains(source, "2603")
		if marked < strings.Count(text.String, secret) && !ownsSecret {
			t.Fatalf("a caller's text is trusted in %s", bracketed(text))
		}
	})
}
