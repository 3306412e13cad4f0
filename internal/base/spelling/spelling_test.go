package spelling_test

import (
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/base/spelling"
)

func TestClosest(t *testing.T) {
	known := []string{"X", "tile", "expand", "expand_v2", "reshape2", "größe"}
	for name, want := range map[string]string{
		"expnad": "expand", "expandv2": "expand_v2", "reshape": "reshape2", "TILE": "tile", "tiel": "tile",
		"x": "X", "grösse": "größe", "y": "", "": "", "convolution": "", strings.Repeat("tile", 1000): "",
	} {
		if got := spelling.Closest(name, known); got != want {
			t.Errorf("Closest(%.20q) = %q, want %q", name, got, want)
		}
	}
}
