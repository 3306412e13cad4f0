package hub

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"
)

func TestLayout(t *testing.T) {
	m := newMockHub(t)
	c := newClient(t)
	wantFile(t, c, "config.json", config)
	path := wantFile(t, c, "onnx/model.onnx", weights)
	if !wantError(t, c, "absent.json", "hf:org/model/absent.json: no such file") {
		t.Error("the error is not fs.ErrNotExist")
	}
	if target, _ := os.Readlink(path); runtime.GOOS != "windows" && target != "../../../blobs/"+weightsHash {
		t.Errorf("the link points at %q", target)
	}
	for name, want := range map[string]string{
		"refs/main":           testCommit,
		"blobs/" + configHash: config,
		"snapshots/" + testCommit + "/onnx/model.onnx": weights,
		".no_exist/" + testCommit + "/absent.json":     "",
	} {
		if got, err := os.ReadFile(filepath.Join(m.repoDir, name)); err != nil || string(got) != want {
			t.Errorf("%s: %d bytes, %v", name, len(got), err)
		}
	}
	os.Remove(filepath.Join(m.repoDir, "blobs", weightsHash))
	wantFile(t, c, "onnx/model.onnx", weights)
}

func TestCopiesWhereLinksFail(t *testing.T) {
	newMockHub(t)
	symlink = func(string, string) error { return errors.ErrUnsupported }
	defer func() { symlink = os.Symlink }()
	if info, err := os.Lstat(wantFile(t, newClient(t), "config.json", config)); err != nil || !info.Mode().IsRegular() {
		t.Errorf("got %v, %v, want a plain file", info, err)
	}
}

func TestCachedModelNeedsNoHub(t *testing.T) {
	for name, cutOff := range map[string]func(*testing.T, *mockHub){
		"offline": func(t *testing.T, m *mockHub) {
			t.Setenv("HF_HUB_OFFLINE", "true")
			m.set(&m.onHub, func(http.ResponseWriter, *http.Request) { t.Error("a request was made") })
		},
		"stalled": func(_ *testing.T, m *mockHub) { m.set(&m.onHub, stall) },
		"dropped": func(_ *testing.T, m *mockHub) {
			m.set(&m.onHub, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
		},
		"failing": func(_ *testing.T, m *mockHub) {
			m.set(&m.onHub, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMockHub(t)
			wantFile(t, newClient(t), "config.json", config)
			cutOff(t, m)
			c := newClient(t)
			c.refreshTimeout, c.askTimeout = 20*time.Millisecond, 20*time.Millisecond
			wantFile(t, c, "config.json", config)
			if !wantError(t, c, "absent.json", "not in the cache") {
				t.Error("the error is not fs.ErrNotExist")
			}
			if files, err := c.Files(t.Context(), testRepo); !slices.Equal(files, []string{"config.json"}) {
				t.Errorf("Files = %v, %v", files, err)
			}
			if _, err := c.File(t.Context(), "org/other", "config.json"); err == nil || errors.Is(err, fs.ErrNotExist) {
				t.Errorf("a model that was never cached gave %v", err)
			}
		})
	}
}

func TestRefusalsAndLateOutagesAreNotAbsence(t *testing.T) {
	m := newMockHub(t)
	c := newClient(t)
	wantFile(t, c, "config.json", config)
	for _, answer := range []struct {
		status     int
		code, want string
	}{{401, "", "HF_TOKEN"}, {403, "GatedRepo", "gated"}, {404, "RepoNotFound", "name"}, {503, "", "503"}} {
		m.set(&m.onHub, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Error-Code", answer.code)
			w.WriteHeader(answer.status)
		})
		if wantError(t, c, "other.json", answer.want) {
			t.Error("the error is fs.ErrNotExist")
		}
	}
}

func TestFollowsNewCommit(t *testing.T) {
	m := newMockHub(t)
	old := "ffffffffffffffffffffffffffffffffffffffff"
	writeFile(t, filepath.Join(m.repoDir, "refs", "main"), old)
	writeFile(t, filepath.Join(m.repoDir, "snapshots", old, "config.json"), "old")
	wantFile(t, newClient(t), "config.json", config)
	t.Setenv("HF_HUB_OFFLINE", "1")
	wantFile(t, newClient(t), "config.json", config)
}

func TestFiles(t *testing.T) {
	m := newMockHub(t)
	if files, err := newClient(t).Files(t.Context(), testRepo); !slices.Equal(files, []string{"config.json", "onnx/model.onnx"}) {
		t.Errorf("Files = %v, %v", files, err)
	}
	for _, body := range []string{"<html>", `{"sha": ".."}`, fmt.Sprintf(`{"sha": %q, "siblings": [{"rfilename": "../x"}]}`, testCommit)} {
		m.set(&m.onHub, serveText(body))
		if files, err := newClient(t).Files(t.Context(), testRepo); err == nil {
			t.Errorf("%s gave %v", body, files)
		}
	}
}

func TestTokenStaysOnTheHub(t *testing.T) {
	m := newMockHub(t)
	writeFile(t, filepath.Join(os.Getenv("HF_HOME"), "token"), "saved\r\n")
	wantFile(t, newClient(t), "onnx/model.onnx", weights)
	t.Setenv("HF_TOKEN", "set")
	wantFile(t, newClient(t), "config.json", config)
	first, last := m.hubLog[0].Get("Authorization"), m.hubLog[len(m.hubLog)-1].Get("Authorization")
	if first != "Bearer saved" || last != "Bearer set" {
		t.Errorf("the hub got %q, then %q", first, last)
	}
	if len(m.storageLog) != 1 || m.storageLog[0].Get("Authorization") != "" {
		t.Errorf("storage got %v", m.storageLog)
	}
}

func TestNothingLeavesTheCache(t *testing.T) {
	m := newMockHub(t)
	wantError(t, newClient(t), "../x", "not a path inside")
	for _, answer := range []struct {
		status             int
		commit, etag, want string
	}{{200, "../../x", configHash, "commit"}, {404, "../../x", "", "commit"}, {200, testCommit, "../../x", "ETag"}, {200, "", "", "HF_ENDPOINT"}} {
		m.set(&m.onHub, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Repo-Commit", answer.commit)
			w.Header().Set("Etag", answer.etag)
			w.WriteHeader(answer.status)
		})
		wantError(t, newClient(t), "config.json", answer.want)
	}
	if entries, _ := os.ReadDir(os.Getenv("HF_HOME")); len(entries) > 0 {
		t.Errorf("wrote %v", entries)
	}
	writeFile(t, filepath.Join(m.repoDir, "refs", "main"), "../refs")
	t.Setenv("HF_HUB_OFFLINE", "1")
	wantError(t, newClient(t), "main", "HF_HUB_OFFLINE")
}

func TestEnvironment(t *testing.T) {
	newMockHub(t)
	dir := t.TempDir()
	t.Setenv("HF_HUB_CACHE", dir)
	want := filepath.Join(dir, "models--org--model", "snapshots", testCommit, "config.json")
	if got := wantFile(t, newClient(t), "config.json", config); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	t.Setenv("HF_ENDPOINT", "no-scheme")
	if _, err := New(); err == nil {
		t.Error("a bad HF_ENDPOINT was accepted")
	}
}

func TestOptionsOverrideTheEnvironment(t *testing.T) {
	m := newMockHub(t)
	t.Setenv("HF_ENDPOINT", "no-scheme")
	t.Setenv("HF_TOKEN", "set")
	for token, want := range map[string]string{"given": "Bearer given", "": ""} {
		dir := t.TempDir()
		path := wantFile(t, newClient(t, WithEndpoint(m.hub.URL), WithToken(token), WithCache(dir), nil), "config.json", config)
		sent := m.hubLog[len(m.hubLog)-1].Get("Authorization")
		if sent != want || path != filepath.Join(dir, "models--org--model", "snapshots", testCommit, "config.json") {
			t.Errorf("sent %q, and got %s", sent, path)
		}
	}
}
