package skiff_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/testenv"
	"github.com/skiff/skiff/internal/verify"
)

// Each case is a small model on which another engine has gone wrong.
func TestOutsideCases(t *testing.T) {
	unsupported := map[string]string{
		"matmulinteger_full_range_operands":    "MatMulInteger",
		"quantised_conv_padding_is_zero_point": "QLinearConv",
	}
	cases, err := verify.Find(filepath.Join(testenv.Shared(t), "onnx", "cases"))
	check(t, err)
	for _, dir := range cases {
		name := filepath.Base(dir)
		err := verify.Case(t.Context(), dir, verify.Tolerance{Relative: verify.Standard.Relative, Absolute: 1e-4})
		switch operator, listed := unsupported[name]; {
		case !listed && err != nil:
			t.Errorf("%s: %v", name, err)
		case listed && (err == nil || !strings.HasPrefix(err.Error(), "unsupported operators:") || !strings.Contains(err.Error(), operator)):
			t.Errorf("%s is listed as lacking %s, but its error is %v", name, operator, err)
		}
		delete(unsupported, name)
	}
	for name := range unsupported {
		t.Errorf("%s is listed, but there is no such case", name)
	}
}
