package task

import (
	"cmp"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/generate/grammar"
)

var templateFolder = flag.String("templates", "", "a folder of *.jinja chat templates, whose calls to check")

const templateWithTools = `{% for tool in tools %}{{ tool.function | tojson }}{% endfor %}` +
	`{% for m in messages %}{{ m.content }}{% for call in m.tool_calls or [] %}` + "<tool_call>\n" +
	`{{ call.function | tojson }}` + "\n</tool_call>{% endfor %}{% endfor %}"

// A model writes calls as its template does, so the grammar must allow what the template makes of one.
func TestGrammarsAllowTheCallsThatTemplatesWrite(t *testing.T) {
	sources := map[string]string{"ours": templateWithTools}
	for _, path := range sure(filepath.Glob(filepath.Join(*templateFolder, "*.jinja"))) {
		sources[filepath.Base(path)] = string(sure(os.ReadFile(path)))
	}
	messages := []Message{
		{Role: "user", Content: "Is it warm?"},
		{Role: "assistant", ToolCalls: []ToolCall{{ID: "call_1", Name: "weather", Arguments: `{"city":"Köln"}`}}},
		{Role: "tool", ToolCallID: "call_1", Content: "21 degrees"},
	}
	tools := sure(callables(t.Context(), testTools, ToolChoice{}))
	for name, source := range sources {
		template := newChatTemplate(source, map[string]string{"bos_token": "<s>", "eos_token": "</s>"}, nil)
		if _, err := template.render(t.Context(), messages[:1], nil, nil); err != nil && name != "ours" {
			t.Logf("%s refuses even a chat with no tools: %v", name, err)
			continue
		}
		prompt, err := template.render(t.Context(), messages, testTools, nil)
		if err != nil || !strings.Contains(prompt.String, "21 degrees") || !strings.Contains(prompt.String, "now") {
			t.Errorf("%s: a tool or a result is missing from %q (%v)", name, prompt.String, err)
			continue
		}
		calls := cmp.Or(template.calls, hermesForm).grammar(tools, true, true)
		_, afterQuestion, _ := strings.Cut(prompt.String, "Is it warm?")
		if !containsMatch(afterQuestion, calls) {
			t.Errorf("%s: no call is allowed in %q", name, afterQuestion)
		}
	}
}

func TestTemplatesWithOtherCallsGetThePlainPrompt(t *testing.T) {
	for _, source := range []string{
		"tools <tool_call>", // it tells of tools, but would drop the calls that were made
		"tools tool_calls <tool_call> <invoke name=",
		"tools tool_calls ipython <|start_header_id|> <function=",
	} {
		if form := callFormOf(source); form != nil {
			t.Errorf("%q has the form %+v", source, form)
		}
	}
}

func containsMatch(text string, g *grammar.Grammar) bool {
	vocabulary := grammar.NewVocabulary(nil)
	for start := range text {
		matcher := g.Start(vocabulary)
		for at := start; at < len(text) && matcher.Accept([]byte{text[at]}); at++ {
			if matcher.CanEnd() {
				return true
			}
		}
	}
	return false
}
