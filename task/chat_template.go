package task

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/ardanlabs/jinja"

	"github.com/skiff/skiff/internal/engine"
)

// chatTemplate writes messages as the text that a model was tuned on.
type chatTemplate struct {
	// compiled waits for its first use, so that a model whose template cannot
	// be read still continues texts.
	compiled func() (*jinja.Template, error)
	tokens   map[string]string // such as eos_token
}

var namedTokens = []string{"bos_token", "eos_token", "unk_token", "pad_token", "sep_token", "cls_token", "mask_token"}

// readChatTemplate returns nil for a model that has none.
func readChatTemplate(files *settingsReader) *chatTemplate {
	var config, older map[string]any
	files.read("tokenizer_config.json", &config, false)
	source := readTemplateFile(files)
	if source == "" {
		source = defaultTemplate(config["chat_template"])
	}
	if source == "" {
		return nil
	}
	t := &chatTemplate{tokens: map[string]string{}, compiled: sync.OnceValues(func() (*jinja.Template, error) {
		// Jinja drops the newline that ends a file.
		return jinja.Compile(strings.TrimSuffix(source, "\n"))
	})}
	if config["eos_token"] == nil {
		files.read("special_tokens_map.json", &older, false)
	}
	for _, settings := range []map[string]any{older, config} {
		for _, name := range namedTokens {
			token := settings[name]
			if described, ok := token.(map[string]any); ok {
				token = described["content"]
			}
			if text, ok := token.(string); ok {
				t.tokens[name] = text
			}
		}
	}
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

// render returns the prompt for the assistant's next turn.
func (t *chatTemplate) render(messages []Message) (prompt string, err error) {
	defer func() {
		if fault := recover(); fault != nil { // the interpreter panics on some values of the wrong kind
			err = fmt.Errorf("the chat template failed: %v", fault)
		}
	}()
	template, err := t.compiled()
	if err != nil {
		return "", fmt.Errorf("the chat template cannot be read: %w", err)
	}
	if len(messages) == 0 {
		return "", engine.BadInput(errors.New("there are no messages to reply to"))
	}
	list := make([]any, len(messages))
	for i, m := range messages {
		if m.Role == "" {
			return "", engine.BadInput(fmt.Errorf("message %d has no role", i))
		}
		list[i] = map[string]any{"role": m.Role, "content": m.Content}
	}
	variables := map[string]any{"messages": list, "add_generation_prompt": true, "tools": nil, "documents": nil}
	for name, token := range t.tokens {
		variables[name] = token
	}
	values := map[string]jinja.Value{"range": boundedRange()}
	for name, v := range variables {
		values[name] = jinja.FromGoValue(v)
	}
	if prompt, err = template.RenderValues(values); err != nil {
		return "", engine.BadInput(fmt.Errorf("the chat template refuses the messages: %w", err))
	}
	return prompt, nil
}

// maxRanged bounds the numbers that all calls of range give in one rendering. The
// interpreter's own has no bound, and the length may come from a message.
const maxRanged = 1 << 20

func boundedRange() jinja.Value {
	left := maxRanged
	return jinja.NewCallable("range", func(args []jinja.Value, _ map[string]jinja.Value) (jinja.Value, error) {
		if len(args) < 1 || len(args) > 3 || slices.ContainsFunc(args, func(v jinja.Value) bool { return !v.IsInt() }) {
			return jinja.Undefined(), errors.New("range takes one to three integers")
		}
		bounds := []int64{0, 0, 1} // start, stop and step
		for i, arg := range args {
			bounds[i] = arg.AsInt()
		}
		if len(args) == 1 {
			bounds[0], bounds[1] = 0, bounds[0]
		}
		if bounds[2] == 0 {
			return jinja.Undefined(), errors.New("range has a step of 0")
		}
		var numbers []jinja.Value
		for n := bounds[0]; cmp.Compare(bounds[1], n) == cmp.Compare(bounds[2], 0); n += bounds[2] {
			if left--; left < 0 {
				return jinja.Undefined(), fmt.Errorf("range gives over %d numbers", maxRanged)
			}
			numbers = append(numbers, jinja.NewInt(n))
		}
		return jinja.NewList(numbers), nil
	})
}
