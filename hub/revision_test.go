package hub

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestBranchesAndTags(t *testing.T) {
	for spelling, want := range map[string]struct{ inURL, ref string }{
		"v1.0":          {"v1.0", "v1.0"},
		"refs/pr/7":     {"refs%2Fpr%2F7", "refs/pr/7"},
		"refs%2Fpr%2F7": {"refs%2Fpr%2F7", "refs/pr/7"},
	} {
		m := newMockHub(t)
		m.set(&m.onHub, func(w http.ResponseWriter, r *http.Request) {
			revision := strings.Split(r.URL.EscapedPath(), "/")[4]
			if revision != want.inURL && revision != oldCommit {
				answer(404, "X-Error-Code", "RevisionNotFound")(w, r)
				return
			}
			w.Header().Set("X-Repo-Commit", oldCommit)
			w.Header().Set("Etag", configHash)
			serveText(config)(w, r)
		})
		if wantError(t, newClient(t), "config.json", "no such commit, tag or branch") {
			t.Error("an unknown revision counts as an absent file")
		}
		for _, offline := range []string{"", "1"} {
			t.Setenv("HF_HUB_OFFLINE", offline)
			path, err := newClient(t).File(t.Context(), testRepo+"@"+spelling, "config.json")
			if path != filepath.Join(m.repoDir, "snapshots", oldCommit, "config.json") {
				t.Errorf("%s: got %q, %v", spelling, path, err)
			}
		}
		if saved, err := os.ReadFile(filepath.Join(m.repoDir, "refs", want.ref)); string(saved) != oldCommit {
			t.Errorf("%s: the ref is %q, %v", spelling, saved, err)
		}
		wantError(t, newClient(t), "config.json", "not in the cache") // main is another matter
	}
}

func TestCachedCommitNeedsNoRequest(t *testing.T) {
	m := newMockHub(t)
	var asked [2]int
	for i := range asked {
		c := newClient(t)
		if _, err := c.File(t.Context(), testRepo+"@"+testCommit, "config.json"); err != nil {
			t.Fatal(err)
		}
		if _, err := c.Files(t.Context(), testRepo+"@"+testCommit); err != nil {
			t.Fatal(err)
		}
		asked[i] = m.requests()
	}
	if asked[1] != asked[0] {
		t.Errorf("%d more requests", asked[1]-asked[0])
	}
	if _, err := os.Stat(filepath.Join(m.repoDir, "refs")); err == nil {
		t.Error("a commit was recorded as a branch")
	}

	// The branch is recorded although it brings no new file.
	c := newClient(t)
	wantError(t, c, "absent.json", "no such file")
	wantFile(t, c, "config.json", config)
	t.Setenv("HF_HUB_OFFLINE", "1")
	wantFile(t, newClient(t), "config.json", config)
}

func TestAnotherCommitIsRefused(t *testing.T) {
	m := newMockHub(t)
	m.set(&m.onHub, answer(200, "X-Repo-Commit", testCommit, "Etag", configHash))
	_, err := newClient(t).File(t.Context(), testRepo+"@"+oldCommit, "config.json")
	if err == nil || !strings.Contains(err.Error(), testCommit+" instead") {
		t.Errorf("got %v", err)
	}
}
