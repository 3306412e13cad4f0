package task

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	tiny "github.com/skiff/skiff/internal/testing/checkpointtest"
	"github.com/skiff/skiff/internal/testing/embedtest"
)

const spladeConfig = "1_SpladePooling/config.json"

func TestSparseVectorsFollowSPLADE(t *testing.T) {
	ln := func(x float64) float32 { return float32(math.Log(x)) }
	for name, c := range map[string]struct {
		files   files
		options EmbedOptions
		want    []float32
	}{
		"max": {nil, EmbedOptions{}, []float32{0, 0, 0, ln(2), ln(3), 0}},
		"sum": {
			files{spladeConfig: `{"pooling_strategy": "sum"}`}, EmbedOptions{}, []float32{0, 0, 0, ln(4), ln(3), 0},
		},
		"log": {
			files{spladeConfig: `{"activation_function": "log1p_relu"}`}, EmbedOptions{Dimensions: 1},
			[]float32{0, 0, 0, 0, ln(1 + math.Log(3)), 0},
		},
		"query": {nil, EmbedOptions{Prompt: "query", Dimensions: 2}, []float32{0, 0, 0, 0, ln(3), ln(4)}},
	} {
		e, err := opened(t, NewSparseEmbedder, embedtest.SparseFolder(t, c.files)).With(c.options)
		must(t, err)
		got, err := e.Embed(t.Context(), []string{"", "a b a"})
		if err != nil || !within(spread(got[1], e.Dim()), c.want, 1e-6) || slices.Contains(got[1].Values, 0) {
			t.Errorf("%s: got %v, %v; want %v second", name, got, err, c.want)
		}
	}
}

func TestASparseQueryMatchesByItsTokens(t *testing.T) {
	e := opened(t, NewSparseEmbedder, embedtest.SparseFolder(t, nil))
	query, err := e.EmbedQuery(t.Context(), "a")
	must(t, err)
	documents, err := e.EmbedDocuments(t.Context(), []string{"b", "b c"})
	must(t, err)
	if prompt := e.Prompts()["query"]; prompt != "c " {
		t.Errorf("the prompt of a query is %q", prompt)
	}
	want := math.Log(4) * math.Log(4)
	if query.Dot(documents[0]) != 0 || math.Abs(query.Dot(documents[1])-want) > 1e-6 {
		t.Errorf("got %v and %v", query, documents)
	}
}

func TestWhatGivesNoSparseVectorsIsRefusedByName(t *testing.T) {
	sparse := func(contents files) string { return embedtest.SparseFolder(t, contents) }
	routed := func(config string) string {
		return sparse(files{"modules.json": modules("Router"), "1_Router/router_config.json": config})
	}
	headless := tiny.Files{"config.json": tiny.CriticConfig(`, "architectures": ["BertForMaskedLM"]`)}
	for want, dir := range map[string]string{
		"no default model":         "",
		"masked language model":    embedtest.Folder(t, nil),
		"is a SentenceTransformer": embedtest.Folder(t, pooledBy("{}")),
		"no masked-LM head":        tiny.Critic().Folder(t, headless),
		"SparseAutoEncoder":        sparse(files{"modules.json": modules("Transformer", "SparseAutoEncoder")}),
		`pooling_strategy "mean"`:  sparse(files{spladeConfig: `{"pooling_strategy": "mean"}`}),
		"routes query and":         routed(`{"structure": {"text": []}}`),
		"route_mappings":           routed(`{"parameters": {"route_mappings": {"(None, None)": "query"}}}`),
	} {
		if _, err := NewSparseEmbedder(t.Context(), dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
	if _, err := NewEmbedder(t.Context(), sparse(nil)); !errors.Is(err, ErrSparseModel) {
		t.Errorf("as a dense model, got %v", err)
	}
}

func FuzzSparseSettings(f *testing.F) {
	f.Add(modules("Transformer", "SpladePooling"), `{"pooling_strategy": "sum", "query_length": 3}`)
	f.Add(modules("SparseStaticEmbedding"), `{}`)
	f.Add(modules("Router"), `{"types": {"t": "sentence_transformers.SparseStaticEmbedding"},
		"structure": {"query": ["t"], "document": []}, "parameters": {"default_route": "query"}}`)
	f.Fuzz(func(t *testing.T, modules, config string) {
		e, err := NewSparseEmbedder(t.Context(), embedtest.SparseFolder(t, files{
			"modules.json": modules, spladeConfig: config, "1_Router/router_config.json": config,
		}))
		if err != nil {
			return
		}
		defer e.Close()
		if vector, err := e.EmbedQuery(t.Context(), "a b"); err == nil && len(vector.Indices) != len(vector.Values) {
			t.Errorf("got %v", vector)
		}
	})
}
