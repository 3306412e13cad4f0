package mnn_test

import (
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
	"github.com/skiff/skiff/tensorfile"
)

// tolerance is a share of an output's largest value.
const tolerance = 1e-4

// oracle has MNN write the cases of a subject, and returns their folder.
func oracle(t *testing.T, subject ...string) string {
	t.Helper()
	dir := t.TempDir()
	arguments := append([]string{filepath.Join("testdata", "oracle.py"), dir}, subject...)
	cmd := exec.CommandContext(t.Context(), testenv.Python(t), arguments...)
	root, _ := filepath.Abs(filepath.Join("..", "..", ".."))
	cmd.Env = append(os.Environ(), "PYTHONPATH="+root)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out[max(len(out)-1000, 0):])
	}
	return dir
}

func arrays(t *testing.T, dir, name string) tensors {
	t.Helper()
	file, err := tensorfile.Read(filepath.Join(dir, name))
	if err != nil {
		t.Fatal(err)
	}
	byName := tensors{}
	for _, entry := range file.Tensors {
		byName[entry.Name] = entry.Tensor
	}
	return byName
}

func outputs(t *testing.T, dir string) tensors {
	t.Helper()
	m, err := skiff.Load(filepath.Join(dir, "model.mnn"))
	if err != nil {
		t.Fatal(err)
	}
	defer m.Close()
	got, err := m.Run(t.Context(), arrays(t, dir, "in.npz"))
	if err != nil {
		t.Fatal(err)
	}
	return got
}

// distance returns the greatest difference, as a share of the largest value.
func distance(got, want tensors) (worst float64) {
	for name := range want {
		var difference, largest float64
		for i, x := range tensor.Data[float32](want[name]) {
			difference = max(difference, math.Abs(float64(tensor.Data[float32](got[name])[i]-x)))
			largest = max(largest, math.Abs(float64(x)))
		}
		worst = max(worst, difference/largest)
	}
	return worst
}

func expectNear(t *testing.T, got, want tensors, share float64) {
	t.Helper()
	for name := range want {
		t.Run(name, func(t *testing.T) {
			if got[name] == nil {
				t.Fatal("it is missing")
			}
			testenv.Near(t, name, got[name], want[name], share)
		})
	}
}

func TestOperatorsMatchPeers(t *testing.T) {
	t.Parallel()
	cases, _ := filepath.Glob(filepath.Join(oracle(t, "operators"), "*"))
	for _, dir := range cases {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			want := "onnx.npz"
			if _, err := os.Stat(filepath.Join(dir, want)); err != nil {
				want = "mnn.npz"
			}
			expectNear(t, outputs(t, dir), arrays(t, dir, want), tolerance)
		})
	}
}

// A code that rounds the other way spreads through a network, so int8 is held to a cosine.
func TestInt8NetworkMatchesMNN(t *testing.T) {
	t.Parallel()
	const leastCosine = 0.9998
	source := filepath.Join(testenv.Models(t), "mobilenetv3-small")
	dir := filepath.Join(oracle(t, source, "int8"), "int8")
	got := tensor.Data[float32](outputs(t, dir)["output"])
	var product, gotSquares, wantSquares float64
	for i, want := range tensor.Data[float32](arrays(t, dir, "mnn.npz")["output"]) {
		product += float64(got[i] * want)
		gotSquares += float64(got[i] * got[i])
		wantSquares += float64(want * want)
	}
	if cosine := product / math.Sqrt(gotSquares*wantSquares); !(cosine >= leastCosine) {
		t.Errorf("the cosine with MNN's output is %g, want at least %g", cosine, leastCosine)
	}
}

// MNN approximates some functions. The float32 form shows by how much, against the
// ONNX original, and the other forms may differ from MNN by twice that.
func TestNetworksMatchMNN(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"mobilenetv2", "mobilenetv3-small", "resnet50", "unet", "minilm", "gru"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source := filepath.Join(testenv.Models(t), name)
			if _, err := os.Stat(source); err != nil && name == "unet" {
				t.Skip("the model has not been exported")
			}
			dir := oracle(t, source)
			exact := filepath.Join(dir, "float32")
			got, want := outputs(t, exact), arrays(t, exact, "onnx.npz")
			expectNear(t, got, want, tolerance)
			slack := distance(arrays(t, exact, "mnn.npz"), want)
			t.Logf("from the ONNX original: Skiff %.1e, MNN %.1e", distance(got, want), slack)
			for _, form := range []string{"float16", "8-bit", "4-bit-blocks"} {
				got := outputs(t, filepath.Join(dir, form))
				want := arrays(t, filepath.Join(dir, form), "mnn.npz")
				expectNear(t, got, want, max(tolerance, 2*slack))
				t.Logf("%s: %.1e from MNN", form, distance(got, want))
			}
		})
	}
}
