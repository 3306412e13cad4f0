package locate

import (
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/skiff/skiff/hub"
	"github.com/skiff/skiff/internal/testenv"
)

func TestSnapshotIsNotWholeOnTheWordOfAMirrorThatLacksIt(t *testing.T) {
	t.Setenv("HF_HUB_OFFLINE", "0")
	mirror := httptest.NewServer(http.NotFoundHandler())
	defer mirror.Close()
	folder := "models--org--model/snapshots/" + strings.Repeat("0", 40)
	cache := testenv.Folder(t, map[string]string{folder + "/config.json": "{}"})
	for _, clientsCache := range []string{cache, t.TempDir()} {
		client, err := hub.New(hub.WithEndpoint(mirror.URL), hub.WithToken(""), hub.WithCache(clientsCache))
		if err != nil {
			t.Fatal(err)
		}
		site, err := (&Finder{Client: client}).Find(filepath.Join(cache, folder))
		if err != nil {
			t.Fatal(err)
		}
		if _, err := site.Companion(t.Context(), "modules.json"); err == nil || errors.Is(err, fs.ErrNotExist) {
			t.Errorf("got %v", err)
		}
	}
}

func TestImpatientSiteAsksOnce(t *testing.T) {
	t.Setenv("HF_HUB_OFFLINE", "0")
	var requests atomic.Int32
	failing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer failing.Close()
	folder := "models--org--model/snapshots/" + strings.Repeat("0", 40)
	cache := testenv.Folder(t, map[string]string{folder + "/config.json": "{}"})
	for _, name := range []string{"hf:org/model", filepath.Join(cache, folder)} {
		client, err := hub.New(hub.WithEndpoint(failing.URL), hub.WithToken(""), hub.WithCache(cache))
		if err != nil {
			t.Fatal(err)
		}
		site, err := (&Finder{Client: client}).Find(name)
		if err != nil {
			t.Fatal(err)
		}
		_, err = site.Impatient().Companion(t.Context(), "modules.json")
		if asked := requests.Swap(0); asked != 1 || !errors.Is(err, hub.ErrNotCached) {
			t.Errorf("%s: %d requests, and %v", name, asked, err)
		}
	}
}
