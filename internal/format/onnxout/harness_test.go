package onnxout_test

import (
	"bytes"
	"context"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/format/onnxout"
	"github.com/skiff/skiff/internal/format/onnxpb"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
	"github.com/skiff/skiff/tensorfile"
)

type tensors = map[string]*tensor.Tensor

func export(t *testing.T, model *skiff.Model, path string, options ...skiff.Option) *skiff.Model {
	t.Helper()
	check(t, model.ExportONNX(path))
	exported, err := skiff.Load(path, options...)
	check(t, err)
	t.Cleanup(func() { check(t, exported.Close()) })
	return exported
}

// convert is what the command does.
func convert(from, to string) error {
	source, err := engine.FromPath(from)
	if err != nil {
		return err
	}
	model, err := source.Import(memory.DefaultBudget())
	if err != nil {
		return err
	}
	return onnxout.Write(context.Background(), to, model, memory.DefaultBudget())
}

// runPeer has ONNX's checker and ONNX Runtime judge some exports.
func runPeer(t *testing.T, python, kind string, paths []string) {
	t.Helper()
	command := exec.CommandContext(t.Context(), python, filepath.Join("testdata", "peer.py"), kind)
	command.Stdin = strings.NewReader(strings.Join(paths, "\n"))
	out, err := command.CombinedOutput()
	if err != nil {
		t.Errorf("%v\n%s", err, out)
		return
	}
	t.Logf("%s", out)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func random(seed int, dims ...int) *tensor.Tensor {
	source, values := rand.New(rand.NewPCG(uint64(seed), 0)), make([]float32, tensor.ShapeOf(dims...).Size())
	for i := range values {
		values[i] = source.Float32() - 0.5
	}
	return tensor.Of(values, dims...)
}

// agree compares a model with its export, and returns a folder of "arrays" for the peer.
func agree(t *testing.T, name string, model *skiff.Model, inputs tensors) string {
	t.Helper()
	folder := filepath.Join(t.TempDir(), name)
	check(t, os.Mkdir(folder, 0o777))
	want, err := model.Run(t.Context(), inputs)
	check(t, err)
	got, err := export(t, model, filepath.Join(folder, "model.onnx")).Run(t.Context(), inputs)
	check(t, err)
	for output := range want {
		testenv.Near(t, name+": "+output, got[output], want[output], 1e-4)
	}
	for path, arrays := range map[string]tensors{"0.in.npz": inputs, "0.want.npz": want} {
		var file tensorfile.File
		for name, array := range arrays {
			file.Tensors = append(file.Tensors, tensorfile.Named{Name: name, Tensor: array})
		}
		check(t, tensorfile.Write(filepath.Join(folder, path), &file))
	}
	check(t, os.WriteFile(filepath.Join(folder, "rule.json"), []byte(`{"limit": 1e-4}`), 0o666))
	return folder
}

func decode(t *testing.T, path string) *onnxpb.Model {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	model, err := onnxpb.ReadModel(bytes.NewReader(data), int64(len(data)))
	check(t, err)
	return model
}
