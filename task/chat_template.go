package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/generate/jinja"
	"github.com/skiff/skiff/tokenizer"
)

// chatTemplate writes messages as the text that a model was tuned on.
type chatTemplate struct {
	source string
	// parsed waits for its first use, so that a model whose template cannot
	// be read still continues texts.
	parsed func() (*jinja.Template, error)
	tokens map[string]string // such as eos_token
	// controls, if the model lists them, are the added tokens that a message must not pose as.
	controls []string
	// calls is how it writes those of tools, or nil if it has none that is known here.
	calls *callForm
}

// readChatTemplate returns nil for a model that has none.
func readChatTemplate(files *settingsReader, tokens map[string]string) *chatTemplate {
	var config struct {
		Template any      `json:"chat_template"`
		Controls []string `json:"chat_control_tokens"`
	}
	files.read("tokenizer_config.json", &config, false)
	source := cmp.Or(readTemplateFile(files), defaultTemplate(config.Template))
	return newChatTemplate(source, tokens, config.Controls)
}

// newChatTemplate returns nil for an empty source.
func newChatTemplate(source string, tokens map[string]string, controls []string) *chatTemplate {
	if source == "" {
		return nil
	}
	t := &chatTemplate{source: source, tokens: tokens, controls: controls, calls: callFormOf(source)}
	t.parsed = sync.OnceValues(func() (*jinja.Template, error) { return jinja.Parse(source) })
	return t
}

func readTemplateFile(files *settingsReader) string {
	path, err := files.site.Companion(files.ctx, "chat_template.jinja")
	if errors.Is(err, fs.ErrNotExist) {
		return ""
	}
	var lines []string
	if err == nil {
		lines, err = readLines(path)
	}
	if err != nil {
		files.failf("%w", err)
	}
	if lines == nil {
		return ""
	}
	return strings.Join(lines, "\n") + "\n"
}

// defaultTemplate takes one template, or a list of them with names.
func defaultTemplate(setting any) string {
	list, _ := setting.([]any)
	for _, item := range list {
		if named, _ := item.(map[string]any); named["name"] == "default" {
			setting = named["template"]
		}
	}
	source, _ := setting.(string)
	return source
}

// plainRole matches a role that may be part of a special token, as in Phi-3's <|user|>.
var plainRole = regexp.MustCompile(`^\w+$`)

// argumentNames are what transformers takes beside a template's variables, and not as one.
var argumentNames = []string{"messages", "chat_template", "continue_final_message"}

// markers returns those of its calls. The template may be nil.
func (t *chatTemplate) markers() []string {
	if t == nil {
		return nil
	}
	return cmp.Or(t.calls, hermesForm).markers
}

func (t *chatTemplate) reasons() bool { return strings.Contains(t.source, "think>") }

// firstPart returns the one that the reply to a prompt begins in. A template may open the reasoning, or close it too.
func (t *chatTemplate) firstPart(prompt jinja.Text) part {
	end := strings.TrimRightFunc(prompt.String, unicode.IsSpace)
	isOwn := len(prompt.Untrusted) == 0 || prompt.Untrusted[len(prompt.Untrusted)-1].End < len(end)
	switch {
	case !t.reasons(), isOwn && strings.HasSuffix(end, thinkClosing):
		return answer
	case isOwn && strings.HasSuffix(end, thinkOpening):
		return reasoning
	}
	return beginning
}

// render returns the prompt for the assistant's next turn.
func (t *chatTemplate) render(
	ctx context.Context, messages []Message, tools []Tool, given map[string]any,
) (jinja.Text, error) {
	usesTools := func(m Message) bool { return len(m.ToolCalls) > 0 }
	if t.calls != nil || len(tools) == 0 && !slices.ContainsFunc(messages, usesTools) {
		return t.run(ctx, messages, tools, given)
	}
	spelled := func(hasSystemRole bool) (jinja.Text, error) {
		plain, err := spellTools(messages, tools, hasSystemRole)
		if err != nil {
			return jinja.Text{}, engine.BadInput(err)
		}
		return t.run(ctx, plain, nil, given)
	}
	prompt, err := spelled(true)
	if errors.Is(err, engine.ErrBadInput) { // as some templates refuse a system message
		return spelled(false)
	}
	return prompt, err
}

func (t *chatTemplate) run(
	ctx context.Context, messages []Message, tools []Tool, given map[string]any,
) (jinja.Text, error) {
	template, err := t.parsed()
	if err != nil {
		return jinja.Text{}, fmt.Errorf("the chat template cannot be read: %w", err)
	}
	variables, err := t.variables(messages, tools, given)
	if err != nil {
		return jinja.Text{}, engine.BadInput(err)
	}
	prompt, err := template.Render(ctx, variables)
	outOfMemory := errors.Is(err, memory.ErrBusy) || errors.Is(err, memory.ErrTooLarge)
	if err != nil && ctx.Err() == nil && !outOfMemory {
		err = engine.BadInput(fmt.Errorf("the chat template refuses the messages: %w", err))
	}
	return prompt, err
}

func (t *chatTemplate) variables(messages []Message, tools []Tool, given map[string]any) (map[string]any, error) {
	if len(messages) == 0 {
		return nil, errors.New("there are no messages to reply to")
	}
	list := make([]any, len(messages))
	for i, m := range messages {
		if m.Role == "" {
			return nil, fmt.Errorf("message %d has no role", i)
		}
		message, err := t.message(m)
		if err != nil {
			return nil, fmt.Errorf("message %d: %w", i, err)
		}
		list[i] = message
	}
	variables := map[string]any{"messages": list, "add_generation_prompt": true, "tools": nil, "documents": nil}
	if len(tools) > 0 {
		variables["tools"] = toolValues(tools)
	}
	for name, token := range t.tokens {
		variables[name] = jinja.Trusted(token)
	}
	for name, value := range given {
		if slices.Contains(argumentNames, name) {
			return nil, fmt.Errorf("%q cannot be set as a variable of the chat template", name)
		}
		variables[name] = value
	}
	return variables, nil
}

// message returns one as transformers gives it to a template.
func (t *chatTemplate) message(m Message) (jinja.Object, error) {
	var role any = m.Role
	if plainRole.MatchString(m.Role) {
		role = jinja.Trusted(m.Role)
	}
	message := jinja.Object{{Key: "role", Value: role}, {Key: "content", Value: m.Content}}
	add := func(has bool, key string, value any) {
		if has {
			message = append(message, jinja.Member{Key: key, Value: value})
		}
	}
	form := cmp.Or(t.calls, hermesForm)
	calls, err := form.callValues(m.ToolCalls)
	add(m.Name != "", "name", m.Name)
	add(m.Reasoning != "", "reasoning_content", m.Reasoning)
	add(len(calls) > 0, "tool_calls", calls)
	add(m.ToolCallID != "", "tool_call_id", form.id(m.ToolCallID))
	return message, err
}

// encodeOptions let only the template's own text give special tokens, which it writes all of.
func (t *chatTemplate) encodeOptions(prompt jinja.Text) tokenizer.EncodeOptions {
	options := tokenizer.EncodeOptions{NoSpecialTokens: true, Reserved: t.reserves}
	for _, span := range prompt.Untrusted {
		options.Literal = append(options.Literal, tokenizer.Span(span))
	}
	return options
}

// reserves reports whether an added token marks out the conversation, though it is not called special.
func (t *chatTemplate) reserves(token string) bool {
	if t.controls != nil {
		return slices.Contains(t.controls, token)
	}
	return strings.TrimSpace(token) != "" && strings.Contains(t.source, token)
}
