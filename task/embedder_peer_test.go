package task

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/skiff/skiff/internal/testing/testenv"
)

func spread(v SparseVector, size int) []float32 {
	weights := make([]float32, size)
	for i, index := range v.Indices {
		weights[index] = v.Values[i]
	}
	return weights
}

func TestEmbeddersMatchSentenceTransformers(t *testing.T) {
	root := t.TempDir()
	peer := exec.CommandContext(t.Context(), testenv.Python(t), "testdata/embedders.py", root)
	var complaints bytes.Buffer
	peer.Stderr = &complaints
	output, err := peer.Output()
	if err != nil {
		t.Fatalf("%v: %s", err, &complaints)
	}
	var want struct {
		Texts         []string
		Dimensions    int
		Dense, Sparse map[string]map[string][][]float32 // by the model, and then by the way of asking
	}
	must(t, json.Unmarshal(output, &want))
	if len(want.Dense) == 0 || len(want.Sparse) == 0 {
		t.Fatalf("the peer left out some cases: %.200s", output)
	}
	options := map[string]EmbedOptions{
		"query": {Prompt: "query"}, "document": {Prompt: "document"}, "long": {Prompt: "long"},
		"short": {Dimensions: want.Dimensions},
	}
	compare := func(t *testing.T, way string, got, want [][]float32) {
		t.Helper()
		if !slices.EqualFunc(got, want, func(a, b []float32) bool { return within(a, b, 1e-4) }) {
			t.Errorf("%s:\n got %v\nwant %v", way, got, want)
		}
	}

	for name, ways := range want.Dense {
		t.Run(name, func(t *testing.T) {
			loaded, err := NewEmbedder(t.Context(), "in/model", inMemory(t, filepath.Join(root, name)))
			must(t, err)
			defer loaded.Close()
			for way, vectors := range ways {
				e, err := loaded.With(options[way])
				must(t, err)
				got, err := e.Embed(t.Context(), want.Texts)
				must(t, err)
				compare(t, way, got, vectors)
			}
		})
	}
	for name, ways := range want.Sparse {
		t.Run(name, func(t *testing.T) {
			loaded := opened(t, NewSparseEmbedder, filepath.Join(root, name))
			for way, vectors := range ways {
				e, err := loaded.With(options[way])
				must(t, err)
				sparse, err := e.Embed(t.Context(), want.Texts)
				must(t, err)
				var got [][]float32
				for _, vector := range sparse {
					got = append(got, spread(vector, e.Dim()))
				}
				compare(t, way, got, vectors)
			}
		})
	}
}
