package main

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/skiff/skiff/hub"
	"github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/internal/testing/checkpointtest"
	"github.com/skiff/skiff/internal/testing/embedtest"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
)

const hubCommit = "0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a"

const pooledModules = `[
	{"path": "", "type": "sentence_transformers.models.Transformer"},
	{"path": "1_Pooling", "type": "sentence_transformers.models.Pooling"}
]`

// serveAsHub makes a folder every repository of a hub, with an empty cache, and
// returns the folder that org/model has in that.
func serveAsHub(t *testing.T, dir string) string {
	mux := http.NewServeMux()
	mux.HandleFunc("/{org}/{name}/resolve/{revision}/{file...}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Repo-Commit", hubCommit)
		data, err := os.ReadFile(filepath.Join(dir, r.PathValue("file")))
		if err != nil {
			w.Header().Set("X-Error-Code", "EntryNotFound")
			http.NotFound(w, r)
			return
		}
		w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(data)))
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(string(data)))
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	home := t.TempDir()
	for name, value := range map[string]string{
		"HF_ENDPOINT": server.URL, "HF_HOME": home, "HF_HUB_CACHE": home, "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1",
		"HF_HUB_OFFLINE": "", "TRANSFORMERS_OFFLINE": "", "HF_HUB_ETAG_TIMEOUT": "", "HF_HUB_DOWNLOAD_TIMEOUT": "",
	} {
		t.Setenv(name, value)
	}
	return filepath.Join(home, "models--org--model")
}

// prefetch caches some files of org/model, as another program would.
func prefetch(t *testing.T, files ...string) {
	t.Helper()
	client, err := hub.New()
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range files {
		if _, err := client.File(t.Context(), "org/model", file); err != nil {
			t.Fatal(err)
		}
	}
}

func wantFailure(t *testing.T, line, want string) {
	t.Helper()
	if status, _, stderr := invoke(t, "", line); status != exitFailure || !strings.Contains(stderr, want) {
		t.Errorf("%s: status %d, error %q, want %q", line, status, stderr, want)
	}
}

func TestPartlyCachedModelIsRefused(t *testing.T) {
	for _, form := range []string{"name", "commit", "path"} {
		t.Run(form, func(t *testing.T) {
			cache := serveAsHub(t, embedtest.Folder(t, map[string]string{
				"modules.json":          pooledModules,
				"1_Pooling/config.json": `{"pooling_mode": "max"}`,
			}))
			prefetch(t, "tokenizer.json", "onnx/model.onnx")
			line := "embed c --json --model " + map[string]string{
				"name":   "hf:org/model",
				"commit": "hf:org/model@" + hubCommit,
				"path":   filepath.Join(cache, "snapshots", hubCommit),
			}[form]
			t.Setenv("HF_HUB_OFFLINE", "1")
			wantFailure(t, line, ".json: not in the cache, and HF_HUB_OFFLINE is set: run this once while")
			for _, offline := range []string{"", "1"} {
				t.Setenv("HF_HUB_OFFLINE", offline)
				succeed(t, line, "[5,1,8]")
			}
		})
	}
}

func TestPartOfARepositoryIsNoListing(t *testing.T) {
	network := embedtest.Network("batch", "length")
	cache := serveAsHub(t, testenv.Folder(t, map[string]string{"full.onnx": network, "small.onnx": network}))
	prefetch(t, "small.onnx")
	t.Setenv("HF_HUB_OFFLINE", "1")
	wantFailure(t, "inspect hf:org/model", "not in the cache")
	wantFailure(t, "inspect "+filepath.Join(cache, "snapshots", hubCommit), "name one")
	succeed(t, "inspect hf:org/model/small.onnx", "input_ids")
	succeed(t, "inspect "+filepath.Join(cache, "snapshots", hubCommit, "small.onnx"), "input_ids")
}

// shareBlob moves a cached file's contents to where the Python client keeps large files.
func shareBlob(t *testing.T, cache, file string) {
	t.Helper()
	blob, err := filepath.EvalSymlinks(filepath.Join(cache, "snapshots", hubCommit, file))
	if err != nil {
		t.Fatal(err)
	}
	hash := filepath.Base(blob)
	link := filepath.Join("..", "..", "blobs", hash[:2], hash)
	shared := filepath.Join(filepath.Dir(blob), link)
	err = errors.Join(os.MkdirAll(filepath.Dir(shared), 0o777), os.Rename(blob, shared), os.Symlink(link, blob))
	if err != nil {
		t.Fatal(err)
	}
}

// Each model is cached as Python leaves it, with no word on its other forms.
func TestSharedBlobsLoadOffline(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("links need a privilege")
	}
	first, second, index := checkpointtest.Weights{}, checkpointtest.CriticWeights(), map[string]string{}
	for i, name := range slices.Sorted(maps.Keys(second)) {
		index[name] = "2.safetensors"
		if i%2 == 0 {
			first[name], index[name] = second[name], "1.safetensors"
			delete(second, name)
		}
	}
	weightMap, _ := json.Marshal(map[string]any{"weight_map": index})
	config := checkpointtest.CriticConfig("")
	for _, model := range []map[string]string{
		{"config.json": config, "model.safetensors": checkpointtest.CriticWeights().File()},
		{
			"config.json": config, "model.safetensors.index.json": string(weightMap),
			"1.safetensors": first.File(), "2.safetensors": second.File(),
		},
		{
			"onnx/data": string(tensor.Of([]float32{3, 4}, 2).Bytes()),
			"onnx/model.onnx": string(onnxtest.Model(17,
				onnxtest.External("w", tensor.Float32, []int64{2}, "data", 0, -1),
				onnxtest.Node("ReduceSum", "w", "logits"), onnxtest.Output("logits", tensor.Float32, 1))),
		},
	} {
		files := slices.Sorted(maps.Keys(model))
		for subset := range 1 << len(files) {
			cache := serveAsHub(t, testenv.Folder(t, model))
			prefetch(t, files...)
			for i, file := range files {
				if subset>>i&1 == 1 {
					shareBlob(t, cache, file)
				}
			}
			t.Setenv("HF_HUB_OFFLINE", "1")
			succeed(t, "inspect --plan hf:org/model", "logits")
			succeed(t, "inspect --plan "+filepath.Join(cache, "snapshots", hubCommit), "logits")
			if model["config.json"] != "" {
				succeed(t, "inspect --plan hf:org/model/config.json", "logits")
			}
		}
	}
}

func TestCachedCheckpointDoesNotWaitForTheHub(t *testing.T) {
	serveAsHub(t, checkpointtest.Critic().Folder(t, nil))
	prefetch(t, "config.json", "model.safetensors")
	var requests atomic.Int32
	limited := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	defer limited.Close()
	t.Setenv("HF_ENDPOINT", limited.URL)
	succeed(t, "inspect hf:org/model", "logits")
	if requests.Load() != 1 {
		t.Errorf("%d requests, want 1", requests.Load())
	}
}

func TestFilesBehindBadLinksAreNotAbsent(t *testing.T) {
	outside := checkpointtest.Critic().Folder(t, nil)
	dir := checkpointtest.Critic().Folder(t, checkpointtest.Files{"config.json": ""})
	if err := os.Symlink(filepath.Join(outside, "config.json"), filepath.Join(dir, "config.json")); err != nil {
		t.Skip(err)
	}
	wantFailure(t, "inspect "+filepath.Join(dir, "model.safetensors"), `the link "config.json" leaves`)

	dir = embedtest.Folder(t, nil)
	if err := os.Symlink("../../blobs/lost", filepath.Join(dir, "modules.json")); err != nil {
		t.Fatal(err)
	}
	wantFailure(t, "embed c --model "+dir, "modules.json is a link")
}

func TestHubModelsComeWithTheirOtherFiles(t *testing.T) {
	const size = leastShown // so that the weights get a bar
	weights := make([]float32, size)
	weights[size-1] = 7
	serveAsHub(t, embedtest.Folder(t, map[string]string{
		"modules.json":          pooledModules,
		"1_Pooling/config.json": `{"pooling_mode": "max"}`,
		"big/data/weights":      string(tensor.Of(weights, size).Bytes()),
		"big/sum.onnx": string(onnxtest.Model(17,
			onnxtest.External("w", tensor.Float32, []int64{size}, "data/weights", 0, -1),
			onnxtest.Node("ReduceSum", "w", "y"), onnxtest.Output("y", tensor.Float32, 1))),
	}))
	for _, offline := range []string{"", "1"} {
		t.Setenv("HF_HUB_OFFLINE", offline)
		succeed(t, "run hf:org/model/big/sum.onnx --json", `"data":[7]`)
		succeed(t, "inspect hf:org/model", "input_ids")
		succeed(t, "embed c --json --model hf:org/model", "[5,1,8]")
		succeed(t, "embed c --json --model hf:org/model/onnx/model.onnx", "[5,1,8]")
	}
}
