package hub

import (
	"errors"
	"io/fs"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/testing/testenv"
)

func TestSharesCacheWithPython(t *testing.T) {
	python := testenv.Python(t)
	newMockHub(t)
	t.Setenv("HF_HUB_DISABLE_TELEMETRY", "1")
	c := newClient(t)
	path := wantFile(t, c, "onnx/model.onnx", weights)
	wantError(t, c, "absent.json", "no such file")
	if _, err := c.Files(t.Context(), testRepo); err != nil {
		t.Fatal(err)
	}
	out, err := exec.Command(python, "-W", "ignore", "-c", `
import huggingface_hub as hub
print(hub.hf_hub_download("org/model", "onnx/model.onnx", local_files_only=True))
assert hub.try_to_load_from_cache("org/model", "absent.json") is hub._CACHED_NO_EXIST
assert not hub.scan_cache_dir().warnings
hub.hf_hub_download("org/model", "config.json")
`).CombinedOutput()
	if err != nil || !strings.Contains(string(out), path) {
		t.Fatalf("%v: %s", err, out)
	}
	t.Setenv("HF_HUB_OFFLINE", "1")
	wantFile(t, newClient(t), "config.json", config)
}

func TestRealHub(t *testing.T) {
	testenv.Network(t)
	isolate(t)
	c := newClient(t)
	for repo, file := range map[string]string{
		"sentence-transformers/all-MiniLM-L6-v2": "1_Pooling/config.json",
		"Xenova/all-MiniLM-L6-v2":                "onnx/model.onnx",
	} {
		if files, err := c.Files(t.Context(), repo); !slices.Contains(files, file) {
			t.Errorf("%s lists %v, %v", repo, files, err)
		}
		if _, err := c.File(t.Context(), repo, file); err != nil {
			t.Error(err)
		}
		if _, err := c.File(t.Context(), repo, "absent.json"); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: an absent file gave %v", repo, err)
		}
	}
}
