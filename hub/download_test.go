package hub

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"
)

func TestResumes(t *testing.T) {
	ignoreRange := func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, weights) }
	for name, test := range map[string]struct {
		partial string
		storage http.HandlerFunc
		ranges  string
	}{
		"sound":         {weights[:500], serveText(weights), "[[bytes=500-]]"},
		"whole":         {weights, serveText(weights), "[]"},
		"corrupt":       {"junk", serveText(weights), "[[bytes=4-] []]"},
		"too long":      {weights + "x", serveText(weights), "[[]]"},
		"range ignored": {weights[:500], ignoreRange, "[[bytes=500-]]"},
		"cut short": {"", func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Range") == "" {
				fmt.Fprint(w, weights[:700])
				return
			}
			serveText(weights)(w, r)
		}, "[[] [bytes=700-]]"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMockHub(t)
			m.set(&m.onStorage, test.storage)
			writeFile(t, filepath.Join(m.repoDir, "blobs", weightsHash+".incomplete"), test.partial)
			var last Progress
			wantFile(t, newClient(t, WithProgress(func(p Progress) { last = p })), "onnx/model.onnx", weights)
			var ranges [][]string
			for _, header := range m.storageLog {
				ranges = append(ranges, header["Range"])
			}
			if fmt.Sprint(ranges) != test.ranges {
				t.Errorf("asked for %v, want %s", ranges, test.ranges)
			}
			ref, size := Ref{Repo: testRepo, File: "onnx/model.onnx"}, int64(len(weights))
			if last != (Progress{ref, size, size}) {
				t.Errorf("the last report was %#v", last)
			}
		})
	}
}

func TestFailedDownloadHasNoName(t *testing.T) {
	for want, storage := range map[string]http.HandlerFunc{
		"its hash is": serveText("x" + weights[1:]),
		"longer than": serveText(weights + "x"),
		"no data for": func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Range") == "" {
				_, _ = io.WriteString(w, weights[:50000])
			}
			stall(w, r)
		},
	} {
		m := newMockHub(t)
		m.set(&m.onStorage, storage)
		c := newClient(t)
		if want == "no data for" {
			c.stallTimeout = 100 * time.Millisecond
		}
		wantError(t, c, "onnx/model.onnx", want)
		for _, name := range []string{"blobs/" + weightsHash, "snapshots", "refs"} {
			if _, err := os.Lstat(filepath.Join(m.repoDir, name)); err == nil {
				t.Errorf("%s: %s exists", want, name)
			}
		}
		m.set(&m.onStorage, serveText(weights))
		wantFile(t, newClient(t), "onnx/model.onnx", weights)
	}
}

func TestCancel(t *testing.T) {
	m := newMockHub(t)
	ctx, cancel := context.WithCancel(t.Context())
	m.set(&m.onStorage, func(w http.ResponseWriter, r *http.Request) { cancel(); stall(w, r) })
	if _, err := newClient(t).File(ctx, testRepo, "onnx/model.onnx"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestProcessesShareOneDownload(t *testing.T) {
	if os.Getenv("SKIFF_TEST_HUB_CHILD") != "" {
		wantFile(t, newClient(t), "onnx/model.onnx", weights)
		return
	}
	m := newMockHub(t)
	m.set(&m.onStorage, func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(200 * time.Millisecond) // lets the others reach the lock
		serveText(weights)(w, r)
	})
	t.Setenv("SKIFF_TEST_HUB_CHILD", "1")
	var group sync.WaitGroup
	for range 3 {
		group.Go(func() { wantFile(t, newClient(t), "onnx/model.onnx", weights) })
		group.Go(func() {
			if out, err := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$").CombinedOutput(); err != nil {
				t.Errorf("%v: %s", err, out)
			}
		})
	}
	group.Wait()
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.storageLog) != 1 {
		t.Errorf("%d downloads, want 1", len(m.storageLog))
	}
}
