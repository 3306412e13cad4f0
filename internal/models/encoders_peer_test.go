package models_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/base/private"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensorfile"
)

func readArrays(t *testing.T, path string) (names []string, arrays tensors) {
	t.Helper()
	file, err := tensorfile.Read(path)
	if err != nil {
		t.Fatal(err)
	}
	arrays = tensors{}
	for _, named := range file.Tensors {
		names, arrays[named.Name] = append(names, named.Name), named.Tensor
	}
	return names, arrays
}

func TestEncodersAndDetectorsMatchTransformers(t *testing.T) {
	// The scripts share a process, since importing transformers takes longer than saving the detectors.
	const scripts = `import runpy; runpy.run_path("testdata/encoders.py"); runpy.run_path("testdata/detectors.py")`
	const encoders, detectors = 103, 10
	python, root := testenv.Python(t), t.TempDir()
	if out, err := exec.CommandContext(t.Context(), python, "-c", scripts, root).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	folders, err := os.ReadDir(root)
	if err != nil || len(folders) < encoders+detectors {
		t.Fatalf("there are %d checkpoints: %v", len(folders), err)
	}
	for _, folder := range folders {
		t.Run(folder.Name(), func(t *testing.T) {
			dir := filepath.Join(root, folder.Name())
			model := mustLoad(t, dir)
			for _, given := range []string{"all", "first"} {
				inputNames, inputs := readArrays(t, filepath.Join(dir, given+".in.npz"))
				outputNames, want := readArrays(t, filepath.Join(dir, given+".want.npz"))
				sameOutputs := slices.Equal(portNames(model.Outputs()), outputNames)
				sameInputs := slices.Equal(portNames(model.Inputs()), inputNames)
				if !sameOutputs || given == "all" && !sameInputs {
					t.Fatalf("got %v to %v, want %v to %v", model.Inputs(), model.Outputs(), inputNames, outputNames)
				}
				for name, got := range mustRun(t, model, inputs) {
					testenv.Near(t, name+" of "+given, got, want[name], 1e-4)
				}
			}
			if strings.Contains(folder.Name(), "ForMaskedLM") {
				checkMaskedLM(t, dir)
			}
		})
	}
}

func checkMaskedLM(t *testing.T, dir string) {
	_, inputs := readArrays(t, filepath.Join(dir, "all.in.npz"))
	_, want := readArrays(t, filepath.Join(dir, "masked.want.npz"))
	model := private.New[skiff.Model](loadVariants(t, dir, format.MaskedLM).Variant(format.MaskedLM))
	testenv.Near(t, "the masked LM's logits", mustRun(t, model, inputs)["logits"], want["logits"], 1e-4)
}
