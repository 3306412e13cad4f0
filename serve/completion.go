package serve

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/skiff/skiff/task"
)

// usualCompletionTokens is OpenAI's limit for a completion that states none.
const usualCompletionTokens = 16

var textForm = form{idPrefix: "cmpl-", object: "text_completion", chunkObject: "text_completion"}

// complete continues prompts. The choices of each stand together, in the order of the prompts.
func (x *exchange) complete() error {
	request := newGenerationRequest()
	var prompts []string
	var bestOf int
	own := request.choiceFields().with(fields{
		"prompt": x.texts(&prompts), "logprobs": member(request.readLogprobsCount), "best_of": &bestOf,
		"echo": only("false"), "suffix": only(`""`), "top_logprobs": only("0"),
	})
	if err := x.readGeneration(request, "max_completion_tokens", own); err != nil {
		return err
	}
	switch {
	case len(prompts) == 0:
		return badRequest("prompt: want at least one text")
	case len(prompts)*request.n > maxChoices:
		return refusal(http.StatusRequestEntityTooLarge,
			"prompt: %d texts with an n of %d are over the limit of %d choices", len(prompts), request.n, maxChoices)
	case bestOf > 1 && bestOf != request.n:
		return badRequest("best_of is not supported: leave it out, or set it to n")
	}
	if request.sampling.MaxTokens == 0 && request.sampling.MaxLength == 0 {
		request.sampling.MaxTokens = usualCompletionTokens
	}
	sequences := make([]sequence, len(prompts)*request.n)
	choices := make([]choice, len(sequences))
	for i := range sequences {
		place := i / request.n
		prompt := prompts[place]
		begin := func(ctx context.Context) tokens {
			continuation := request.model.Generator.Generate(ctx, prompt, request.samplingOf(i))
			if len(prompts) == 1 {
				return continuation
			}
			return blaming(place, continuation)
		}
		sequences[i] = sequence{begin: begin, toPrepare: promptCost * len(prompt)}
		choices[i] = &textChoice{wantsLogprobs: request.logprobs, offset: utf8.RuneCountInString(prompt)}
	}
	return x.generate(request, sequences, x.newChoiceWriter(request, textForm, choices))
}

// readLogprobsCount takes this route's logprobs, which is how many of the likeliest tokens to list.
func (r *generationRequest) readLogprobsCount(path string, value json.RawMessage) error {
	if string(value) == "false" { // as for chat
		return nil
	}
	r.logprobs = true
	return between(&r.topLogprobs, 0, maxTopLogprobs)(path, value)
}

// blaming has an error say which of several prompts it is of.
func blaming(place int, continuation tokens) tokens {
	return func(yield func(task.Token, error) bool) {
		for token, err := range continuation {
			if err != nil {
				err = fmt.Errorf("prompt[%d]: %w", place, err)
			}
			if !yield(token, err) {
				return
			}
		}
	}
}

// textChoice is what follows a prompt.
type textChoice struct {
	wantsLogprobs bool
	// offset is the characters that come before logprobs, the prompt's included.
	offset int

	text     strings.Builder
	logprobs []*task.Logprobs
}

func (c *textChoice) pieces(token task.Token) []object {
	if token.Text == "" && token.Logprobs == nil && token.Finish == "" {
		return nil
	}
	c.gather(token)
	piece := c.whole()
	for _, l := range c.logprobs {
		c.offset += charactersBegun(l.Bytes)
	}
	c.text.Reset()
	c.logprobs = nil
	return []object{piece}
}

func (c *textChoice) gather(token task.Token) {
	c.text.WriteString(token.Text)
	if token.Logprobs != nil {
		c.logprobs = append(c.logprobs, token.Logprobs)
	}
}

func (c *textChoice) whole() object {
	whole := object{"text": c.text.String(), "logprobs": nil}
	if c.wantsLogprobs {
		whole["logprobs"] = logprobColumns(c.logprobs, c.offset)
	}
	return whole
}
