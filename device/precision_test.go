package device

import (
	"strings"
	"testing"
)

func TestParsePrecision(t *testing.T) {
	var byDefault Precision
	for text, want := range map[string]Precision{"normal": byDefault, "HIGH": High, "low": Low} {
		if got, err := ParsePrecision(text); err != nil || got != want || got.String() != strings.ToLower(text) {
			t.Errorf("%q: got %v and %v", text, got, err)
		}
	}
	_, err := ParsePrecision("half")
	refused(t, err, "want high, normal or low")
	if got := Precision(7).String(); got != "Precision(7)" {
		t.Errorf("got %s", got)
	}
}
