package device

import (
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
	for text, want := range map[string]Place{"cpu": CPU, " CPU:0 ": CPU, "reference": Reference, "cuda:1": {"cuda", 1}} {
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
