package paddle_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
	"github.com/skiff/skiff/tensorfile"
)

// python runs a script of testdata, and returns the folder that it fills.
func python(t *testing.T, script string, args ...string) string {
	t.Helper()
	dir := t.TempDir()
	pythonIn(t, dir, script, args...)
	return dir
}

func pythonIn(t *testing.T, dir, script string, args ...string) {
	t.Helper()
	args = append([]string{filepath.Join("testdata", script), dir}, args...)
	if out, err := exec.Command(testenv.Python(t), args...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

// compare runs a model on each set of inputs in a folder, beside Paddle's outputs.
func compare(t *testing.T, path, sets string) {
	model, err := skiff.Load(path)
	check(t, err)
	defer model.Close()
	files, err := filepath.Glob(filepath.Join(sets, "in*.npz"))
	check(t, err)
	if len(files) < 2 {
		t.Fatalf("there are %d sets of inputs", len(files))
	}
	for set := range files {
		in, err := tensorfile.Read(filepath.Join(sets, fmt.Sprintf("in%d.npz", set)))
		check(t, err)
		want, err := tensorfile.Read(filepath.Join(sets, fmt.Sprintf("out%d.npz", set)))
		check(t, err)
		inputs := map[string]*tensor.Tensor{}
		for i, port := range model.Inputs() {
			inputs[port.Name] = in.Get(fmt.Sprint("arr_", i))
		}
		got, err := model.Run(t.Context(), inputs)
		check(t, err)
		if want.Get(fmt.Sprint("arr_", len(model.Outputs()))) != nil {
			t.Errorf("the model has only %d outputs", len(model.Outputs()))
		}
		for i, port := range model.Outputs() {
			label := fmt.Sprintf("set %d, %s", set, port.Name)
			testenv.Near(t, label, got[port.Name], want.Get(fmt.Sprint("arr_", i)), 1e-4)
		}
	}
}

func compareAll(t *testing.T, dir string) {
	models, err := os.ReadDir(dir)
	check(t, err)
	if len(models) == 0 {
		t.Fatal("there are no models")
	}
	for _, m := range models {
		sets := filepath.Join(dir, m.Name())
		t.Run(m.Name(), func(t *testing.T) { compare(t, sets, sets) })
	}
}

func TestSavedByPaddle(t *testing.T) { compareAll(t, python(t, "models.py")) }

func TestLegacyPrograms(t *testing.T) { compareAll(t, python(t, "legacy.py")) }

func TestResizesPickPaddlesPixels(t *testing.T) {
	dir := python(t, "resize.py", "pir")
	pythonIn(t, dir, "resize.py", "legacy")
	compareAll(t, dir)
	folders, err := filepath.Glob(filepath.Join(dir, "*"))
	check(t, err)
	for _, sets := range folders {
		t.Run("exported "+filepath.Base(sets), func(t *testing.T) {
			model, err := skiff.Load(sets)
			check(t, err)
			defer model.Close()
			path := filepath.Join(sets, "model.onnx")
			check(t, model.ExportONNX(path))
			compare(t, path, sets)
		})
	}
	pythonIn(t, dir, "resize.py", "onnx")
}

// Those that come without weights get random ones.
func TestPublishedModels(t *testing.T) {
	compareAll(t, python(t, "models.py", filepath.Join(testenv.Shared(t), "paddle")))
}

func TestPublishedProgramsWithoutWeights(t *testing.T) {
	for _, name := range []string{"PP-OCRv5_mobile_rec_program_only", "SLANet_program_only"} {
		path := filepath.Join(testenv.Shared(t), "paddle", name)
		source, err := engine.FromPath(path)
		check(t, err)
		model, err := source.Import(memory.DefaultBudget())
		check(t, err)
		if model.Graph == nil {
			t.Errorf("%s: %v", name, model.Supported())
		}
		_, err = skiff.Load(path)
		expect(t, err, "the weights are missing: put inference.pdiparams beside inference.json")
	}
}
