package onnx_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/internal/tools/verify"
)

// runtimeCases runs a script that writes cases with ONNX Runtime's outputs.
func runtimeCases(t *testing.T, script string) []string {
	python := testenv.Python(t)
	dir := t.TempDir()
	command := exec.CommandContext(t.Context(), python, filepath.Join("testdata", script), dir)
	if out, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	cases, err := verify.Find(dir)
	if err != nil {
		t.Fatal(err)
	}
	return cases
}

func TestOtherDomainsMatchONNXRuntime(t *testing.T) {
	scripts := []string{
		"ml_operators.py", "ml_exports.py", "microsoft_operators.py", "quantised_operators.py", "rare_operators.py",
	}
	tolerance := verify.Tolerance{Relative: 1e-4, Absolute: 2e-5}
	for _, script := range scripts {
		t.Run(strings.TrimSuffix(script, ".py"), func(t *testing.T) {
			t.Parallel()
			for _, dir := range runtimeCases(t, script) {
				for _, place := range []device.Place{device.Reference, device.CPU} {
					if err := verify.Case(t.Context(), dir, tolerance, skiff.WithDevice(place)); err != nil {
						t.Errorf("%s on %v: %v", filepath.Base(dir), place, err)
					}
				}
			}
		})
	}
}
