package onnxout_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
)

var sampledModels = []string{"resnet18", "mobilenetv2-qdq", "minilm-int8-blocks", "lstm", "silero-vad"}

// ONNX Runtime must get from each export what it got from the original.
func TestRealModels(t *testing.T) {
	python, root := testenv.Python(t), testenv.Models(t)
	models, _ := filepath.Glob(filepath.Join(root, "*", "model.onnx"))
	var folders []string
	for _, model := range models {
		source := filepath.Dir(model)
		if !*whole && !slices.Contains(sampledModels, filepath.Base(source)) {
			continue
		}
		folder := filepath.Join(t.TempDir(), filepath.Base(source))
		check(t, os.Mkdir(folder, 0o777))
		check(t, convert(model, filepath.Join(folder, "model.onnx")))
		arrays, _ := filepath.Glob(filepath.Join(source, "*.npz"))
		for _, file := range append(arrays, filepath.Join(source, "rule.json")) {
			check(t, os.Symlink(file, filepath.Join(folder, filepath.Base(file))))
		}
		folders = append(folders, folder)
	}
	if len(folders) == 0 {
		t.Fatal("no models: run bench/run --export-only")
	}
	runPeer(t, python, "arrays", folders)
}

// The importers' own tests hold what Skiff computes from these to Paddle and MNN.
func TestOtherFormats(t *testing.T) {
	python, root := testenv.Python(t), testenv.Models(t)
	mnn, _ := filepath.Glob(filepath.Join(root, "*", "model.mnn"))
	paddle, _ := filepath.Glob(filepath.Join(root, "*", "paddle"))
	if len(mnn)+len(paddle) == 0 {
		t.Skip("the benchmark has made no MNN or Paddle files")
	}
	var folders []string
	for _, path := range slices.Concat(mnn, paddle) {
		name := filepath.Base(filepath.Dir(path))
		if !*whole && name != "mobilenetv3-small" && name != "gru" {
			continue
		}
		model, err := skiff.Load(path)
		check(t, err)
		inputs := tensors{}
		for i, port := range model.Inputs() {
			dims := port.Shape.Dims()
			for axis, d := range dims {
				if d < 0 {
					dims[axis] = []int{2, 32}[min(axis, 1)]
				}
			}
			inputs[port.Name] = tensor.Zeros(port.DType, dims...)
			if port.DType == tensor.Float32 {
				inputs[port.Name] = random(i, dims...)
			}
		}
		folders = append(folders, agree(t, name+"-"+filepath.Base(path), model, inputs))
		check(t, model.Close())
	}
	runPeer(t, python, "arrays", folders)
}
