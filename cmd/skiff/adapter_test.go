package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/skiff/skiff/internal/testing/checkpointtest"
	"github.com/skiff/skiff/internal/testing/decodertest"
)

// serveRepositories makes the folders that are, or will be, in a map the repositories of org, by their names.
func serveRepositories(t *testing.T, folders map[string]string) {
	serveAsHub(t, t.TempDir()) // for its empty cache
	mux := http.NewServeMux()
	mux.HandleFunc("/org/{name}/resolve/{revision}/{file...}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Repo-Commit", hubCommit)
		data, err := os.ReadFile(filepath.Join(folders[r.PathValue("name")], r.PathValue("file")))
		if err != nil {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(data)))
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(string(data)))
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	t.Setenv("HF_ENDPOINT", server.URL)
}

func TestAnAdapterOnTheHubActsAsItsMergedModel(t *testing.T) {
	critic := checkpointtest.Critic().Folder(t, nil)
	for _, c := range []struct{ base, rows, use string }{
		{decodertest.Random(t, nil), "prompt,response\na,yes\nb,yes\n", "generate --max-tokens 4 a"},
		{critic, "text,label\ngood,x\nbad,y\ngood bad,z\n", "classify good"},
	} {
		t.Chdir(t.TempDir())
		write(t, "rows.csv", []byte(c.rows))
		folders := map[string]string{"model": c.base, "adapter": "tuned/adapter"}
		serveRepositories(t, folders)
		status, _, stderr := invoke(t, "", "tune --model hf:org/model --data rows.csv -o tuned --lora --rate 0.02")
		if status != 0 {
			t.Fatal(stderr)
		}
		want := succeed(t, c.use+" --model tuned")
		if plain := succeed(t, c.use+" --model hf:org/model"); plain == want {
			t.Errorf("the adapter changes nothing: %s", want)
		}

		serveRepositories(t, folders)
		for _, offline := range []string{"", "1"} {
			t.Setenv("HF_HUB_OFFLINE", offline)
			succeed(t, c.use+" --model hf:org/adapter", want)
			succeed(t, "merge hf:org/adapter -o merged")
			succeed(t, c.use+" --model merged", want)
		}
	}
}

func TestAnAdapterOnTheHubLeadsToNoLocalFolder(t *testing.T) {
	local := checkpointtest.Critic().Folder(t, nil)
	config, _ := json.Marshal(map[string]string{"peft_type": "LORA", "base_model_name_or_path": local})
	serveAsHub(t, checkpointtest.Files{"adapter_config.json": string(config)}.Folder(t, nil))
	wantFailure(t, "classify good --model hf:org/model", "base_model_name_or_path")
}

// Python leaves such a cache, unless PEFT is installed.
func TestACacheThatKnowsOfNoAdapterDoesNotWaitForTheHub(t *testing.T) {
	cache := serveAsHub(t, checkpointtest.Critic().Folder(t, nil))
	want := succeed(t, "classify good --model hf:org/model")
	check(t, os.Remove(filepath.Join(cache, ".no_exist", hubCommit, "adapter_config.json")))
	var requests atomic.Int32
	down := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer down.Close()
	t.Setenv("HF_ENDPOINT", down.URL)
	for _, offline := range []string{"", "1"} {
		t.Setenv("HF_HUB_OFFLINE", offline)
		for _, model := range []string{"hf:org/model", filepath.Join(cache, "snapshots", hubCommit)} {
			succeed(t, "classify good --model "+model, want)
			if count := requests.Swap(0); count > 1 {
				t.Errorf("%s: %d requests, want no second try", model, count)
			}
		}
	}
}

func TestAnAdapterThatCannotBeFetchedIsNotPassedOver(t *testing.T) {
	serveAsHub(t, checkpointtest.Critic().Folder(t, nil))
	succeed(t, "classify good --model hf:org/model")
	corrupt := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Repo-Commit", hubCommit)
		w.Header().Set("ETag", strings.Repeat("0", 64))
		if !strings.HasSuffix(r.URL.Path, "/adapter_config.json") {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, "{}")
	}))
	defer corrupt.Close()
	t.Setenv("HF_ENDPOINT", corrupt.URL)
	wantFailure(t, "classify good --model hf:org/model", "adapter_config.json")
}
