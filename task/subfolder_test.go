package task

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skiff/skiff/hub"
	tiny "github.com/skiff/skiff/internal/testing/checkpointtest"
	"github.com/skiff/skiff/internal/testing/testenv"
)

// hubOf serves files as every repository's.
func hubOf(t *testing.T, contents files) Option {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, revisionAndName, _ := strings.Cut(r.URL.Path, "/resolve/")
		_, name, _ := strings.Cut(revisionAndName, "/")
		w.Header().Set("X-Repo-Commit", strings.Repeat("a", 40))
		text, found := contents[name]
		if !found {
			w.Header().Set("X-Error-Code", "EntryNotFound")
			w.WriteHeader(http.StatusNotFound)
			return
		}
		w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256([]byte(text))))
		http.ServeContent(w, r, name, time.Time{}, strings.NewReader(text))
	}))
	t.Cleanup(server.Close)
	t.Setenv("HF_HUB_OFFLINE", "0")
	client, err := hub.New(hub.WithEndpoint(server.URL), hub.WithToken(""), hub.WithCache(t.TempDir()))
	must(t, err)
	return WithHub(client)
}

func TestATransformerMayLieInASubfolder(t *testing.T) {
	beside, nested := pooledBy(`{"pooling_mode": "max"}`), pooledBy(`{"pooling_mode": "max"}`)
	nested["modules.json"] = strings.Replace(nested["modules.json"], `"path": ""`, `"path": "0_Transformer"`, 1)
	network := tiny.Critic()
	network["config.json"] = tiny.CriticConfig(`, "architectures": ["BertModel"]`)
	network["sentence_bert_config.json"] = `{"max_seq_length": 5}`
	for name, text := range network {
		beside[name] = text
		nested["0_Transformer/"+name] = text
	}
	want, err := open(t, testenv.Folder(t, beside)).EmbedQuery(t.Context(), "good")
	must(t, err)
	dir := testenv.Folder(t, nested)
	places := map[string]Option{dir: nil, "in/model": inMemory(t, dir), "hf:org/name": hubOf(t, nested)}
	for name, option := range places {
		e, err := NewEmbedder(t.Context(), name, option)
		must(t, err)
		got, err := e.EmbedQuery(t.Context(), "good")
		if err != nil || !slices.Equal(got, want) || e.MaxLength() != 5 {
			t.Errorf("%s: got %v, %v and the limit %d; want %v", name, got, err, e.MaxLength(), want)
		}
		must(t, e.Close())
	}
}
