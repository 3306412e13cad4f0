package onnxout_test

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/internal/tools/verify"
)

// notExported are the cases that Skiff passes, but whose exports do not.
var notExported = map[string]*regexp.Regexp{
	"the seed is not kept": regexp.MustCompile(`^test_training_dropout(_default)?(_mask)?$`),
	"it has tables or trees": regexp.MustCompile(
		`^test_(ai_onnx_ml_label_encoder|ai_onnx_ml_tree_ensemble|tfidfvectorizer|strnormalizer_export_monday)_`),
}

var whole = flag.Bool("whole", false, "give ONNX Runtime every case and every real model, and not a sample")

func whyNotExported(name string) string {
	for reason, pattern := range notExported {
		if pattern.MatchString(name) {
			return reason
		}
	}
	return ""
}

func TestNodeSuite(t *testing.T) {
	python := testenv.Python(t)
	archive := filepath.Join(testenv.Shared(t), "onnx", "node-tests-1.22.tar.xz")
	unpacked := t.TempDir()
	untar := exec.CommandContext(t.Context(), "tar", "-xf", archive, "-C", unpacked)
	if out, err := untar.CombinedOutput(); err != nil {
		t.Fatalf("tar: %v\n%s", err, out)
	}
	cases, err := verify.Find(unpacked)
	check(t, err)
	var sample, others []string
	for i, dir := range cases {
		name := filepath.Base(dir)
		path := filepath.Join(dir, "model.onnx")
		original := filepath.Join(dir, "original.onnx")
		check(t, os.Rename(path, original))
		err := convert(original, path)
		if err == nil {
			err = verify.Case(t.Context(), dir, verify.Standard)
		}
		switch reason := whyNotExported(name); {
		case err == nil && reason != "":
			t.Errorf("%s passes, but the list says that %s", name, reason)
		case err == nil && (*whole || i%5 == 0):
			sample = append(sample, dir)
		case err == nil:
			others = append(others, dir)
		case reason == "":
			check(t, os.Rename(original, path))
			if verify.Case(t.Context(), dir, verify.Standard) == nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
	t.Logf("%d of %d cases pass as exported", len(sample)+len(others), len(cases))
	runPeer(t, python, "cases", sample)
	runPeer(t, python, "nothing", others)
}
