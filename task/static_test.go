package task

import (
	"errors"
	"maps"
	"os"
	"strings"
	"testing"

	tiny "github.com/skiff/skiff/internal/testing/checkpointtest"
	"github.com/skiff/skiff/tensor"
	"github.com/skiff/skiff/tokenizer"
)

func staticTable(more tiny.Weights) string {
	weights := tiny.Weights{"embeddings": tensor.Of([]float32{9, 9, 1, 0, 0, 4}, 3, 2)}
	maps.Copy(weights, more)
	return weights.File()
}

var staticModel = tiny.Files{
	"config.json":       `{"model_type": "model2vec", "max_length": 3}`,
	"model.safetensors": staticTable(nil),
	"tokenizer.json": `{"pre_tokenizer": {"type": "Whitespace"},
		"model": {"type": "WordLevel", "unk_token": "[UNK]", "vocab": {"[UNK]": 0, "up": 1, "across": 2}}}`,
}

func TestAStaticTableGivesTheMeanOfKnownTokens(t *testing.T) {
	e, err := NewEmbedder(t.Context(), ".", WithFS(os.DirFS(staticModel.Folder(t, nil))))
	must(t, err)
	defer e.Close()
	got, err := e.Embed(t.Context(), []string{"up ? across", "?", "up up up across"})
	must(t, err)
	for i, want := range [][]float32{{0.5, 2}, {0, 0}, {1, 0}} {
		if !within(got[i], want, 1e-6) {
			t.Errorf("text %d: got %v, want %v", i, got[i], want)
		}
	}
	strict, err := e.With(EmbedOptions{NoTruncation: true})
	must(t, err)
	if _, err := strict.Embed(t.Context(), []string{"up up up up"}); !errors.Is(err, tokenizer.ErrTooLong) {
		t.Errorf("a text past the limit gives %v", err)
	}
}

func TestBrokenStaticTablesNameTheCause(t *testing.T) {
	with := func(name string, w *tensor.Tensor) tiny.Files {
		return tiny.Files{"model.safetensors": staticTable(tiny.Weights{name: w})}
	}
	for want, changes := range map[string]tiny.Files{
		`"embeddings" of a static embedder cannot be`: with("embeddings", tensor.Zeros(tensor.Float32, 3)),
		`"mapping" of a static embedder cannot be`:    with("mapping", tensor.Zeros(tensor.Float32, 3)),
		`"indices" of a static embedder is not`:       with("indices", tensor.Zeros(tensor.Int32, 3)),
		"77":                                          with("mapping", tensor.Of([]int32{0, 77, 0}, 3)),
		"max_length is 0":                             {"config.json": `{"model_type": "model2vec", "max_length": 0}`},
		"tokenizer.json":                              {"tokenizer.json": ""},
	} {
		e, err := NewEmbedder(t.Context(), staticModel.Folder(t, changes))
		if err == nil {
			_, err = e.Embed(t.Context(), []string{"up"})
			must(t, e.Close())
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", want, err)
		}
	}
}
