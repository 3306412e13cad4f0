package hub

import (
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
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

func TestCacheAnswersOnlyWhatTheHubSaid(t *testing.T) {
	for name, cutOff := range map[string]func(*testing.T, *mockHub){
		"offline": func(t *testing.T, m *mockHub) {
			t.Setenv("HF_HUB_OFFLINE", "true")
			m.set(&m.onHub, func(http.ResponseWriter, *http.Request) { t.Error("a request was made") })
		},
		"stalled": func(_ *testing.T, m *mockHub) { m.set(&m.onHub, stall) },
		"dropped": func(_ *testing.T, m *mockHub) { m.set(&m.onHub, drop) },
		"failing": func(_ *testing.T, m *mockHub) { m.set(&m.onHub, answer(502)) },
		"limited": func(_ *testing.T, m *mockHub) { m.set(&m.onHub, answer(429)) },
	} {
		t.Run(name, func(t *testing.T) {
			m := newMockHub(t)
			wantFile(t, newClient(t), "config.json", config)
			wantError(t, newClient(t), "absent.json", "no such file")
			cutOff(t, m)
			c := newClient(t)
			c.quickTimeout, c.askTimeout = 20*time.Millisecond, 20*time.Millisecond
			wantFile(t, c, "config.json", config)
			if !wantError(t, c, "absent.json", "no such file") {
				t.Error("the error is not fs.ErrNotExist")
			}
			if wantError(t, c, "onnx/model.onnx", "onnx/model.onnx: not in the cache") {
				t.Error("a file that was never asked for counts as absent")
			}
			if files, err := c.Files(t.Context(), testRepo); !errors.Is(err, ErrNotCached) {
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
	writeFile(t, filepath.Join(m.repoDir, "refs", "main"), oldCommit)
	writeFile(t, filepath.Join(m.repoDir, "snapshots", oldCommit, "config.json"), "old")
	wantFile(t, newClient(t), "config.json", config)
	t.Setenv("HF_HUB_OFFLINE", "1")
	wantFile(t, newClient(t), "config.json", config)
}

func TestMirrorsDenialsAreRecorded(t *testing.T) {
	m := newMockHub(t)
	m.set(&m.onHub, m.serveMirror)
	c := newClient(t)
	wantError(t, c, "before.json", "no such file")
	wantFile(t, c, "config.json", config)
	wantError(t, c, "after.json", "no such file")
	wantError(t, newClient(t), "alone.json", "no such file")
	t.Setenv("HF_HUB_OFFLINE", "1")
	for _, file := range []string{"before.json", "after.json", "alone.json"} {
		if !wantError(t, newClient(t), file, "no such file") {
			t.Errorf("%s: the error is not fs.ErrNotExist", file)
		}
	}
}

func TestMirrorThatLacksTheCommitDeniesNothing(t *testing.T) {
	m := newMockHub(t)
	writeFile(t, filepath.Join(m.repoDir, "refs", "main"), oldCommit)
	writeFile(t, filepath.Join(m.repoDir, "snapshots", oldCommit, "config.json"), "old")
	m.set(&m.onHub, answer(404))
	for _, repo := range []string{testRepo, testRepo + "@" + oldCommit} {
		c := newClient(t)
		if _, err := c.File(t.Context(), repo, "modules.json"); !errors.Is(err, ErrNotCached) {
			t.Errorf("%s: got %v", repo, err)
		}
		if _, err := c.File(t.Context(), repo, "config.json"); err != nil {
			t.Error(err)
		}
	}
}

func TestTokenVariables(t *testing.T) {
	m := newMockHub(t)
	writeFile(t, filepath.Join(os.Getenv("HF_HOME"), "token"), "saved")
	wantSent := func(want string, options ...Option) {
		t.Helper()
		wantFile(t, newClient(t, options...), "config.json", config)
		if sent := m.hubLog[len(m.hubLog)-1].Get("Authorization"); sent != want {
			t.Errorf("sent %q, want %q", sent, want)
		}
	}
	t.Setenv("HUGGING_FACE_HUB_TOKEN", "older")
	wantSent("Bearer older")
	t.Setenv("HF_TOKEN", "newer")
	wantSent("Bearer newer")
	t.Setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "yes")
	wantSent("")
	wantSent("Bearer given", WithToken("given"))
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
	}{
		{200, "../../x", configHash, "commit"},
		{404, "../../x", "", "commit"},
		{200, testCommit, "../../x", "ETag"},
		{200, "", "", "HF_ENDPOINT"},
	} {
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
		client := newClient(t, WithEndpoint(m.hub.URL), WithToken(token), WithCache(dir), nil)
		path := wantFile(t, client, "config.json", config)
		sent := m.hubLog[len(m.hubLog)-1].Get("Authorization")
		if sent != want || path != filepath.Join(dir, "models--org--model", "snapshots", testCommit, "config.json") {
			t.Errorf("sent %q, and got %s", sent, path)
		}
	}
}
