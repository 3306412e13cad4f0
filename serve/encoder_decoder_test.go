package serve_test

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/testing/decodertest"
	"github.com/skiff/skiff/serve"
	"github.com/skiff/skiff/task"
)

func TestAnEncoderDecoderCompletesWithItsOwnBeams(t *testing.T) {
	m := load(t, decodertest.RandomT5(t, decodertest.Settings{"num_beams": 3, "max_length": 21}))
	s, err := serve.New(map[string]serve.Model{"t5": m}, serve.Config{Logger: slog.New(slog.DiscardHandler)})
	check(t, err)
	var want strings.Builder
	for token, err := range m.Generator.Generate(t.Context(), "second", task.Sampling{Beams: 3, MaxTokens: 20}) {
		check(t, err)
		want.WriteString(token.Text)
	}
	for _, stream := range []string{"false", "true"} {
		got := texts(t, s, `{"prompt": ["first", "second"], "stream": `+stream+`}`)
		if len(got) != 2 || got[1] != want.String() {
			t.Errorf("with stream %s: got %q, want %q last", stream, got, &want)
		}
	}
	expect(t, call(t.Context(), s, complete, `{"prompt": ""}`), 400, "empty")
	chat := `{"messages": [{"role": "user", "content": "a"}]}`
	expect(t, call(t.Context(), s, "/v1/chat/completions", chat), 400, "chat template")
}

func TestT5sEncoderIsServedAsAnEmbedder(t *testing.T) {
	m := load(t, decodertest.RandomT5(t, decodertest.Settings{"architectures": []string{"T5EncoderModel"}}))
	if m.Embedder == nil || m.Generator != nil {
		t.Errorf("got %+v", m)
	}
}
