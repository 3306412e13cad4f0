package serve_test

import (
	"log/slog"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/skiff/skiff/internal/testing/embedtest"
	"github.com/skiff/skiff/serve"
	"github.com/skiff/skiff/task"
)

func serving(t *testing.T, m serve.Model) *serve.Server {
	s, err := serve.New(map[string]serve.Model{"m": m}, serve.Config{Logger: slog.New(slog.DiscardHandler)})
	check(t, err)
	return s
}

func TestSparseVectors(t *testing.T) {
	s := serving(t, load(t, embedtest.SparseFolder(t, nil)))
	const a, c = `{"index":3,"value":0.6931472}`, `{"index":5,"value":1.3862944}` // ln 2 and ln 4
	many := `{"inputs":[` + strings.Repeat(`"a a a a",`, 100) + `"c"]}`
	for _, request := range []struct {
		body   string
		status int
		want   string
	}{
		{`{"inputs":"a"}`, 200, "[[" + a + "]]"},
		{`{"inputs":["c a",""],"truncation_direction":"Right"}`, 200, "[[" + a + "," + c + "],[]]"},
		{`{"inputs":"a","prompt_name":"query","truncate":false}`, 200, "[[" + a + "," + c + "]]"},
		{`{"inputs":"a a a a c"}`, 200, "[[" + a + "]]"},
		{many, 200, "[" + strings.Repeat("["+a+"],", 100) + "[" + c + "]]"},
		{`{"inputs":"a a a a c","truncate":false}`, 413, "inputs[0]: the text has too many tokens"},
		{`{"inputs":"a","prompt_name":"title"}`, 400, "no prompt"},
		{`{"inputs":"a","truncation_direction":"left"}`, 400, "truncation_direction"},
		{`{"inputs":[]}`, 400, "at least one text"},
	} {
		expect(t, call(t.Context(), s, "/embed_sparse", request.body), request.status, request.want)
	}
	expect(t, call(t.Context(), s, embed, `{"model":"m","input":"a"}`), 400, "give sparse vectors")
}

func TestRequestsForOtherVectorsAreNotMixed(t *testing.T) {
	dir := embedtest.Folder(t, map[string]string{
		"modules.json":                      `[{"path": "", "type": "sentence_transformers.models.Transformer"}]`,
		"config_sentence_transformers.json": `{"prompts": {"query": "c "}}`,
	})
	m, err := serve.Load(t.Context(), ".", task.WithFS(os.DirFS(dir)))
	check(t, err)
	defer m.Close()
	s := serving(t, m)
	var requests sync.WaitGroup
	for range 30 {
		for body, want := range map[string]string{
			`{"input":"a"}`: "[2,1,6]", `{"input":"a","dimensions":1}`: "[2]",
			`{"input":"a","prompt_name":"query"}`: "[2.75,1,11]",
		} {
			requests.Go(func() { expect(t, call(t.Context(), s, embed, body), 200, want) })
		}
	}
	requests.Wait()
}
