package paddle_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func readText(t *testing.T, parts ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(parts...))
	check(t, err)
	return string(data)
}

// compareCalls returns the functions whose calls were exported into a folder.
func compareCalls(t *testing.T, dir string) map[string]bool {
	called := map[string]bool{}
	for line := range strings.Lines(readText(t, dir, "calls.txt")) {
		number, call, _ := strings.Cut(strings.TrimSpace(line), " ")
		function, _, _ := strings.Cut(call, "(")
		called[function] = true
		sets := filepath.Join(dir, number)
		t.Run(call, func(t *testing.T) { compare(t, sets, sets) })
	}
	return called
}

// Each public function either matches Paddle, or is named in the manual as one that is left.
func TestPublicFunctions(t *testing.T) {
	dir := python(t, "functions.py", "pir")
	called := compareCalls(t, dir)
	public := strings.Fields(readText(t, dir, "public.txt"))
	_, section, _ := strings.Cut(readText(t, "../../../docs/formats.md"), "### Functions")
	section, _, _ = strings.Cut(section, "\n### ")
	_, table, _ := strings.Cut(section, "\n|")
	table, _, _ = strings.Cut(table, "\n\n")
	for _, function := range public {
		name := strings.TrimPrefix(function, "paddle.")
		if isListed := strings.Contains(table, "`"+name+"`"); isListed == called[function] {
			t.Errorf("%s: has a case: %v, listed in docs/formats.md as left: %v", name, called[function], isListed)
		}
	}
	if count := fmt.Sprintf("%d of the %d", len(called), len(public)); !strings.Contains(section, count) {
		t.Errorf("docs/formats.md does not say %q", count)
	}
}

// Paddle can still write some of the functions in the legacy format, under other names and attributes.
func TestPublicFunctionsInLegacyPrograms(t *testing.T) {
	if called := compareCalls(t, python(t, "functions.py", "legacy")); len(called) < 300 {
		t.Errorf("only %d functions were exported", len(called))
	}
}
