package main

import (
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/tensor"
	"github.com/skiff/skiff/tensorfile"
)

func TestRunTakesStringsAndPrintsMaps(t *testing.T) {
	t.Chdir(t.TempDir())
	colours := []string{"red", "blue"}
	write(t, "model.onnx", onnxtest.Model(17, onnxtest.Opset("ai.onnx.ml", 1),
		onnxtest.Input("x", tensor.String, "N", 1),
		onnxtest.Node("ai.onnx.ml.OneHotEncoder", "x", "hot", onnxtest.Attr("cats_strings", colours)),
		onnxtest.Node("ai.onnx.ml.ZipMap", "hot", "y", onnxtest.Attr("classlabels_strings", colours)),
		onnxtest.OutputOf("y", nil)))
	write(t, "x.json", []byte(` [["blue"], ["pink"]]`+"\n"))
	x := tensor.Of([]string{"blue", "pink"}, 2, 1)
	check(t, tensorfile.Write("x.npy", &tensorfile.File{Tensors: []tensorfile.Named{{Tensor: x}}}))
	for _, input := range []string{`--set x=["blue","pink"]`, "--set x=@x.json", "-i x.npy"} {
		succeed(t, "run model.onnx --json "+input, `{"y":[{"red":0,"blue":1},{"red":0,"blue":0}]}`)
	}
	succeed(t, "run model.onnx --json --set x=red", `{"y":[{"red":1,"blue":0}]}`)
	for flags, want := range map[string]string{
		"--set y=red": "one of the inputs [x string[N, 1]]", "--set x=red -i x.npy": "given twice",
		"--set x=[red]": `input "x": not JSON`, "--set x=@absent": "absent", "--set x=red -o y.npz": "use --json",
	} {
		if status, _, stderr := invoke(t, "", "run model.onnx "+flags); status != 1 || !strings.Contains(stderr, want) {
			t.Errorf("%s: status %d: %s, want %q", flags, status, stderr, want)
		}
	}
}
