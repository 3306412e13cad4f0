package device

import (
	"encoding/json"
	"strings"
	"testing"
)

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want one with %q", err, want)
	}
}

func TestParsePlace(t *testing.T) {
	spellings := map[string]Place{"cpu": CPU, " CPU:0 ": CPU, "reference": Reference, "cuda:1": {"cuda", 1}}
	for text, want := range spellings {
		got, err := ParsePlace(text)
		again, _ := ParsePlace(got.String())
		if err != nil || got != want || again != want || got.IsHost() != (want.Kind != "cuda") {
			t.Errorf("%q: got %v, then %v, and %v", text, got, again, err)
		}
	}
	for _, text := range []string{"", ":1", "cuda:", "cuda:-1", "cuda:x", "cuda:1:2"} {
		_, err := ParsePlace(text)
		refused(t, err, "want a name such as")
	}
}

func TestSettingsAreNamesInJSON(t *testing.T) {
	type settings struct {
		Place, Unset Place
		Precision    Precision
	}
	const text = `{"Place":"cuda:1","Unset":"","Precision":"low"}`
	var got settings
	err := json.Unmarshal([]byte(text), &got)
	if err != nil || got != (settings{Place: Place{"cuda", 1}, Precision: Low}) {
		t.Errorf("got %v, %v", got, err)
	}
	if written, _ := json.Marshal(got); string(written) != text {
		t.Errorf("got %s", written)
	}
	refused(t, json.Unmarshal([]byte(`{"Precision":"half"}`), &got), "want high, normal or low")
}
