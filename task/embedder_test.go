package task

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/skiff/skiff/hub"
	"github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/internal/testing/embedtest"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
)

type files = map[string]string

func modules(names ...string) string {
	var list []string
	for _, name := range names {
		folder := "1_" + name
		if name == "Transformer" {
			folder = ""
		}
		list = append(list, `{"path": "`+folder+`", "type": "sentence_transformers.models.`+name+`"}`)
	}
	return "[" + strings.Join(list, ",") + "]"
}

func pooledBy(config string) files {
	return files{"modules.json": modules("Transformer", "Pooling"), "1_Pooling/config.json": config}
}

// saved is a model whose Transformer module has these settings.
func saved(config string) files {
	return files{"modules.json": modules("Transformer"), "sentence_bert_config.json": config}
}

func open(t *testing.T, name string) *Embedder {
	t.Helper()
	e, err := NewEmbedder(t.Context(), name)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = e.Close() })
	return e
}

func within(got, want []float32, tolerance float64) bool {
	return slices.EqualFunc(got, want, func(a, b float32) bool { return math.Abs(float64(a-b)) <= tolerance })
}

func TestSettingsComeFromTheModelsFiles(t *testing.T) {
	// "c a" is the ids 1 5 3 2, and cut to three tokens it is 1 5 2.
	mean, cut := []float32{2.75, 1, 11}, []float32{8.0 / 3, 1, 8}
	length := float32(math.Sqrt(1 + 1 + 121))
	for name, c := range map[string]struct {
		files files
		text  string
		want  []float32
	}{
		"nothing stated": {nil, "c a", mean},
		"empty text":     {nil, "", []float32{1.5, 1, 3}},
		"cls": {pooledBy(`{"pooling_mode_cls_token": true, "pooling_mode_mean_tokens": false}`),
			"c a", []float32{1, 1, 11}},
		"max, with BOM": {pooledBy("\ufeff" + `{"pooling_mode_max_tokens": true}`), "c a", []float32{5, 1, 11}},
		"last token":    {pooledBy(`{"pooling_mode": "lasttoken"}`), "c a", []float32{2, 1, 11}},
		"weighted": {pooledBy(`{"pooling_mode": "weightedmean"}`),
			"c a", []float32{(1 + 10 + 9 + 8) / 10.0, 1, 11}},
		"two joined": {pooledBy(`{"pooling_mode": ["mean_sqrt_len_tokens", "cls"]}`),
			"c a", []float32{5.5, 2, 22, 1, 1, 11}},
		"normalised, then shortened": {files{
			"modules.json":                      modules("Transformer", "Pooling", "Normalize"),
			"1_Pooling/config.json":             `{"pooling_mode": "cls"}`,
			"config_sentence_transformers.json": `{"truncate_dim": 2}`,
		}, "c a", []float32{1 / length, 1 / length}},
		"prompt": {files{
			"modules.json": modules("Transformer", "Pooling"), "1_Pooling/config.json": `{}`,
			"config_sentence_transformers.json": `{"prompts": {"q": "c "}, "default_prompt_name": "q"}`,
		}, "a", mean},
		"lower case": {files{"sentence_bert_config.json": `{"do_lower_case": true}`}, "C A", mean},
		"own limit": {files{
			"sentence_bert_config.json": `{"max_seq_length": 3}`, "tokenizer_config.json": `{"model_max_length": 9}`,
		}, "c a", cut},
		"tokenizer's limit": {files{
			"tokenizer_config.json": `{"model_max_length": 3}`, "config.json": `{"max_position_embeddings": 9}`,
		}, "c a", cut},
		"network's limit": {files{
			"tokenizer_config.json": `{"model_max_length": 1e30}`, "config.json": `{"max_position_embeddings": 3}`,
		}, "c a", cut},
		"offset positions": {files{
			"config.json": `{"model_type": "roberta", "max_position_embeddings": 5}`,
		}, "c a", cut},
		"lower case, but not of a special token": {files{
			"sentence_bert_config.json": `{"do_lower_case": true}`, "tokenizer_config.json": `{"sep_token": "[SEP]"}`,
		}, "C [SEP]", []float32{2.5, 1, 10}},
		"the tokenizer's arguments": {
			saved(`{"max_seq_length": 9, "tokenizer_args": {"model_max_length": 3, "truncation_side": "left"}}`),
			"a c", cut,
		},
		"the call's arguments": {saved(`{"processing_kwargs": {"text": {"max_length": 3}}}`), "c a", cut},
		"another name": {files{
			"modules.json": modules("Transformer"), "sentence_roberta_config.json": `{"max_seq_length": 3}`,
		}, "c a", cut},
		"old limit": {files{"tokenizer_config.json": `{"max_len": 3}`}, "c a", cut},
		"a language model": {
			files{"config.json": `{"architectures": ["GemmaForCausalLM"]}`}, "c a", []float32{2, 1, 11},
		},
		"fixed, and shorter": {files{"onnx/model.onnx": embedtest.Network(1, 3)}, "c a", cut},
		"fixed, and larger":  {files{"onnx/model.onnx": embedtest.Network(3, 8)}, "c a", mean},
		"pooled by the network": {files{"onnx/model.onnx": string(onnxtest.Model(17,
			onnxtest.Input("input_ids", tensor.Int64, "batch", "length"),
			onnxtest.Node("Cast", "input_ids", "ids", onnxtest.Attr("to", 11)),
			onnxtest.Node("ReduceMax", "ids", "sentence_embedding", onnxtest.Attr("axes", []int{1})),
			onnxtest.Output("sentence_embedding", tensor.Float64, "batch", "size"),
		))}, "c a", []float32{5}},
	} {
		t.Run(name, func(t *testing.T) {
			dir := embedtest.Folder(t, c.files)
			for _, model := range []string{dir, filepath.Join(dir, "onnx", "model.onnx")} {
				e := open(t, model)
				got, err := e.Embed(t.Context(), []string{"b b b b", c.text})
				if err != nil || e.Dim() != len(c.want) || !within(got[1], c.want, 1e-5) {
					t.Errorf("got %v of size %d, %v; want %v second", got, e.Dim(), err, c.want)
				}
			}
		})
	}
}

func TestUnusableModelsAreRefusedByName(t *testing.T) {
	other := func(input, output string) files {
		return files{"onnx/model.onnx": string(onnxtest.Model(17,
			onnxtest.Input(input, tensor.Float32, 1, "n"),
			onnxtest.Node("Relu", input, output),
			onnxtest.Output(output, tensor.Float32, 1, "n")))}
	}
	for want, contents := range map[string]files{
		"models.CNN is not supported": {
			"modules.json": modules("Transformer", "Pooling", "CNN"), "1_Pooling/config.json": "{}",
		},
		"mode median is not supported": pooledBy(`{"pooling_mode": "median"}`),
		"config.json: line 2":          pooledBy("{\n,}"),
		"1_Pooling":                    {"modules.json": modules("Transformer", "Pooling")},
		"max_seq_length cannot be":     {"sentence_bert_config.json": `{"max_seq_length": "long"}`},
		"HTML page":                    {"modules.json": "<!DOCTYPE html>"},
		"leaves the model's folder": {
			"modules.json": strings.Replace(modules("Transformer", "Pooling"), "1_Pooling", "..", 1),
		},
		"its input pixels": other("pixels", "y"),
		"got logits":       other("input_ids", "logits"),
	} {
		_, err := NewEmbedder(t.Context(), embedtest.Folder(t, contents))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
}

func TestSettingsThatAreNotAppliedAreRefusedByName(t *testing.T) {
	withModel := func(config string) files {
		return files{"modules.json": modules("Transformer"), "config_sentence_transformers.json": config}
	}
	const transformer = `{"path": "../0_Transformer", "type": "sentence_transformers.models.Transformer"}`
	normalized := pooledBy("{}")
	all := modules("Transformer", "Pooling", "Normalize")
	normalized["modules.json"] = strings.Replace(all, "models.N", "base.N", 1)
	normalized["1_Normalize/config.json"] = `{"module_input_name": "token_embeddings"}`
	for want, contents := range map[string]files{
		"leaves the model's folder":     {"modules.json": "[" + transformer + "]"},
		"lists no modules":              {"modules.json": "[]"},
		"adapter_config.json":           {"adapter_config.json": "{}"},
		"chat_template":                 {"chat_template.jinja": "{{ messages }}"},
		"module_input_name":             normalized,
		`model_type "SparseEncoder"`:    withModel(`{"model_type": "SparseEncoder"}`),
		`default_prompt_name "passage"`: withModel(`{"default_prompt_name": "passage"}`),
		"tokenizer_name_or_path":        saved(`{"tokenizer_name_or_path": "other"}`),
		"num_hidden_layers":             saved(`{"config_args": {"num_hidden_layers": 1}}`),
		"variant":                       saved(`{"model_kwargs": {"variant": "ema", "dtype": "float32"}}`),
		"add_eos_token":                 saved(`{"processor_kwargs": {"add_eos_token": true}}`),
		"add_special_tokens":            saved(`{"processing_kwargs": {"text": {"add_special_tokens": false}}}`),
		`transformer_task "fill-mask"`:  saved(`{"transformer_task": "fill-mask"}`),
		"modality_config":               saved(`{"modality_config": {"text": {"method": "encode"}}}`),
	} {
		_, err := NewEmbedder(t.Context(), embedtest.Folder(t, contents))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
}

func TestManyTextsKeepTheirOrderOnManyGoroutines(t *testing.T) {
	e, random := open(t, embedtest.Folder(t, nil)), rand.New(rand.NewPCG(1, 2))
	texts, want := make([]string, 300), make([][]float32, 300)
	for i := range texts {
		words, sum := random.IntN(1+random.IntN(60)), 3
		for range words {
			letter := random.IntN(3)
			texts[i], sum = texts[i]+"abc"[letter:letter+1]+" ", sum+3+letter
		}
		want[i] = []float32{float32(sum) / float32(words+2), 1, float32(sum)}
	}
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			got, err := e.Embed(t.Context(), texts)
			if err != nil || !slices.EqualFunc(got, want, func(a, b []float32) bool { return within(a, b, 1e-3) }) {
				t.Errorf("the vectors are wrong, or %v", err)
			}
		})
	}
	wg.Wait()

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := e.Embed(ctx, texts); !errors.Is(err, context.Canceled) {
		t.Errorf("after cancelling, got %v", err)
	}
	if got, err := e.Embed(t.Context(), nil); len(got) != 0 || err != nil {
		t.Errorf("for no texts, got %v, %v", got, err)
	}
}

func TestOnlyShortTextsArePadded(t *testing.T) {
	lengths := []int{5, 200, 64, 0, 6, 65, 64, 200, 5, 20}
	for allowed, want := range map[batching][][]int{
		{masked: true}:                       {{1}, {7}, {5}, {2, 6}, {9}, {4, 0, 8}},
		{}:                                   {{1}, {7}, {5}, {2, 6}, {9}, {4}, {0, 8}},
		{masked: true, rows: 4, length: 200}: {{1, 7, 5, 2}, {6, 9, 4, 0}, {8}},
	} {
		if got := group(lengths, allowed); !slices.EqualFunc(got, want, slices.Equal) {
			t.Errorf("%+v: got %v, want %v", allowed, got, want)
		}
	}
}

func FuzzSettings(f *testing.F) {
	f.Add(modules("Transformer", "Pooling", "Normalize"),
		`{"pooling_mode": ["cls", "max"], "max_seq_length": 3, "truncate_dim": 4}`)
	f.Fuzz(func(t *testing.T, modules, config string) {
		e, err := NewEmbedder(t.Context(), embedtest.Folder(t, files{
			"modules.json": modules, "1_Pooling/config.json": config,
			"sentence_bert_config.json": config, "config_sentence_transformers.json": config,
		}))
		if err != nil {
			return
		}
		defer e.Close()
		if vectors, err := e.Embed(t.Context(), []string{"a b"}); err == nil && len(vectors[0]) != e.Dim() {
			t.Errorf("got %d elements, want %d", len(vectors[0]), e.Dim())
		}
	})
}

func TestTheGivenClientFetches(t *testing.T) {
	t.Setenv("HF_ENDPOINT", "no-scheme")
	t.Setenv("HF_HUB_OFFLINE", "0")
	teapot := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) }
	server := httptest.NewServer(http.HandlerFunc(teapot))
	defer server.Close()
	client, err := hub.New(hub.WithEndpoint(server.URL), hub.WithToken(""), hub.WithCache(t.TempDir()))
	if err != nil {
		t.Fatal(err)
	}
	_, err = NewEmbedder(t.Context(), "hf:org/model", nil, WithHub(client))
	if err == nil || !strings.Contains(err.Error(), "418") {
		t.Errorf("the error is %v, want the server's", err)
	}
}

func TestRefusesAVastWidth(t *testing.T) {
	network := onnxtest.Model(17,
		onnxtest.Input("input_ids", tensor.Int64, "b", "s"),
		onnxtest.Initializer("one", tensor.Scalar[float32](1)),
		onnxtest.Initializer("shape", tensor.Of([]int64{1, 1, 1 << 30}, 3)),
		onnxtest.Node("Expand", "one shape", "y"),
		onnxtest.OutputOf("y", nil))
	dir := embedtest.Folder(t, files{"onnx/model.onnx": string(network)})
	if _, err := NewEmbedder(t.Context(), dir); err == nil || !strings.Contains(err.Error(), "wider than the limit") {
		t.Errorf("got %v", err)
	}
}

func TestRefusesATokenizerThatIsNoFile(t *testing.T) {
	dir := testenv.Folder(t, files{"model.onnx": embedtest.Network("b", "s"), "tokenizer.json/inner": "{}"})
	if _, err := NewEmbedder(t.Context(), dir); err == nil || !strings.Contains(err.Error(), "not a regular file") {
		t.Errorf("got %v", err)
	}
}
