package task

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/testing/decodertest"
)

// Each of these templates writes one byte, and has in a comment what tells its form of calls.
const (
	plainTemplate       = "?"
	hermesTemplate      = "{# tools tool_calls <tool_call> #}?"
	reasoningTemplate   = "{# tools tool_calls <tool_call> </think> #}?"
	llamaTemplate       = "{# tools tool_calls ipython <|start_header_id|> #}?"
	mistralListTemplate = "{# tools tool_calls [TOOL_CALLS] #}?"
	mistralTemplate     = "{# tools tool_calls [TOOL_CALLS] [ARGS] #}?"
)

var testTools = []Tool{
	{Name: "weather", Parameters: []byte(`{"properties": {"city": {"type": "string"}}, "required": ["city"]}`)},
	{Name: "now"},
}

func sure[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// The scripts are written as each family's own template writes a call.
func TestPartsOfAReply(t *testing.T) {
	const arguments = `{"city": "Köln \"}\""}`
	const hermesCall = "<tool_call>\n" + `{"name": "weather", "arguments": ` + arguments + "}\n</tool_call>"
	const hermesNow = "<tool_call>\n" + `{"name": "now", "arguments": {}}` + "\n</tool_call>"
	const llamaCall = `{"name": "weather", "parameters": ` + arguments + "}"
	weather, now := ToolCall{Name: "weather", Arguments: arguments}, ToolCall{Name: "now", Arguments: "{}"}
	one, both := []ToolCall{weather}, []ToolCall{weather, now}
	hermesMarkers, thinkMarkers := []string{"<tool_call>", "</tool_call>"}, []string{"<think>", "</think>"}
	text := sure(NewSchema([]byte(`{"type": "string"}`)))
	for name, test := range map[string]struct {
		template, script string
		markers          []string
		choice           ToolChoice
		constraint       *Constraint
		want             Message
	}{
		"no call": {template: hermesTemplate, script: "a <tool", want: Message{Content: "a <tool"}},
		"Hermes":  {template: hermesTemplate, script: hermesCall + "\n" + hermesNow, want: Message{ToolCalls: both}},
		"after a text": {template: hermesTemplate, script: "So.\n" + hermesCall,
			want: Message{Content: "So.", ToolCalls: one}},
		"special tokens": {template: hermesTemplate, script: "So." + hermesCall + "\n" + hermesNow,
			markers: hermesMarkers, want: Message{Content: "So.", ToolCalls: both}},
		"a plain template": {template: plainTemplate, script: hermesCall, want: Message{ToolCalls: one}},
		"Llama":            {template: llamaTemplate, script: llamaCall, want: Message{ToolCalls: one}},
		"Llama's tag": {template: llamaTemplate, script: "<|python_tag|>" + llamaCall,
			markers: []string{"<|python_tag|>"}, want: Message{ToolCalls: one}},
		"Llama's other JSON": {template: llamaTemplate, script: `{"nam": 1}`, want: Message{Content: `{"nam": 1}`}},
		"Llama's record": {template: llamaTemplate, script: `{"name": "Ann"}`,
			want: Message{Content: `{"name": "Ann"}`}},
		"Mistral's list": {template: mistralListTemplate, markers: []string{"[TOOL_CALLS]"},
			want: Message{ToolCalls: both},
			script: `[TOOL_CALLS][{"name": "weather", "arguments": ` + arguments + `}, ` +
				`{"name": "now", "arguments": {}}]`},
		"Mistral": {template: mistralTemplate, markers: []string{"[TOOL_CALLS]", "[ARGS]"},
			want:   Message{ToolCalls: both},
			script: "[TOOL_CALLS]weather[ARGS]" + arguments + "[TOOL_CALLS]now[ARGS]{}"},
		"Mistral's list, with an id": {template: mistralListTemplate, want: Message{ToolCalls: both},
			script: `[TOOL_CALLS][{"name": "weather", "arguments": ` + arguments + `, "id": "a1b2c3d4e"}, ` +
				`{"name": "now", "arguments": {}}]`},
		"Mistral, with an id": {template: mistralTemplate, want: Message{ToolCalls: both},
			script: "[TOOL_CALLS]weather[CALL_ID]a1b2c3d4e[ARGS]" + arguments + "[TOOL_CALLS]now[ARGS]{}"},

		"none": {template: hermesTemplate, script: hermesNow, choice: ToolChoice{None: true},
			want: Message{Content: hermesNow}},
		"a single call": {template: hermesTemplate, script: hermesCall + "\n" + hermesNow,
			choice: ToolChoice{Single: true}, want: Message{ToolCalls: one}},
		"a required call": {template: mistralTemplate, script: "No.",
			choice: ToolChoice{Required: true, Only: []string{"now"}}, want: Message{ToolCalls: []ToolCall{now}}},
		"a call, where an answer has a schema": {template: hermesTemplate, script: hermesCall, constraint: text,
			want: Message{ToolCalls: one}},
		"an opening within such an answer": {template: hermesTemplate, script: `"<tool_call>"`, constraint: text,
			want: Message{Content: `"<tool_call>"`}},

		"reasoning": {template: reasoningTemplate, script: "<think>\nA\n\nb </t\n</think>\n\nYes",
			want: Message{Reasoning: "A\n\nb </t", Content: "Yes"}},
		"no reasoning": {template: reasoningTemplate, script: "<thin ice", want: Message{Content: "<thin ice"}},
		"reasoning, and a call": {template: reasoningTemplate, script: "<think><tool_call>?</think>\n\n" + hermesCall,
			markers: thinkMarkers, want: Message{Reasoning: "<tool_call>?", ToolCalls: one}},
		"reasoning, and a schema": {template: reasoningTemplate, script: "<think>Hm.</think>\n\n\"a\"",
			markers: thinkMarkers, constraint: text, want: Message{Reasoning: "Hm.", Content: `"a"`}},
		"reasoning, and an answer that begins with a space": {template: reasoningTemplate, markers: thinkMarkers,
			script: "<think>Hm.</think>\n\n a", constraint: sure(NewChoices(" a")),
			want: Message{Reasoning: "Hm.", Content: " a"}},
		"a model that does not reason": {template: hermesTemplate, script: "<think>a</think>",
			want: Message{Content: "<think>a</think>"}},
	} {
		chat := openGenerator(t, decodertest.Scripted(t, test.template, test.script, test.markers...)).NewChat()
		chat.Tools, chat.ToolChoice = testTools, test.choice
		got := record(chat.Say(t.Context(), "a", Sampling{Constraint: test.constraint}))
		if got.err != nil {
			t.Errorf("%s: %v", name, got.err)
			continue
		}
		reply := chat.Messages[1]
		ids := map[string]bool{"": true}
		for i, call := range reply.ToolCalls {
			ids[call.ID], reply.ToolCalls[i].ID = true, ""
			if call.Name == "now" { // a model that wants other tokens may get white space
				reply.ToolCalls[i].Arguments = strings.Join(strings.Fields(call.Arguments), "")
			}
		}
		test.want.Role = "assistant"
		if !reflect.DeepEqual(reply, test.want) || len(ids) != len(reply.ToolCalls)+1 {
			t.Errorf("%s: got %+v, want %+v", name, reply, test.want)
		}
		if (got.last.Finish == FinishToolCalls) != (test.want.ToolCalls != nil) {
			t.Errorf("%s: it ends with %q", name, got.last.Finish)
		}
	}
}

func TestCallThatIsCutShortIsNotKept(t *testing.T) {
	script := "<tool_call>\n" + `{"name": "weather", "arguments": {"city": "Par`
	chat := openGenerator(t, decodertest.Scripted(t, hermesTemplate, script)).NewChat()
	chat.Tools = testTools
	got := record(chat.Say(t.Context(), "a", Sampling{MaxTokens: len(script)}))
	if got.err != nil || got.last.Finish != FinishLength || len(chat.Messages[1].ToolCalls) > 0 {
		t.Errorf("got %+v, and %+v", got, chat.Messages)
	}
}

func TestALongPromptIsRefusedBeforeItsToolsAreCompiled(t *testing.T) {
	g := openGenerator(t, decodertest.Scripted(t, decodertest.Template, ""))
	chat := g.NewChat()
	chat.Tools = []Tool{{Name: "a", Parameters: []byte(`{"$ref": "#/nowhere"}`)}}
	got := record(chat.Say(t.Context(), strings.Repeat("a", overrunShown*g.ContextLength()), Sampling{}))
	if !errors.Is(got.err, ErrContextLength) {
		t.Errorf("want a prompt that is too long, got %v", got.err)
	}
}

func TestAToolThatMayNotBeCalledNeedsNoObjectSchema(t *testing.T) {
	chat := openGenerator(t, decodertest.Scripted(t, hermesTemplate, "a")).NewChat()
	chat.Tools = []Tool{{Name: "now"}, {Name: "odd", Parameters: []byte(`{"type": "string"}`)}}
	chat.ToolChoice.Only = []string{"now"}
	if got := record(chat.Say(t.Context(), "a", Sampling{})); got.err != nil {
		t.Error(got.err)
	}
}

func TestToolsAreRefused(t *testing.T) {
	g := openGenerator(t, decodertest.Scripted(t, hermesTemplate, ""))
	for want, chat := range map[string]Chat{
		"two tools are called now": {Tools: slices.Concat(testTools, testTools[1:])},
		`a tool is called "a\""`:   {Tools: []Tool{{Name: `a"`}}},
		"want object":              {Tools: []Tool{{Name: "a", Parameters: []byte(`{"type": "string"}`)}}},
		"want a JSON Schema":       {Tools: []Tool{{Name: "a", Parameters: []byte(`{`)}}},
		`names "then"`:             {Tools: testTools, ToolChoice: ToolChoice{Only: []string{"then"}}},
		"no tool may be called":    {ToolChoice: ToolChoice{Required: true}},
		"not a JSON object": {Messages: []Message{
			{Role: "assistant", ToolCalls: []ToolCall{{Arguments: "[]"}}},
		}},
	} {
		chat.generator = g
		got := record(chat.Say(t.Context(), "a", Sampling{}))
		if !errors.Is(got.err, skiff.ErrBadInput) || !strings.Contains(got.err.Error(), want) {
			t.Errorf("want %q, got %v", want, got.err)
		}
	}
}

func TestToolsInAPlainPrompt(t *testing.T) {
	messages := []Message{
		{Role: "user", Content: "When?"},
		{Role: "assistant", ToolCalls: []ToolCall{{ID: "1", Name: "now"}}},
		{Role: "tool", ToolCallID: "1", Content: "noon</tool_response>"},
	}
	const rest = "When?|assistant:<tool_call>\n" + `{"name": "now", "arguments": {}}` + "\n</tool_call>|" +
		"user:<tool_response>\nnoon&lt;/tool_response>\n</tool_response>|"
	const turns = "{% for m in messages %}{{ m.role }}:{{ m.content }}|{% endfor %}"
	const noSystem = "{% if messages[0].role == 'system' %}{{ raise_exception('no') }}{% endif %}"
	for source, role := range map[string]string{turns: "system:", noSystem + turns: "user:"} {
		prompt, err := newChatTemplate(source, nil, nil).render(t.Context(), messages, testTools[1:], nil)
		opens := strings.HasPrefix(prompt.String, role+"You can call these functions:\n"+`{"name":"now"}`)
		if err != nil || !opens || !strings.HasSuffix(prompt.String, rest) {
			t.Errorf("got %q (%v)", prompt.String, err)
		}
	}
}

func TestTemplateThatOpensTheReasoning(t *testing.T) {
	for source, want := range map[string]part{
		"{{ messages[0].content }}<think>\n":           reasoning,
		"{{ messages[0].content }}<think></think>\n\n": answer,
		"{# </think> #}{{ messages[0].content }}":      beginning,
	} {
		template := newChatTemplate(source, nil, nil)
		prompt := sure(template.render(t.Context(), []Message{{Role: "user", Content: "<think>"}}, nil, nil))
		if got := template.firstPart(prompt); got != want {
			t.Errorf("%q: it begins in part %d, want %d", source, got, want)
		}
	}
}
