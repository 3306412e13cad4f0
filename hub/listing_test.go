package hub

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
)

func wantFiles(t *testing.T, want ...string) {
	t.Helper()
	if files, err := newClient(t).Files(t.Context(), testRepo); !slices.Equal(files, want) {
		t.Errorf("Files = %v, %v, want %v", files, err, want)
	}
}

func TestFiles(t *testing.T) {
	m := newMockHub(t)
	escape := fmt.Sprintf(`{"sha": %q, "siblings": [{"rfilename": "../x"}]}`, testCommit)
	for _, body := range []string{"<html>", `{"sha": ".."}`, escape} {
		m.set(&m.onHub, serveText(body))
		wantFiles(t)
	}
	m.set(&m.onHub, m.serveHub)
	wantFiles(t, "config.json", "onnx/model.onnx")
	t.Setenv("HF_HUB_OFFLINE", "1")
	wantFiles(t, "config.json", "onnx/model.onnx")
}

const pythonsTree = `{"format_version": 1, "files": {"b": {"size": 1, "blob_id": "x"}, "a/c": {"size": 1}}}`

func TestPythonsTreeSaysWhatIsAbsent(t *testing.T) {
	m := newMockHub(t)
	t.Setenv("HF_HUB_OFFLINE", "1")
	writeFile(t, filepath.Join(m.repoDir, "refs", "main"), testCommit)
	tree := filepath.Join(m.repoDir, "trees", testCommit+".json")
	writeFile(t, tree, pythonsTree)
	wantFiles(t, "a/c", "b")
	wantError(t, newClient(t), "b", "not in the cache")
	wantError(t, newClient(t), "d", "no such file")
	later := `{"format_version": 2, "files": {"b": {}}}`
	for _, unsound := range []string{pythonsTree[:50], later, `{"format_version": 1}`} {
		writeFile(t, tree, unsound)
		if _, err := newClient(t).File(t.Context(), testRepo, "d"); !errors.Is(err, ErrNotCached) {
			t.Errorf("%s gave %v", unsound, err)
		}
	}
}

func FuzzCachedListing(f *testing.F) {
	f.Add(pythonsTree)
	f.Add(`["a", "../b"]`)
	cache := repoCache(f.TempDir())
	f.Fuzz(func(t *testing.T, text string) {
		for _, folder := range []string{"trees", "listings"} {
			writeFile(t, cache.path(folder, testCommit+".json"), text)
		}
		for _, file := range cache.listing(testCommit) {
			if !filepath.IsLocal(file) {
				t.Errorf("%q is listed", file)
			}
		}
	})
}
