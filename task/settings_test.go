package task

import (
	"slices"
	"strings"
	"testing"
)

const aliasedSettings = "limit: &limit 0.2\nPostProcess: {thresh: *limit, character_dict: [0, ~, 'a, b']}\n"

func TestSettingsFollowAliasesWithinLimits(t *testing.T) {
	s, err := parseSettings(aliasedSettings)
	must(t, err)
	if !slices.Equal(s["PostProcess.thresh"], []string{"0.2"}) ||
		!slices.Equal(s[charactersKey], []string{"0", "~", "a, b"}) {
		t.Errorf("got %q", s)
	}
	if _, err := parseSettings("a: &a [*a, *a]"); err == nil || !strings.Contains(err.Error(), "nested up to") {
		t.Errorf("of a loop, got %v", err)
	}
	large := strings.Repeat("- 1\n", 1<<18+1)
	if _, err := parseSettings(large); err == nil || !strings.Contains(err.Error(), "1 MiB") {
		t.Errorf("of a large file, got %v", err)
	}
}

func FuzzInferenceSettings(f *testing.F) {
	f.Add(aliasedSettings)
	f.Fuzz(func(t *testing.T, text string) {
		if s, err := parseSettings(text); err == nil && s == nil {
			t.Error("no settings and no error")
		}
	})
}
