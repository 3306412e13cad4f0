package format

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestLinksInTheHubsCache(t *testing.T) {
	cache := t.TempDir()
	at := func(name string) string {
		path := filepath.Join(cache, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			t.Fatal(err)
		}
		return path
	}
	link := func(name, target string) {
		if err := os.Symlink(at(target), at(name)); err != nil {
			t.Skip(err)
		}
	}
	const blobs = "models--org--name/blobs/"
	snapshot := "models--org--name/snapshots/" + strings.Repeat("0", 40) + "/"
	shared := "blobs/ab/" + strings.Repeat("ab", 32)
	for _, file := range []string{blobs + "own", shared, "blobs/secret", "secret", "models--org--other/blobs/own"} {
		if err := os.WriteFile(at(file), []byte("x"), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	link(blobs+"shared", shared)
	link(blobs+"stray", "secret")
	allowed := map[string]string{"own": blobs + "own", "shared": blobs + "shared"}
	refused := map[string]string{
		"direct": "secret", "second": blobs + "stray", "store": "blobs/secret", "other": "models--org--other/blobs/own",
	}
	for _, links := range []map[string]string{allowed, refused} {
		for name, target := range links {
			link(snapshot+name, target)
			link(snapshot+"onnx/"+name, target)
			link("project/"+name, snapshot+name)
		}
	}

	for _, dir := range []string{snapshot, snapshot + "onnx", "project"} {
		for main := range allowed {
			folder, err := OnDisk(at(dir), main)
			if err != nil {
				t.Fatal(err)
			}
			for name := range allowed {
				_, opening := folder.Open(name)
				err = errors.Join(err, opening)
			}
			if err != nil {
				t.Errorf("%s, by %s: %v", dir, main, err)
			}
			for name := range refused {
				_, err := folder.Open(name)
				if err == nil || !strings.Contains(err.Error(), "leaves the model's folder") {
					t.Errorf("%s, by %s: %s gave %v", dir, main, name, err)
				}
			}
		}
	}

	// A model from elsewhere gets no way into the store.
	link("stranger/shared", shared)
	if err := os.WriteFile(at("stranger/model"), nil, 0o666); err != nil {
		t.Fatal(err)
	}
	folder, err := OnDisk(at("stranger"), "model")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := folder.Open("shared"); err == nil {
		t.Error("a link from outside the cache was followed")
	}
}
