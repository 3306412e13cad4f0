package locate

import (
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skiff/skiff/hub"
	"github.com/skiff/skiff/internal/testing/testenv"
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
