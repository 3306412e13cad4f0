package endtoend_test

import (
	"encoding/json"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/testing/testenv"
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
		if _, err := os.Stat(filepath.Dir(path) + "-blocks"); err == nil {
			continue // it is held to a tighter limit block by block, as bench/README.md explains
		}
		t.Run(filepath.Base(filepath.Dir(path)), func(t *testing.T) {
			model, rule := loadExported(t, path), readRule(t, filepath.Dir(path))
			cases, _ := filepath.Glob(filepath.Join(filepath.Dir(path), "*.in.npz"))
			for _, inputs := range cases {
				got, err := model.Run(t.Context(), readTensors(t, inputs))
				check(t, err)
				wanted := readTensors(t, strings.Replace(inputs, ".in.npz", ".want.npz", 1))
				if rule.AnyOrder {
					got = inOrderOf(wanted, got)
				}
				for name, want := range wanted {
					rule.hold(t, filepath.Base(inputs)+": "+name, got[name], want)
				}
			}
		})
	}
}

// agreement is the benchmark's rule for a model.
// Its limit is on a share of the largest output, or on one minus a cosine.
type agreement struct {
	Limit  float64 `json:"limit"`
	Cosine bool    `json:"cosine"`
	// AnyOrder is for a detector that sorts its queries by score, where rounding swaps two that are nearly tied.
	AnyOrder bool `json:"any_order"`
}

// inOrderOf gives the queries of one image the order of the wanted ones that their logits are nearest to.
func inOrderOf(want, got map[string]*tensor.Tensor) map[string]*tensor.Tensor {
	queriesOf := func(t *tensor.Tensor) [][]float32 {
		return slices.Collect(slices.Chunk(tensor.Data[float32](t), t.Shape().At(2)))
	}
	var order []int
	logits := queriesOf(got["logits"])
	for _, wanted := range queriesOf(want["logits"]) {
		distances := make([]float64, len(logits))
		for i, query := range logits {
			for class, logit := range query {
				distances[i] = max(distances[i], math.Abs(float64(logit-wanted[class])))
			}
		}
		order = append(order, max(slices.Index(distances, slices.Min(distances)), 0)) // a NaN has no index
	}
	ordered := map[string]*tensor.Tensor{}
	for name := range want {
		queries := queriesOf(got[name])
		var data []float32
		for _, i := range order {
			data = append(data, queries[i]...)
		}
		ordered[name] = tensor.Of(data, got[name].Shape().Dims()...)
	}
	return ordered
}

func readRule(t *testing.T, folder string) agreement {
	t.Helper()
	rule := agreement{Limit: 1e-4}
	if text, err := os.ReadFile(filepath.Join(folder, "rule.json")); !errors.Is(err, fs.ErrNotExist) {
		check(t, err)
		check(t, json.Unmarshal(text, &rule))
	}
	return rule
}

func (rule agreement) hold(t *testing.T, what string, got, want *tensor.Tensor) {
	t.Helper()
	if !rule.Cosine {
		testenv.Near(t, what, got, want, rule.Limit)
		return
	}
	if got.DType() != want.DType() || got.Shape() != want.Shape() {
		t.Fatalf("%s: got %v, want %v", what, got.Meta(), want.Meta())
	}
	gots := tensor.Data[float32](got)
	var xy, xx, yy float64
	for i, wanted := range tensor.Data[float32](want) {
		x, y := float64(gots[i]), float64(wanted)
		xy, xx, yy = xy+x*y, xx+x*x, yy+y*y
	}
	if cosine := xy / math.Sqrt(xx*yy); !(1-cosine <= rule.Limit) {
		t.Fatalf("%s: the cosine is %.6f, want at least %v", what, cosine, 1-rule.Limit)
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
