package serve

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"math"
	"net/http"
	"net/http/httptest"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/skiff/skiff/task"
)

// script is a reply with every part, which no tiny model would write.
var script = []task.Token{
	{},
	{Reasoning: "Hm"},
	{Reasoning: ".", Text: "One"},
	{Text: " moment."},
	{ToolCall: &task.ToolCallDelta{ID: "1", Name: "f"}},
	{ToolCall: &task.ToolCallDelta{Arguments: `{}`}},
	{ToolCall: &task.ToolCallDelta{Index: 1, ID: "2", Name: "g", Arguments: `{`}},
	{ToolCall: &task.ToolCallDelta{Index: 1, Arguments: `}`}, Finish: task.FinishToolCalls},
}

func scripted(script []task.Token, end func() error) sequence {
	return sequence{begin: func(context.Context) tokens {
		return func(yield func(task.Token, error) bool) {
			for i, token := range script {
				token.Usage = task.Usage{Prompt: 50, Cached: 47, Generated: i + 1}
				if !yield(token, nil) {
					return
				}
			}
			if end != nil {
				yield(task.Token{}, end())
			}
		}
	}}
}

// play returns the body that a route writes for a sequence.
func play(t *testing.T, path string, stream bool, s sequence) string {
	t.Helper()
	server, err := New(nil, Config{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	request := &generationRequest{n: 1, stream: stream, model: &served{name: "m"}}
	handle := func(x *exchange) error {
		var w writer = x.newChoiceWriter(request, chatForm, []choice{&chatChoice{}})
		if path == "/v1/responses" {
			w = x.newResponseWriter(stream, nil)
		}
		return x.generate(request, []sequence{s}, w)
	}
	w := httptest.NewRecorder()
	r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, path, nil)
	server.answer(route{method: http.MethodPost, handle: handle}, w, r)
	return w.Body.String()
}

func wantInOrder(t *testing.T, body string, parts ...string) {
	t.Helper()
	rest := body
	for _, part := range parts {
		var found bool
		_, rest, found = strings.Cut(rest, part)
		if !found {
			t.Fatalf("%s is missing, or out of order, in\n%s", part, body)
		}
	}
}

func TestChatWithEveryPart(t *testing.T) {
	wantInOrder(t, play(t, "/v1/chat/completions", false, scripted(script, nil)),
		`"finish_reason":"tool_calls"`, `"content":"One moment.","reasoning_content":"Hm."`,
		`{"function":{"arguments":"{}","name":"f"},"id":"1","type":"function"}`,
		`{"function":{"arguments":"{}","name":"g"},"id":"2","type":"function"}`,
		`"completion_tokens":8,"completion_tokens_details":{"reasoning_tokens":3},"prompt_tokens":50`)
	wantInOrder(t, play(t, "/v1/chat/completions", true, scripted(script, nil)),
		`"delta":{"content":"","role":"assistant"}`,
		`"delta":{"reasoning_content":"Hm"}`,
		`"delta":{"content":"One","reasoning_content":"."}`,
		`"delta":{"content":" moment."}`,
		`"delta":{"tool_calls":[{"function":{"arguments":"","name":"f"},"id":"1","index":0,"type":"function"}]}`,
		`"delta":{"tool_calls":[{"function":{"arguments":"{}"},"index":0}]}`,
		`"delta":{"tool_calls":[{"function":{"arguments":"{","name":"g"},"id":"2","index":1,"type":"function"}]}`,
		`"delta":{"tool_calls":[{"function":{"arguments":"}"},"index":1}]},"finish_reason":null`,
		`"delta":{},"finish_reason":"tool_calls"`, "[DONE]")
}

type responseEvent struct {
	Type     string
	Number   int `json:"sequence_number"`
	Response json.RawMessage
}

// responseEvents returns their names without "response.", and the last of them.
func responseEvents(t *testing.T, stream string) (names string, last responseEvent) {
	t.Helper()
	for i, text := range strings.Split(strings.TrimSpace(stream), "\n\n") {
		nameLine, data, _ := strings.Cut(text, "\ndata: ")
		err := json.Unmarshal([]byte(data), &last)
		if err != nil || last.Number != i || nameLine != "event: "+last.Type {
			t.Fatalf("event %d is %s: %v", i, text, err)
		}
		names += strings.TrimPrefix(last.Type, "response.") + " "
	}
	return strings.TrimSpace(names), last
}

func TestResponseWithEveryPart(t *testing.T) {
	names, last := responseEvents(t, play(t, "/v1/responses", true, scripted(script, nil)))
	want := strings.Fields(`created in_progress
		output_item.added content_part.added reasoning_text.delta reasoning_text.delta
		reasoning_text.done content_part.done output_item.done
		output_item.added content_part.added output_text.delta output_text.delta
		output_text.done content_part.done output_item.done
		output_item.added function_call_arguments.delta function_call_arguments.done output_item.done
		output_item.added function_call_arguments.delta function_call_arguments.delta
		function_call_arguments.done output_item.done
		completed`)
	if names != strings.Join(want, " ") {
		t.Errorf("the events are %s", names)
	}
	whole := play(t, "/v1/responses", false, scripted(script, nil))
	varying := regexp.MustCompile(`_[A-Z2-7]{26}|_at":\d+`)
	if varying.ReplaceAllString(whole, "") != varying.ReplaceAllString(string(last.Response), "") {
		t.Errorf("whole: %s\nstreamed: %s", whole, last.Response)
	}
	wantInOrder(t, whole, `"text":"Hm.","type":"reasoning_text"`, `"text":"One moment."`,
		`"arguments":"{}","call_id":"1"`, `"arguments":"{}","call_id":"2"`,
		`"cached_tokens":32`, `"reasoning_tokens":3`)
}

func TestResponseThatIsCutShort(t *testing.T) {
	names, last := responseEvents(t, play(t, "/v1/responses", true, scripted(script[:7], nil)))
	wantInOrder(t, names, "function_call_arguments.done output_item.done incomplete")
	wantInOrder(t, string(last.Response), `"reason":"max_output_tokens"`,
		`"name":"f","status":"completed"`, `"name":"g","status":"incomplete"`, `"output_tokens":7`)
}

func TestAnEmptyResponseHasAMessage(t *testing.T) {
	body := play(t, "/v1/responses", false, scripted([]task.Token{{Finish: task.FinishStop}}, nil))
	wantInOrder(t, body, `"text":"","type":"output_text"`, `"status":"completed","type":"message"`)
}

func TestFailureAfterTheFirstToken(t *testing.T) {
	for _, end := range []func() error{func() error { return errors.New("broken") }, func() error { panic("broken") }} {
		failing := scripted(script[:4], end)
		wantInOrder(t, play(t, "/v1/chat/completions", false, failing), `{"error":`, "broken", "server_error")
		wantInOrder(t, play(t, "/v1/chat/completions", true, failing), "moment", `data: {"error":`, "broken")
		names, last := responseEvents(t, play(t, "/v1/responses", true, failing))
		wantInOrder(t, names, "output_text.delta failed")
		wantInOrder(t, string(last.Response), `"code":"server_error"`, "broken", `"One moment."`, `"status":"failed"`)
	}
}

func TestAnImpossibleTokenHasAFiniteLogprob(t *testing.T) {
	if got := withBytes(task.Logprob{Value: math.Inf(-1)}); got.Value != -9999 || got.Bytes == nil {
		t.Errorf("got %+v", got)
	}
}

func TestInputItemsBecomeMessages(t *testing.T) {
	input := &responseInput{maxParts: 2}
	err := input.read("input", json.RawMessage(`[
		{"role": "developer", "content": "Be kind."},
		{"type": "message", "role": "user", "content": [{"type": "input_text", "text": "a"}, "b"]},
		{"type": "reasoning", "id": "rs_1", "summary": [], "content": [{"type": "reasoning_text", "text": "Hm."}]},
		{"role": "assistant", "status": "completed", "content": [{"type": "output_text", "text": "Wait."}]},
		{"type": "function_call", "call_id": "1", "name": "f", "arguments": "{}"},
		{"type": "function_call", "call_id": "2", "name": "g", "arguments": "{}"},
		{"type": "function_call_output", "call_id": "1", "output": "c"},
		{"type": "function_call_output", "call_id": "2", "output": [{"type": "input_text", "text": "d"}]},
		{"role": "assistant", "content": "Done."}]`))
	calls := []task.ToolCall{{ID: "1", Name: "f", Arguments: "{}"}, {ID: "2", Name: "g", Arguments: "{}"}}
	want := []task.Message{
		{Role: "system", Content: "Be brief.\n\nBe kind."},
		{Role: "user", Content: "a\nb"},
		{Role: "assistant", Content: "Wait.", Reasoning: "Hm.", ToolCalls: calls},
		{Role: "tool", Content: "c", ToolCallID: "1"},
		{Role: "tool", Content: "d", ToolCallID: "2"},
		{Role: "assistant", Content: "Done."},
	}
	if got := input.messages(new("Be brief.")); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}
