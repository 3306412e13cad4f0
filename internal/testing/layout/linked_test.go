package layout_test

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
)

// Package task imports every job, so only the linker can leave out those that a program does not use.
// It cannot if an init function or a package's variable refers to them.
func TestEmbeddingLinksNoOtherJob(t *testing.T) {
	program := filepath.Join(t.TempDir(), "embed")
	const listReferences = "-ldflags=-s -w -dumpdep"
	build := exec.CommandContext(t.Context(), "go", "build", "-o", program, listReferences, "./testdata/embed")
	references, err := build.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %.2000s", err, references)
	}
	for pkg, want := range map[string]bool{
		"tokenizer":               true,
		"internal/generate":       false,
		"internal/generate/jinja": false,
		"internal/media/sound":    false,
		"internal/media/speech":   false,
		"internal/tuning":         false,
		"optim":                   false,
	} {
		goList(t, module+"/"+pkg) // fails if the package has moved
		method := regexp.MustCompile(`(?m)-> ` + regexp.QuoteMeta(module+"/"+pkg) + `\.\(\*\w+\)\.\w+$`)
		if found := method.Find(references); (found != nil) != want {
			t.Errorf("%s: want it linked: %v; found %q", pkg, want, found)
		}
	}
}
