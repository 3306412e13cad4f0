package endtoend_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/tensor"
)

// scaling multiplies x by the weight w.
func scaling(w onnxtest.Part) []byte { return modelOf("y", input("x", 2), w, node("Mul", "x w", "y")) }

func external(location string) []byte {
	return scaling(onnxtest.External("w", tensor.Float32, []int64{2}, location, 4, 8))
}

var (
	whole = scaling(weight("w", floats(2, 3)))
	files = fstest.MapFS{
		"file.bin":               {Data: whole},
		"usual/model.onnx":       {Data: whole},
		"usual/other.onnx":       {},
		"only/net.onnx":          {Data: whole},
		"repo/onnx/model.onnx":   {Data: whole},
		"split/model.onnx":       {Data: external("data/w.bin")},
		"split/data/w.bin":       {Data: floats(1, 2, 3).Bytes()},
		"split/escaping.onnx":    {Data: external("../file.bin")},
		"split/incomplete.onnx":  {Data: external("lost.bin")},
		"several/a.onnx":         {Data: whole},
		"several/b.onnx":         {Data: whole},
		"none/README.md":         {},
		"empty.onnx":             {},
		"x.npy":                  {Data: []byte("\x93NUMPY\x01\x00v\x00{'descr'")},
		"labels.json":            {Data: []byte("\n{\"layers\": 2}")},
		"model.onnx.gz":          {Data: []byte("\x1f\x8b\x08\x00")},
		"model.pt":               {Data: []byte("PK\x03\x04\x00\x00")},
		"lone/model.safetensors": {Data: []byte("\x02\x00\x00\x00\x00\x00\x00\x00{}")},
		"cut.onnx":               {Data: whole[:len(whole)/2]},
		"pointer.onnx": {Data: []byte(
			"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 90\n")},
		"page.onnx": {Data: []byte("\n<!DOCTYPE html>\n<html><body>Sign in</body></html>")},
		"exotic.onnx": {Data: modelOf("y", input("x", 2),
			node("Warp", "x", "a"), node("Fold", "a", "b"), node("Warp", "b", "y"))},
	}
)

// eachLoader calls test with a way to load files from the disk, and one from an fs.FS.
func eachLoader(t *testing.T, test func(t *testing.T, load func(string) (*skiff.Model, error))) {
	t.Run("LoadFS", func(t *testing.T) {
		test(t, func(name string) (*skiff.Model, error) { return skiff.LoadFS(files, name) })
	})
	t.Run("Load", func(t *testing.T) {
		t.Chdir(t.TempDir())
		check(t, os.CopyFS(".", files))
		test(t, func(name string) (*skiff.Model, error) { return skiff.Load(name) })
	})
}

func TestLoadFindsTheModel(t *testing.T) {
	eachLoader(t, func(t *testing.T, load func(string) (*skiff.Model, error)) {
		for _, name := range []string{"file.bin", "usual", "only", "repo", "split", "split/model.onnx"} {
			model, err := load(name)
			check(t, err)
			same(t, run(t, model, tensors{"x": floats(10, 100)})["y"], floats(20, 300))
			check(t, model.Close())
		}
	})
}

func TestLoadSaysWhatIsWrong(t *testing.T) {
	eachLoader(t, func(t *testing.T, load func(string) (*skiff.Model, error)) {
		for name, want := range map[string]string{
			"several":       " holds several models (a.onnx, b.onnx): name one",
			"none":          " holds no .onnx, .pdmodel, .pdiparams, .mnn or .gguf file, and no config.json",
			"empty.onnx":    ": the file is empty",
			"x.npy":         ": the file is a NumPy array, not a model",
			"labels.json":   ": the file is JSON, not a model",
			"model.onnx.gz": ": the file is compressed with gzip: unpack it first",
			"model.pt": ": the file is a zip archive, such as an .npz or a PyTorch checkpoint: " +
				"unpack the model, or export it to ONNX",
			"lone/model.safetensors": ": the file is safetensors, which holds weights but no network: " +
				"export the model to ONNX",
			"cut.onnx": ": the file is truncated: it has 37 bytes, and at least 33 more should follow",
			"pointer.onnx": `: the file is a Git LFS pointer, not the data: ` +
				`run "git lfs pull", or download the file itself`,
			"page.onnx": ": the file is an HTML page, not the data: " +
				"download it again from a link to the raw file",
			"exotic.onnx": ": unsupported operators: Fold, Warp",
			"split/escaping.onnx": `: node "y" (Mul): tensor "w": ` +
				`the external data's path "../file.bin" leaves the model's folder`,
		} {
			_, err := load(name)
			failsWith(t, err, name+want)
		}
		for _, name := range []string{"lost.onnx", "split/incomplete.onnx"} {
			if _, err := load(name); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("%s: the error is %v, want fs.ErrNotExist", name, err)
			}
		}
	})
	_, err := skiff.Load("hf:org/name")
	failsWith(t, err, "hf:org/name is not a local file: fetch it with package hub first")
	_, err = skiff.Load(os.DevNull)
	failsWith(t, err, os.DevNull+" is a pipe or a device: save the model to a file first")
	_, err = skiff.LoadBytes(external("w.bin"))
	failsWith(t, err, `model: node "y" (Mul): tensor "w": external data "w.bin": `+
		`the model needs the file "w.bin" beside it: load it from a path or an fs.FS`)
}

func TestEveryTruncationIsRefused(t *testing.T) {
	for size := range len(whole) {
		if _, err := skiff.LoadBytes(whole[:size]); err == nil {
			t.Errorf("the first %d of %d bytes load", size, len(whole))
		}
	}
}

func TestBadOptions(t *testing.T) {
	for want, option := range map[string]skiff.Option{
		"-1 threads: want 1 to 1024, or 0 for one on each core": skiff.WithThreads(-1),
		"the memory limit -1 is negative":                       skiff.WithMemoryLimit(-1),
	} {
		_, err := skiff.LoadBytes(whole, option)
		failsWith(t, err, want)
	}
}

// Only a run that needs the second plan reads a large file again.
func TestFileChangesAfterLoad(t *testing.T) {
	const size = 1 << 19
	path, w := filepath.Join(t.TempDir(), "model.onnx"), random(1, size)
	data := modelOf("y", input("x", 1), weight("x", floats(1)), weight("w", w), node("Mul", "x w", "y"))
	check(t, os.WriteFile(path, data, 0o600))
	model, err := skiff.Load(path)
	check(t, err)
	defer model.Close()

	check(t, os.WriteFile(path, whole, 0o600))
	same(t, run(t, model, nil)["y"], w)
	_, err = model.Run(t.Context(), tensors{"x": floats(2)})
	failsWith(t, err, `node "y" (Mul): tensor "w": model.onnx has changed since the model was loaded`)
}
