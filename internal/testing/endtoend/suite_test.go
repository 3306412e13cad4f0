package endtoend_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/internal/tools/verify"
)

const knownFailuresFile = "../../../testdata/known_failures.txt"

// knownFailures returns the reason why each listed case fails.
func knownFailures(t *testing.T) map[string]string {
	text, err := os.ReadFile(knownFailuresFile)
	check(t, err)
	reasons := map[string]string{}
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		name, reason, _ := strings.Cut(line, ": ")
		if reason == "" || reasons[name] != "" {
			t.Fatalf("%s: %q has no reason, or repeats a case", knownFailuresFile, line)
		}
		reasons[name] = reason
	}
	return reasons
}

func TestONNXNodeSuite(t *testing.T) {
	known := knownFailures(t)
	cases, err := verify.Find(testenv.NodeSuite(t))
	check(t, err)
	passed := 0
	for _, dir := range cases {
		name := filepath.Base(dir)
		err := verify.Case(t.Context(), dir, verify.Standard)
		switch reason, listed := known[name]; {
		case strings.Contains(reason, "one draw"): // ours may be the same by chance
		case err == nil && listed:
			t.Errorf("%s passes: take it out of %s", name, knownFailuresFile)
		case err == nil:
			passed++
		case !listed:
			t.Errorf("%s: %v", name, err)
		}
		delete(known, name)
	}
	for name := range known {
		t.Errorf("%s is in %s, but there is no such case", name, knownFailuresFile)
	}
	t.Logf("%d of %d cases pass", passed, len(cases))
}
