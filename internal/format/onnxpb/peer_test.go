package onnxpb_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/format/onnxpb"
	o "github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
)

// For each type, the onnx package writes one tensor as a list and as raw bytes.
const peerScript = `
import numpy as np, onnx
from onnx import helper, numpy_helper

def save(name: str, message: object) -> None:
    open(name, "wb").write(message.SerializeToString())

for number in range(1, 27):
    dtype = helper.tensor_dtype_to_np_dtype(number)
    array = np.resize(np.array([1, -2, 0.5, 4, 100]), (3, 1001))
    array = array.astype(str).astype(object) if number == 8 else array.astype(dtype)
    name = "string" if number == 8 else dtype.name.replace("_", "").replace("e8m0fnu", "e8m0").replace("e2m1fn", "e2m1")
    save(f"{number}.raw", numpy_helper.from_array(array, name))
    save(f"{number}.list", helper.make_tensor(name, number, array.shape, array.flatten()))
save("sequence", numpy_helper.from_list([np.int64([1]), np.int64([2, 3])]))
save("optional", numpy_helper.from_optional([np.int64([4])]))
save("none", numpy_helper.from_optional(None))
save("map", numpy_helper.from_dict({5: np.int64([6])}))
onnx.checker.check_model("built.onnx", full_check=True)
`

func TestAgainstTheONNXPackage(t *testing.T) {
	python := exec.Command(testenv.Python(t), "-c", peerScript)
	python.Dir = t.TempDir()
	branch := o.Graph(o.Node("local.F", "x", "z"), o.Output("z", tensor.Float32, "n"))
	built := o.Model(17, o.Opset("local", 1),
		o.Input("x", tensor.Float32, "n"), o.Initializer("c", tensor.Scalar(true)), o.Output("y", tensor.Float32, "n"),
		o.Node("If", "c", "y", o.Attr("then_branch", branch), o.Attr("else_branch", branch)),
		o.Function("local.F", 17, "a", "b",
			o.Default("k", 0), o.Node("Softmax", "a", "b", o.Ref("axis", onnxpb.AttrInt, "k"))))
	if err := os.WriteFile(filepath.Join(python.Dir, "built.onnx"), built, 0o600); err != nil {
		t.Fatal(err)
	}
	if out, err := python.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, path := range must(filepath.Glob(filepath.Join(python.Dir, "*.raw"))) {
		raw := must(os.ReadFile(path))
		for _, data := range [][]byte{raw, must(os.ReadFile(strings.TrimSuffix(path, "raw") + "list"))} {
			loaded := must(loadTensor(data))
			if loaded.DType() == tensor.String {
				same(t, tensor.Data[string](loaded)[:3], []string{"1.0", "-2.0", "0.5"})
			} else if !bytes.Equal(o.Tensor(loaded.DType().String(), loaded), raw) {
				t.Errorf("%s: %v is not written as it was read", filepath.Base(path), loaded.Meta())
			}
		}
	}
	value := func(name string, kind onnxpb.Kind) *onnxpb.Value {
		file := bytes.NewReader(must(os.ReadFile(filepath.Join(python.Dir, name))))
		return must(onnxpb.ReadValue(file, file.Size(), kind))
	}
	numbers := func(v *onnxpb.Value) []int64 { return tensor.Data[int64](must(v.Tensor.Load(nil))) }
	same(t, numbers(value("sequence", onnxpb.KindSequence).Elems[1]), []int64{2, 3})
	same(t, numbers(value("optional", onnxpb.KindOptional).Elems[0].Elems[0]), []int64{4})
	same(t, len(value("none", onnxpb.KindOptional).Elems), 0)
	same(t, value("map", onnxpb.KindMap).Keys, []int64{5})
	same(t, numbers(value("map", onnxpb.KindMap).Elems[0]), []int64{6})
}
