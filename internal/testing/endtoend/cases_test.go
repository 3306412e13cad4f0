package endtoend_test

import (
	"path/filepath"
	"testing"

	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/internal/tools/verify"
)

// Each case is a small model on which another engine has gone wrong.
func TestOutsideCases(t *testing.T) {
	cases, err := verify.Find(filepath.Join(testenv.Shared(t), "onnx", "cases"))
	check(t, err)
	tolerance := verify.Tolerance{Relative: verify.Standard.Relative, Absolute: 1e-4}
	for _, dir := range cases {
		if err := verify.Case(t.Context(), dir, tolerance); err != nil {
			t.Errorf("%s: %v", filepath.Base(dir), err)
		}
	}
}
