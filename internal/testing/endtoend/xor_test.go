package endtoend_test

import (
	"bytes"
	"flag"
	"os"
	"testing"

	"github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/tensor"
)

var update = flag.Bool("update", false, "write testdata/xor.onnx again")

// The model is relu(a + b) - 2·relu(a + b - 1), which for bits is a xor b.
func TestExampleModelIsCurrent(t *testing.T) {
	const path = "../../../testdata/xor.onnx"
	want := onnxtest.Model(17, input("x", "batch", 2), onnxtest.Output("y", tensor.Float32, "batch", 1),
		weight("first", tensor.Of([]float32{1, 1, 1, 1}, 2, 2)), weight("bias", floats(0, -1)),
		weight("second", tensor.Of([]float32{1, -2}, 2, 1)),
		node("Gemm", "x first bias", "sums"), node("Relu", "sums", "hidden"), node("MatMul", "hidden second", "y"))
	if *update {
		check(t, os.WriteFile(path, want, 0o644))
	}
	if got, err := os.ReadFile(path); !bytes.Equal(got, want) {
		t.Errorf("%s is not what this test builds (%v): run it with -update", path, err)
	}
}
