package serve_test

import (
	"log/slog"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/testing/decodertest"
	"github.com/skiff/skiff/serve"
)

func whisper(t testing.TB) map[string]serve.Model {
	folder := decodertest.ScriptedWhisper(t, "<|de|>", "<0> a<50><75> b&c<150>")
	return map[string]serve.Model{"whisper-1": load(t, folder)}
}

func audioServer(t testing.TB, models map[string]serve.Model, config serve.Config) *serve.Server {
	config.Logger = slog.New(slog.DiscardHandler)
	s, err := serve.New(models, config)
	check(t, err)
	return s
}

const (
	transcriptions = "/v1/audio/transcriptions"
	formType       = "multipart/form-data; boundary=edge"
)

// form has names and values in turn.
func form(t testing.TB, fields ...string) string {
	var body strings.Builder
	w := multipart.NewWriter(&body)
	check(t, w.SetBoundary("edge"))
	for pair := range slices.Chunk(fields, 2) {
		check(t, w.WriteField(pair[0], pair[1]))
	}
	check(t, w.Close())
	return body.String()
}

func postForm(t *testing.T, s http.Handler, fields ...string) *httptest.ResponseRecorder {
	return call(t.Context(), s, transcriptions, form(t, fields...), "Content-Type", formType)
}

func TestTranscriptions(t *testing.T) {
	s := audioServer(t, whisper(t), serve.Config{})
	talk := string(decodertest.WAV(decodertest.Babble(3.5)))
	expect(t, postForm(t, s, "language", "", "file", talk, "model", "whisper-1"), 200, `"text":"a b\u0026c"`)
	await(t, s, `skiff_audio_seconds_total{model="whisper-1"} 3.5`)
	for _, c := range []struct {
		name, value string
		status      int
		want        string
	}{
		{"response_format", "text", 200, "a b&c\n"},
		{"response_format", "srt", 200, "2\n00:00:01,500 --> 00:00:03,000\nb&c\n"},
		{"response_format", "vtt", 200, "WEBVTT\n\n00:00:00.000 --> 00:00:01.000\na\n"},
		{"response_format", "verbose_json", 200, `"duration":3.5,"language":"german"`},
		{"stream", "true", 200, `data: {"delta":"a","type":"transcript.text.delta"}`},
		{"response_format", "diarized_json", 400, "want json, text"},
		{"timestamp_granularities[]", "word", 400, `\"word\" is not supported`},
		{"include[]", "logprobs", 400, `\"include\" is not supported`},
		{"temperature", "NaN", 400, "temperature"},
		{"language", "xx", 400, "xx"},
		{"prompt", strings.Repeat("a", 1<<17), 413, "prompt"},
		{"model", "other", 404, "whisper-1"},
		{"file", talk, 400, "several"},
	} {
		expect(t, postForm(t, s, "file", talk, c.name, c.value), c.status, c.want)
	}
	cut := talk[:len(talk)-400]
	expect(t, postForm(t, s, "file", cut), 400, "cut short")
	expect(t, postForm(t, s, "file", cut, "stream", "true"), 200, "text.delta", `data: {"error"`)
	expect(t, postForm(t, s, "file", "\xff\xf1"), 400, "AAC is not supported")
	expect(t, postForm(t, s, "model", "whisper-1"), 400, "file: want a recording")
	expect(t, call(t.Context(), s, transcriptions, "{}"), 400, "multipart/form-data")
	expect(t, call(t.Context(), s, transcriptions, form(t, "file", talk)[:999], "Content-Type", formType), 400, "form")
	expect(t, call(t.Context(), s, "/v1/completions", `{"model":"whisper-1","prompt":"a"}`), 400, "it can transcribe")
}

func TestTranscriptionsKeepToTheLimits(t *testing.T) {
	models := whisper(t)
	long := string(decodertest.WAV(decodertest.Babble(40)))
	expect(t, postForm(t, audioServer(t, models, serve.Config{MaxBody: 1 << 20}), "file", long), 413, "body")
	expect(t, postForm(t, audioServer(t, models, serve.Config{MemoryLimit: 17 << 20}), "file", long), 413, "memory")
	// This has room for some of the windows that could be under way.
	s := audioServer(t, models, serve.Config{MemoryLimit: 24 << 20})
	expect(t, postForm(t, s, "file", long), 200, `"seconds":40`)
	await(t, s, "skiff_request_memory_bytes 0")
}

func TestOpenAIAudioClient(t *testing.T) {
	runClient(t, "openai_audio_client.py", whisper(t), decodertest.WAV(decodertest.Babble(3.5)))
}

func FuzzAudioForm(f *testing.F) {
	s := audioServer(f, whisper(f), serve.Config{})
	f.Add(form(f, "file", string(decodertest.WAV(decodertest.Babble(0.01))), "temperature", "0.5", "stream", "false"))
	f.Fuzz(func(t *testing.T, body string) {
		if w := call(t.Context(), s, transcriptions, body, "Content-Type", formType); w.Code >= 500 {
			t.Errorf("got %d %s", w.Code, w.Body)
		}
	})
}
