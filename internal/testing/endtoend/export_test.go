package endtoend_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/format/onnxpb"
	"github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
)

func exportToBytes(t *testing.T, model *skiff.Model) []byte {
	t.Helper()
	path := filepath.Join(t.TempDir(), "model.onnx")
	check(t, model.ExportONNX(path))
	data, err := os.ReadFile(path)
	check(t, err)
	return data
}

func TestExportComputesTheSameAndIsDeterministic(t *testing.T) {
	for _, network := range networks {
		original := load(t, network.data)
		data := exportToBytes(t, original)
		if !bytes.Equal(data, exportToBytes(t, load(t, network.data))) {
			t.Errorf("%s: two exports differ", network.name)
		}
		model := load(t, data)
		for _, x := range network.inputs {
			same(t, run(t, model, tensors{"x": x})["y"], run(t, original, tensors{"x": x})["y"])
		}
	}
}

func TestExportKeepsNodesNamesAndNotes(t *testing.T) {
	original := load(t, modelOf("y same x",
		input("x", "batch", 3, "side", "side"), input("shift", 4, 1, 1), onnxtest.Metadata("labels", "cat,dog"),
		weight("shift", random(1, 4, 1, 1)), weight("w", random(2, 4, 3, 3, 3)), weight("b", random(3, 4)),
		weight("gain", random(4, 4)), weight("beta", random(5, 4)),
		weight("mean", random(6, 4)), weight("var", floats(1, 2, 3, 4)),
		weight("fc", random(7, 2, 4)), weight("fc.bias", random(8, 2)),
		node("Conv", "x w b", "c"), node("BatchNormalization", "c gain beta mean var", "d"),
		node("Sub", "d shift", "e"),
		node("GlobalAveragePool", "e", "f"), node("Flatten", "f", "g"),
		node("Gemm", "g fc fc.bias", "y", attr("transB", 1)), node("Identity", "y", "same")))
	data := exportToBytes(t, original)
	model := load(t, data)
	sameInputs := reflect.DeepEqual(model.Inputs(), original.Inputs())
	sameOutputs := reflect.DeepEqual(model.Outputs(), original.Outputs())
	if !sameInputs || !sameOutputs || model.Metadata()["labels"] != "cat,dog" {
		t.Errorf("the export has %v, %v and %v", model.Inputs(), model.Outputs(), model.Metadata())
	}
	inputs := tensors{"x": random(9, 2, 3, 5, 5)}
	same(t, run(t, model, inputs)["same"], run(t, original, inputs)["y"])

	file, err := onnxpb.ReadModel(bytes.NewReader(data), int64(len(data)))
	check(t, err)
	var words []string
	for _, n := range file.Graph.Nodes {
		words = append(words, n.OpType)
	}
	for _, w := range file.Graph.Initializers {
		words = append(words, w.Name)
	}
	const want = "Conv BatchNormalization Sub GlobalAveragePool Flatten Gemm Identity " +
		"shift w b gain beta mean var fc fc.bias"
	if got := strings.Join(words, " "); got != want {
		t.Errorf("the export has\n\t%s\nwant\n\t%s", got, want)
	}
}

func TestExportOverTheSource(t *testing.T) {
	path, inputs := filepath.Join(t.TempDir(), "model.onnx"), tensors{"x": random(1, 1, 600)}
	data := modelOf("y", input("x", 1, 600), weight("w", random(2, 600, 1500)), node("MatMul", "x w", "y"))
	check(t, os.WriteFile(path, data, 0o666))
	model, err := skiff.Load(path)
	check(t, err)
	want := run(t, model, inputs)["y"]

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	check(t, model.ExportONNX(path))
	runtime.ReadMemStats(&after)
	if after.TotalAlloc-before.TotalAlloc > uint64(len(data)/2) {
		t.Errorf("exporting %d bytes allocated %d", len(data), after.TotalAlloc-before.TotalAlloc)
	}
	same(t, run(t, model, inputs)["y"], want)
	check(t, model.Close())
	if err := model.ExportONNX(path); !errors.Is(err, skiff.ErrClosed) {
		t.Errorf("a closed model gives %v", err)
	}

	model, err = skiff.Load(path)
	check(t, err)
	defer model.Close()
	same(t, run(t, model, inputs)["y"], want)
	check(t, os.WriteFile(path, []byte("changed"), 0o666))
	err = model.ExportONNX(path)
	if left, _ := os.ReadFile(path); err == nil || string(left) != "changed" {
		t.Errorf("exporting from a changed file gives %v, and leaves %d bytes", err, len(left))
	}
}
