package hub

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	testRepo   = "org/model"
	oldCommit  = "ffffffffffffffffffffffffffffffffffffffff"
	testCommit = "0123456789abcdef0123456789abcdef01234567"
	config     = "hello\n"
	configHash = "ce013625030ba8dba906f756967f9e9ca394464a" // from git hash-object
)

var (
	weights     = strings.Repeat("0123456789", 10000)
	weightsHash = fmt.Sprintf("%x", sha256.Sum256([]byte(weights)))
)

// A mockHub serves config.json itself, and redirects onnx/model.onnx to a storage server.
type mockHub struct {
	hub, storage *httptest.Server
	repoDir      string

	mu                 sync.Mutex
	onHub, onStorage   http.HandlerFunc // replace the usual answers
	hubLog, storageLog []http.Header
}

func newMockHub(t *testing.T) *mockHub {
	m := &mockHub{}
	m.onHub, m.onStorage = m.serveHub, serveText(weights)
	start := func(handler *http.HandlerFunc, log *[]http.Header) *httptest.Server {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			m.mu.Lock()
			*log = append(*log, r.Header)
			serve := *handler
			m.mu.Unlock()
			serve(w, r)
		}))
		t.Cleanup(server.Close)
		return server
	}
	m.hub, m.storage = start(&m.onHub, &m.hubLog), start(&m.onStorage, &m.storageLog)
	home := isolate(t)
	t.Setenv("HF_ENDPOINT", m.hub.URL)
	t.Setenv("HF_HUB_ETAG_TIMEOUT", "0")
	t.Setenv("HF_HUB_DOWNLOAD_TIMEOUT", "0")
	m.repoDir = filepath.Join(home, "hub", "models--org--model")
	return m
}

// isolate gives the test an empty HF_HOME, with no token.
func isolate(t *testing.T) string {
	for _, name := range []string{
		"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE",
		"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_TOKEN_PATH", "HF_HUB_DISABLE_IMPLICIT_TOKEN",
	} {
		t.Setenv(name, "")
		os.Unsetenv(name)
	}
	home := t.TempDir()
	t.Setenv("HF_HOME", home)
	return home
}

func (m *mockHub) set(handler *http.HandlerFunc, to http.HandlerFunc) {
	m.mu.Lock()
	defer m.mu.Unlock()
	*handler = to
}

func (m *mockHub) serveHub(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Repo-Commit", testCommit)
	switch strings.Replace(r.URL.Path, testCommit, "main", 1) {
	case "/api/models/org/model/revision/main":
		fmt.Fprintf(w, `{"sha": %q, "siblings": [{"rfilename": "onnx/model.onnx"}, {"rfilename": "config.json"}]}`,
			testCommit)
	case "/org/model/resolve/main/config.json":
		http.Redirect(w, r, "/api/resolve-cache/config.json", http.StatusTemporaryRedirect)
	case "/api/resolve-cache/config.json":
		w.Header().Set("Etag", `W/"`+configHash+`"`)
		serveText(config)(w, r)
	case "/org/model/resolve/main/onnx/model.onnx":
		w.Header().Set("X-Linked-Etag", `"`+weightsHash+`"`)
		w.Header().Set("X-Linked-Size", fmt.Sprint(len(weights)))
		http.Redirect(w, r, m.storage.URL, http.StatusFound)
	default:
		w.Header().Set("X-Error-Code", "EntryNotFound")
		w.WriteHeader(http.StatusNotFound)
	}
}

// serveMirror answers for an absent file, or revision, with a 404 and nothing more.
func (m *mockHub) serveMirror(w http.ResponseWriter, r *http.Request) {
	trial := httptest.NewRecorder()
	m.serveHub(trial, r)
	if trial.Code == http.StatusNotFound {
		w.WriteHeader(http.StatusNotFound)
		return
	}
	m.serveHub(w, r)
}

func (m *mockHub) requests() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.hubLog)
}

// answer gives a status, with headers as pairs of a name and a value.
func answer(status int, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
	}
}

func drop(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func serveText(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(text))
	}
}

func stall(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func newClient(t *testing.T, options ...Option) *Client {
	t.Helper()
	c, err := New(options...)
	if err != nil {
		t.Fatal(err)
	}
	c.firstPause = time.Millisecond
	return c
}

func wantFile(t *testing.T, c *Client, file, want string) string {
	t.Helper()
	path, err := c.File(t.Context(), testRepo, file)
	if got, _ := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s: got %d bytes and error %v, want %d bytes", file, len(got), err, len(want))
	}
	return path
}

func wantError(t *testing.T, c *Client, file, want string) (notExist bool) {
	t.Helper()
	_, err := c.File(t.Context(), testRepo, file)
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%s: got error %v, want %q", file, err, want)
	}
	return errors.Is(err, fs.ErrNotExist)
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
}
