package serve_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skiff/skiff/internal/exec"
	"github.com/skiff/skiff/internal/generate"
	"github.com/skiff/skiff/internal/testing/decodertest"
	"github.com/skiff/skiff/serve"
	"github.com/skiff/skiff/task"
)

// randomServer has only a model that never ends a text.
func randomServer(t *testing.T, config serve.Config) (*serve.Server, *task.Generator) {
	m := load(t, decodertest.Random(t, nil))
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	s, err := serve.New(map[string]serve.Model{"random": m}, config)
	check(t, err)
	return s, m.Generator
}

type completion struct {
	Choices []struct {
		Index    int
		Text     string
		Logprobs struct {
			Values []float64 `json:"token_logprobs"`
		}
	}
}

// completions returns a whole reply, or the chunks of a stream.
func completions(t *testing.T, s http.Handler, body string) (all []completion) {
	t.Helper()
	w := call(t.Context(), s, complete, body)
	expect(t, w, 200)
	for event := range strings.SplitSeq(w.Body.String(), "\n\n") {
		if data := strings.TrimPrefix(event, "data: "); data != "" && data != "[DONE]" {
			var c completion
			check(t, json.Unmarshal([]byte(data), &c))
			all = append(all, c)
		}
	}
	return all
}

func texts(t *testing.T, s http.Handler, body string) (byIndex []string) {
	t.Helper()
	for _, c := range completions(t, s, body) {
		for _, choice := range c.Choices {
			for len(byIndex) <= choice.Index {
				byIndex = append(byIndex, "")
			}
			byIndex[choice.Index] += choice.Text
		}
	}
	return byIndex
}

func TestSeededChoicesDifferAndRepeat(t *testing.T) {
	s, _ := randomServer(t, serve.Config{})
	const settings = `"temperature":2,"max_tokens":24`
	whole := texts(t, s, `{"prompt":["a","a"],"n":6,"seed":1,`+settings+`}`)
	streamed := texts(t, s, `{"prompt":["a","a"],"n":6,"seed":1,"stream":true,`+settings+`}`)
	if !slices.Equal(whole, streamed) {
		t.Errorf("whole: %q\nstreamed: %q", whole, streamed)
	}
	if alone := texts(t, s, `{"prompt":"a","seed":1,`+settings+`}`); alone[0] != whole[0] {
		t.Errorf("the first choice is %q, and alone %q", whole[0], alone[0])
	}
	all := append(whole, texts(t, s, `{"prompt":"a","n":6,"seed":2,`+settings+`}`)...)
	slices.Sort(all)
	if distinct := len(slices.Compact(all)); distinct != 18 {
		t.Errorf("%d of 18 choices are distinct", distinct)
	}
}

func TestEachPromptGetsTheLibrarysAnswer(t *testing.T) {
	s, generator := randomServer(t, serve.Config{})
	prompts := strings.Fields("one two three four five six seven eight nine ten eleven")
	list, err := json.Marshal(prompts)
	check(t, err)
	const settings = `"max_tokens":40,"frequency_penalty":0.5,"presence_penalty":-1,` +
		`"logit_bias":{"97":0.25},"logprobs":0`
	reply := completions(t, s, fmt.Sprintf(`{"prompt":%s,%s}`, list, settings))[0]
	sampling := task.Sampling{
		MaxTokens: 40, FrequencyPenalty: 0.5, PresencePenalty: -1,
		LogitBias: map[int64]float64{97: 0.25}, Logprobs: true,
	}
	for i, prompt := range prompts {
		var text string
		var values []float64
		for token, err := range generator.Generate(t.Context(), prompt, sampling) {
			check(t, err)
			text += token.Text
			values = append(values, token.Logprobs.Value)
		}
		if got := reply.Choices[i]; got.Text != text || !slices.Equal(got.Logprobs.Values, values) {
			t.Errorf("%s: got %+v, want %q %v", prompt, got, text, values)
		}
	}
}

// No text goes on until all have started, which must not leave those that have holding all the room.
func TestPromptsThatDoNotFitTheCacheTogether(t *testing.T) {
	var prompts []string
	for _, letter := range "abcdefgh" {
		prompts = append(prompts, strings.Repeat(string(letter), 1200))
	}
	body := `{"max_tokens":30,"prompt":["` + strings.Join(prompts, `","`) + `"]}`
	tight, _ := randomServer(t, serve.Config{MemoryLimit: 5 * mib})
	roomy, _ := randomServer(t, serve.Config{})
	if got, want := texts(t, tight, body), texts(t, roomy, body); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// leaver is a client that leaves at its first event.
type leaver struct {
	*httptest.ResponseRecorder
	leave func()
}

func (l leaver) Flush() { l.leave() }

func TestAClientThatLeavesEndsAllItsChoices(t *testing.T) {
	var log bytes.Buffer
	s, _ := randomServer(t, serve.Config{Logger: slog.New(slog.NewTextHandler(&log, nil))})
	ctx, leave := context.WithCancel(t.Context())
	body := strings.NewReader(`{"prompt":"secret","n":20,"max_tokens":2000,"stream":true}`)
	r := httptest.NewRequestWithContext(ctx, http.MethodPost, complete, body)
	s.ServeHTTP(leaver{httptest.NewRecorder(), leave}, r)
	await(t, s, "skiff_request_memory_bytes 0") // the cache is on it while any text goes on
	await(t, s, `skiff_requests_total{code="499",model="random",route="/v1/completions"} 1`)
	if strings.Contains(log.String(), "secret") {
		t.Errorf("the log is\n%s", &log)
	}
}

func TestAWholeReplyIsChargedAsItGrows(t *testing.T) {
	s, _ := randomServer(t, serve.Config{MemoryLimit: 8 * mib})
	const request = `{"prompt":"a","n":8,"max_tokens":100,"logprobs":20,"stream":%v}`
	expect(t, call(t.Context(), s, complete, fmt.Sprintf(request, false)), 413, "over 2 MiB", "or for a stream")
	expect(t, call(t.Context(), s, complete, fmt.Sprintf(request, true)), 200, "[DONE]")
	await(t, s, "skiff_request_memory_bytes 0")
}

func TestSchemasAreChargedWhatTheyCompileTo(t *testing.T) {
	s, _ := randomServer(t, serve.Config{MemoryLimit: 8 * mib})
	for _, field := range []string{
		`"guided_json":%s`, `"tools":[{"type":"function","function":{"name":"f","parameters":%s}}]`,
	} {
		request := `{` + hello + `,"max_tokens":1,` + field + `}`
		const schema = `{"properties":{"x":{"pattern":"^[ab]*a[ab]{%d}$"}}}`
		expect(t, call(t.Context(), s, chat, fmt.Sprintf(request, fmt.Sprintf(schema, 2))), 200)
		expect(t, call(t.Context(), s, chat, fmt.Sprintf(request, fmt.Sprintf(schema, 12))), 413, "simpler schemas")
	}
	await(t, s, "skiff_request_memory_bytes 0")
}

func TestCachedTokensDoNotTellWhereAPromptDiffers(t *testing.T) {
	s, _ := randomServer(t, serve.Config{})
	const secret = "The password of the vault is 1234, and nobody must know."
	ask := func(prompt string) *httptest.ResponseRecorder {
		return call(t.Context(), s, complete, `{"max_tokens":1,"prompt":"`+prompt+`"}`)
	}
	expect(t, ask(secret), 200, `"cached_tokens":0`)
	for known, want := range map[int]int{15: 0, 16: 16, 31: 16, 33: 32} {
		expect(t, ask(secret[:known]+"#"), 200, fmt.Sprintf(`"cached_tokens":%d}`, want))
	}
}

func TestTimeoutSparesAStreamWhosePromptIsBeingComputed(t *testing.T) {
	const timeout = time.Second
	s, generator := randomServer(t, serve.Config{Timeout: timeout})
	// Another text slows the passes that it shares, which then take 16 tokens of a prompt each.
	ctx, stop := context.WithTimeout(t.Context(), timeout*3/2)
	defer stop()
	dawdle := func(e exec.Event) {
		if e.Origin == "layers.0.self_attn" && e.Op == "SequenceAttention" {
			time.Sleep(timeout / 10)
		}
	}
	slowed := generate.WithSettings(ctx, generate.Settings{Observe: dawdle, NoDrafts: true})
	next, leave := iter.Pull2(generator.Generate(slowed, "b", task.Sampling{}))
	_, err, _ := next()
	check(t, err)
	context.AfterFunc(ctx, leave)

	body := `{"stream":true,"max_tokens":1,"prompt":"` + strings.Repeat("a", 1000) + `"}`
	expect(t, call(t.Context(), s, complete, body), 200, "[DONE]")
	if ctx.Err() == nil {
		t.Error("the prompt took less than the timeout")
	}
}
