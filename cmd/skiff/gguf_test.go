package main

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/base/quant"
	"github.com/skiff/skiff/internal/testing/checkpointtest"
	"github.com/skiff/skiff/internal/testing/decodertest"
	"github.com/skiff/skiff/internal/testing/gguftest"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/serve"
	"github.com/skiff/skiff/tensor"
	"github.com/skiff/skiff/tensorfile"
)

// reciting returns a model that continues ">" with some letters, each of which it must have only once.
func reciting(t *testing.T, letters string) *gguftest.File {
	return gguftest.Decoder(t, decodertest.Reciting(t, ">"+letters, decodertest.End, nil))
}

// serveRepository is serveAsHub for a hub that lists its files too.
func serveRepository(t *testing.T, files map[string]string) string {
	cache := serveAsHub(t, testenv.Folder(t, files))
	mirror, err := url.Parse(os.Getenv("HF_ENDPOINT"))
	check(t, err)
	mux := http.NewServeMux()
	mux.Handle("/", httputil.NewSingleHostReverseProxy(mirror))
	mux.HandleFunc("/api/models/", func(w http.ResponseWriter, _ *http.Request) {
		var siblings []map[string]string
		for name := range files {
			siblings = append(siblings, map[string]string{"rfilename": name})
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"sha": hubCommit, "siblings": siblings})
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	t.Setenv("HF_ENDPOINT", server.URL)
	return cache
}

func cachedFiles(cache string) (names []string) {
	entries, _ := os.ReadDir(filepath.Join(cache, "snapshots", hubCommit))
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestCommandsTakeGGUF(t *testing.T) {
	for _, dir := range []string{decodertest.Random(t, nil), decodertest.RandomGPT2(t, nil)} {
		model := gguftest.Decoder(t, dir).SeedBlocks(quant.Q4_0).Save(t)
		t.Chdir(t.TempDir())
		succeed(t, "inspect --plan "+model, "GGUF 3, ", "weight types:", "Q4_0", "string[260]")
		succeed(t, "inspect --json "+model, `"weight_types"`)
		succeed(t, "bench --runs 1 --json "+model, "median_ms")
		succeed(t, "convert -o model.onnx "+model)

		named := func(name string, values ...int64) tensorfile.Named {
			return tensorfile.Named{Name: name, Tensor: tensor.Of(values, 1, 3)}
		}
		inputs := []tensorfile.Named{named("input_ids", 5, 200, 9), named("attention_mask", 1, 1, 1)}
		check(t, tensorfile.Write("in.npz", &tensorfile.File{Tensors: inputs}))
		logits := func(model string) *tensor.Tensor {
			succeed(t, "run -i in.npz -o out.npz --precision high "+model)
			out, err := tensorfile.Read("out.npz")
			check(t, err)
			return out.Tensors[0].Tensor
		}
		testenv.Near(t, "the export", logits("model.onnx"), logits(model), 1e-4)
	}
}

func TestQuantsOnTheHub(t *testing.T) {
	files := map[string]string{
		"config.json":       `{"model_type": "llama"}`,
		"m-BF16.gguf":       string(reciting(t, "bf").Bytes()),
		"m-f16.gguf":        string(reciting(t, "half").Bytes()),
		"m.Q4_K_M.gguf":     string(reciting(t, "four").Bytes()),
		"m-UD-Q4_K_XL.gguf": string(reciting(t, "xl").Bytes()),
		"a-mmproj-F16.gguf": "GGUF",
	}
	maps.Copy(files, reciting(t, "eight").Split("Q8_0/m-Q8_0", 2))
	cache := serveRepository(t, files)
	wantFailure(t, "inspect hf:org/model:Q4_K", "no Q4_K file, only BF16, F16, Q4_K_M, Q4_K_XL, Q8_0")
	succeed(t, "inspect hf:org/model", "GGUF")
	if got := cachedFiles(cache); !slices.Equal(got, []string{"config.json", "m.Q4_K_M.gguf"}) {
		t.Errorf("the cache has %v", got)
	}
	for _, offline := range []string{"", "1"} {
		t.Setenv("HF_HUB_OFFLINE", offline)
		for ending, want := range map[string]string{
			"": "four", ":F16": "half", ":q8_0": "eight", ":Q4_K_XL": "xl", ":UD-Q4_K_XL": "xl",
			"@" + hubCommit + ":bf16": "bf", "/m-f16.gguf": "half", "/Q8_0/m-Q8_0-00002-of-00002.gguf": "eight",
		} {
			succeed(t, "generate --raw > --model hf:org/model"+ending, want)
		}
	}

	for _, c := range [][2]string{{"m.Q4_K_M.gguf", "eight"}, {"Q8_0/", "bf"}} {
		maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasPrefix(name, c[0]) })
		serveRepository(t, files)
		succeed(t, "generate --raw > --model hf:org/model", c[1])
	}
}

func TestACheckpointComesBeforeGGUFUnlessAQuantIsNamed(t *testing.T) {
	files := checkpointtest.Critic()
	labels := gguftest.Metadata{"bert.classifier.output_labels": []string{"cold", "warm"}}
	files["critic-Q4_K_M.gguf"] = string(gguftest.Critic().With(labels).Bytes())
	cache := serveRepository(t, files)
	succeed(t, "classify good --model hf:org/model", "good")
	if got := cachedFiles(cache); slices.Contains(got, "critic-Q4_K_M.gguf") {
		t.Errorf("the cache has %v", got)
	}
	succeed(t, "classify good --model hf:org/model:Q4_K_M", "warm")

	delete(files, "model.safetensors")
	serveRepository(t, files)
	succeed(t, "classify good --model hf:org/model", "warm")

	serveRepository(t, checkpointtest.Critic())
	wantFailure(t, "classify good --model hf:org/model:Q8_0", "has no GGUF file")
}

func TestQuantsOnAMirrorThatListsNothing(t *testing.T) {
	serveAsHub(t, testenv.Folder(t, map[string]string{
		"Tiny-Q8_0.gguf": string(reciting(t, "eight").Bytes()),
		"tiny-q5_0.gguf": string(reciting(t, "five").Bytes()),
		"Bert.Q8_0.gguf": string(gguftest.Encoder().Bytes()),
	}))
	wantFailure(t, "generate a --model hf:org/Other-GGUF", "name one as hf:org/Other-GGUF/FILE")
	wantFailure(t, "embed a --model hf:org/Other-GGUF", "the list of the files of hf:org/Other-GGUF")
	for _, offline := range []string{"", "1"} {
		t.Setenv("HF_HUB_OFFLINE", offline)
		succeed(t, "generate --raw > --model hf:org/Tiny-GGUF", "eight")
		succeed(t, "generate --raw > --model hf:org/Tiny-GGUF:Q5_0", "five")
		succeed(t, "embed good --json --model hf:org/Bert-GGUF", "[")
		wantFailure(t, "inspect hf:org/Tiny-GGUF:Q6_K", "name one as hf:org/Tiny-GGUF/FILE")
	}
}

func TestUnsupportedGGUFIsNotDownloaded(t *testing.T) {
	odd := reciting(t, "a")
	odd.Tensors[0].Type = 16
	cache := serveRepository(t, map[string]string{
		"m-IQ2_XXS.gguf": string(odd.Bytes()),
		"m-Q4_0.gguf":    string(reciting(t, "a").With(gguftest.Metadata{"general.architecture": "mamba"}).Bytes()),
		"m-Q5_0.gguf":    string(reciting(t, "a").With(gguftest.Metadata{"tokenizer.ggml.pre": "viking"}).Bytes()),
		"m-Q8_0.gguf":    string(gguftest.Encoder().Bytes()),
	})
	wantFailure(t, "inspect hf:org/model:IQ2_XXS", "unsupported tensor types: IQ2_XXS")
	wantFailure(t, "embed a --model hf:org/model:Q4_0", `"mamba" is not one of`)
	wantFailure(t, "generate a --model hf:org/model:Q5_0", `"viking"`)
	wantFailure(t, "serve --addr 127.0.0.1:0 a=hf:org/model:Q5_0", `"viking"`)
	wantFailure(t, "generate a --model hf:org/model", "does not generate")
	if blobs, _ := os.ReadDir(filepath.Join(cache, "blobs")); len(blobs) > 0 {
		t.Errorf("the cache has %v", blobs)
	}
}

func TestServerGivesEachGGUFItsTask(t *testing.T) {
	for want, f := range map[[3]bool]*gguftest.File{
		{true, false, false}: reciting(t, "a"),
		{false, true, false}: gguftest.Encoder(),
		{false, false, true}: gguftest.Critic(),
	} {
		serveRepository(t, map[string]string{"m.gguf": string(f.Bytes())})
		for _, name := range []string{f.Save(t), "hf:org/model"} {
			m, err := serve.Load(t.Context(), name)
			check(t, err)
			if got := [3]bool{m.Generator != nil, m.Embedder != nil, m.Reranker != nil}; got != want {
				t.Errorf("%s: it generates, embeds and reranks: %v, want %v", name, got, want)
			}
			check(t, m.Close())
		}
	}
}
