package main

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/skiff/skiff/internal/embedtest"
	"github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/tensor"
)

// serveAsHub makes a folder every repository of a hub, with an empty cache.
func serveAsHub(t *testing.T, dir string) {
	mux := http.NewServeMux()
	mux.HandleFunc("/{org}/{name}/resolve/{revision}/{file...}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Repo-Commit", strings.Repeat("0a", 20))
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
		"HF_ENDPOINT": server.URL, "HF_HOME": home, "HF_HUB_CACHE": home, "HF_TOKEN": "", "HF_TOKEN_PATH": filepath.Join(home, "token"),
		"HF_HUB_OFFLINE": "", "TRANSFORMERS_OFFLINE": "",
	} {
		t.Setenv(name, value)
	}
}

func TestHubModelsComeWithTheirOtherFiles(t *testing.T) {
	const size = leastShown // so that the weights get a bar
	weights := make([]float32, size)
	weights[size-1] = 7
	serveAsHub(t, embedtest.Folder(t, map[string]string{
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
		// The default model must not run with some of its settings missing.
		if status, _, stderr := invoke(t, "", "embed c"); status != exitFailure || !strings.Contains(stderr, "modules.json") {
			t.Errorf("status %d, error %q", status, stderr)
		}
	}
}
