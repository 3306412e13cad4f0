package skiff_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/testenv"
	"github.com/skiff/skiff/tensor"
	"github.com/skiff/skiff/tensorfile"
)

// Every case of a model runs on one loaded model, against ONNX Runtime's outputs.
func TestRealModels(t *testing.T) {
	if testing.Short() {
		t.Skip("real models are too slow for -short")
	}
	models, _ := filepath.Glob(filepath.Join(testenv.Models(t), "*", "model.onnx"))
	if len(models) == 0 {
		t.Fatal("no models: run bench/run --export-only")
	}
	for _, path := range models {
		t.Run(filepath.Base(filepath.Dir(path)), func(t *testing.T) {
			model, err := skiff.Load(path, skiff.WithThreads(2))
			check(t, err)
			defer model.Close()
			cases, _ := filepath.Glob(filepath.Join(filepath.Dir(path), "*.in.npz"))
			for _, inputs := range cases {
				got, err := model.Run(t.Context(), readTensors(t, inputs))
				check(t, err)
				for name, want := range readTensors(t, strings.Replace(inputs, ".in.npz", ".want.npz", 1)) {
					testenv.Near(t, filepath.Base(inputs)+": "+name, got[name], want, 1e-4)
				}
			}
		})
	}
}

func readTensors(t *testing.T, path string) map[string]*tensor.Tensor {
	t.Helper()
	file, err := tensorfile.Read(path)
	check(t, err)
	tensors := map[string]*tensor.Tensor{}
	for _, named := range file.Tensors {
		tensors[named.Name] = named.Tensor
	}
	return tensors
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
