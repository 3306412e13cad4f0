package task

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/generate/jinja"
	"github.com/skiff/skiff/tokenizer"
)

// qwenJudgement is the prompt that Qwen3-Reranker was trained with. Its first release has it in no file.
const qwenJudgement = "<|im_start|>system\n" +
	"Judge whether the Document meets the requirements based on the Query and the Instruct provided. " +
	`Note that the answer can only be "yes" or "no".<|im_end|>` + "\n<|im_start|>user\n" +
	"<Instruct>: Given a web search query, retrieve relevant passages that answer the query\n" +
	"<Query>: {query}\n<Document>: {document}<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n"

// pairPrompt asks a language model whether a document answers a query.
type pairPrompt struct {
	tokenizer *tokenizer.Tokenizer
	template  *chatTemplate
	write     func(ctx context.Context, query, document string) (jinja.Text, error)
	// ending is the tokens after the document. They ask for the answer, so a prompt that is cut keeps them.
	ending []int64
}

// errNoPair is for a template that was made for conversations.
var errNoPair = engine.Classify(
	errors.New("its chat_template does not write both a query and a document, so it is not a reranker"),
	errors.ErrUnsupported)

// chatPairPrompt gives a template the roles query and document, and any instruction as the system's message.
// A Qwen3 whose template is for conversations gets [qwenJudgement].
func chatPairPrompt(
	ctx context.Context, t *tokenizer.Tokenizer, template *chatTemplate, text textSettings, modelType string,
) (*pairPrompt, error) {
	variables := map[string]any{"add_generation_prompt": false}
	maps.Copy(variables, text.templateVariables)
	p := &pairPrompt{tokenizer: t, template: template}
	p.write = func(ctx context.Context, query, document string) (jinja.Text, error) {
		messages := []Message{{Role: "query", Content: query}, {Role: "document", Content: document}}
		if text.prompt != "" {
			messages = slices.Insert(messages, 0, Message{Role: "system", Content: text.prompt})
		}
		return template.run(ctx, messages, nil, variables)
	}
	err := p.findEnding(ctx)
	if errors.Is(err, errNoPair) && modelType == "qwen3" && text.prompt == "" {
		return plainPairPrompt(ctx, t, qwenJudgement)
	}
	return p, err
}

var pairPlaceholder = regexp.MustCompile(`\{query\}|\{document\}`)

// plainPairPrompt takes a form with {query} and {document} in it, as a GGUF file has.
func plainPairPrompt(ctx context.Context, t *tokenizer.Tokenizer, form string) (*pairPrompt, error) {
	source := pairPlaceholder.FindAllString(form, 3)
	if len(source) != 2 {
		return nil, errNoPair
	}
	around := pairPlaceholder.Split(form, 3)
	p := &pairPrompt{tokenizer: t, template: &chatTemplate{source: form}}
	p.write = func(_ context.Context, query, document string) (jinja.Text, error) {
		texts := map[string]string{"{query}": query, "{document}": document}
		prompt := jinja.Text{String: around[0]}
		for i, placeholder := range source {
			start, text := len(prompt.String), texts[placeholder]
			prompt.String += text + around[i+1]
			if text != "" {
				prompt.Untrusted = append(prompt.Untrusted, jinja.Span{Start: start, End: start + len(text)})
			}
		}
		return prompt, nil
	}
	return p, p.findEnding(ctx)
}

// findEnding takes the last tokens that two prompts have in common, once it has seen that they hold their texts.
func (p *pairPrompt) findEnding(ctx context.Context) error {
	var prompts [2][]int64
	for i, pair := range [2][2]string{{"7 1 7", "8 2 8"}, {"3 9 3 9", "4 6 4 6"}} {
		prompt, err := p.write(ctx, pair[0], pair[1])
		if err != nil {
			return err
		}
		if !strings.Contains(prompt.String, pair[0]) || !strings.Contains(prompt.String, pair[1]) {
			return errNoPair
		}
		encoding, err := p.tokenizer.Encode(prompt.String, p.template.encodeOptions(prompt))
		if err != nil {
			return err
		}
		prompts[i] = encoding.IDs
	}
	first, second := prompts[0], prompts[1]
	common := 0
	for common < min(len(first), len(second)) && first[len(first)-1-common] == second[len(second)-1-common] {
		common++
	}
	p.ending = first[len(first)-common:]
	return nil
}

// encode returns the prompt in at most some tokens.
func (p *pairPrompt) encode(ctx context.Context, query, document string, most int) (tokenizer.Encoding, error) {
	prompt, err := p.write(ctx, query, document)
	if err != nil {
		return tokenizer.Encoding{}, err
	}
	options := p.template.encodeOptions(prompt)
	options.MaxLength = most
	encoding, err := p.tokenizer.Encode(prompt.String, options)
	if err == nil && len(encoding.IDs) == most {
		kept := min(len(p.ending), most)
		copy(encoding.IDs[most-kept:], p.ending[len(p.ending)-kept:])
	}
	return encoding, err
}
