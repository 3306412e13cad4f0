package serve

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/skiff/skiff/task"
)

// completionRequest is a request for chat, or for the continuing of a prompt.
type completionRequest struct {
	Model  string
	Prompt json.RawMessage
	// Messages drops what is past its end, since each takes many times the bytes of its JSON.
	Messages [maxMessages + 1]*struct {
		Role    string
		Content json.RawMessage
	}
	Stream        bool
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`

	Temperature       *float64
	TopP              *float64 `json:"top_p"`
	TopK              int      `json:"top_k"`
	RepetitionPenalty float64  `json:"repetition_penalty"`
	Seed              *int64
	Stop              json.RawMessage
	MaxTokens         *int `json:"max_tokens"`
	MaxCompletion     *int `json:"max_completion_tokens"`
}

// unsupported lists the fields that would change the answer, with the values that do not.
var unsupported = map[string][]string{
	"n": {"1"}, "best_of": {"1"}, "echo": {"false"}, "suffix": {`""`}, "logprobs": {"false"}, "logit_bias": {"{}"}, "tools": {"[]"}, "functions": {"[]"},
	"tool_choice": {`"none"`, `"auto"`}, "top_logprobs": {"0"}, "frequency_penalty": {"0", "0.0"}, "presence_penalty": {"0", "0.0"}, "response_format": {`{"type":"text"}`},
}

// maxPromptBytes is more than the longest context holds, and bounds the work of tokenizing.
const maxPromptBytes = 4 << 20

const maxMessages = 2048

func (x *exchange) readCompletion() (r *completionRequest, m *served, s task.Sampling, err error) {
	r = new(completionRequest)
	if len(x.body) > maxPromptBytes {
		return r, m, s, refusal(http.StatusRequestEntityTooLarge, "the body is over the limit of %d bytes for a completion", maxPromptBytes)
	}
	var fields map[string]json.RawMessage
	if err = cmp.Or(x.decode(r), x.decode(&fields)); err != nil {
		return r, m, s, err
	}
	if m, err = x.model(r.Model, generates); err != nil {
		return r, m, s, err
	}
	for _, name := range slices.Sorted(maps.Keys(unsupported)) {
		if value := strings.Join(strings.Fields(string(fields[name])), ""); value != "" && value != "null" && !slices.Contains(unsupported[name], value) {
			return r, m, s, badRequest("%s is not supported, but as %s", name, unsupported[name][0])
		}
	}
	s, err = x.sampling(r)
	return r, m, s, err
}

func (x *exchange) sampling(r *completionRequest) (s task.Sampling, err error) {
	s = task.Sampling{Temperature: *cmp.Or(r.Temperature, new(1.0)), TopP: *cmp.Or(r.TopP, new(1.0)), TopK: max(r.TopK, 0), RepetitionPenalty: r.RepetitionPenalty, Seed: r.Seed}
	if s.TopP == 0 { // here it keeps the likeliest alone, and not all
		s.TopK = 1
	}
	if most := cmp.Or(r.MaxCompletion, r.MaxTokens); most != nil {
		if s.MaxTokens = *most; *most < 1 {
			return s, badRequest("max_tokens: want at least 1, got %d", *most)
		}
	}
	if s.Stop, err = x.texts("stop", r.Stop); err != nil {
		return s, err
	}
	s.Stop = slices.DeleteFunc(s.Stop, func(stop string) bool { return stop == "" })
	if err := s.Validate(); err != nil {
		return s, badRequest("%w", err)
	}
	return s, nil
}

// roles has what chat templates call each of OpenAI's.
var roles = map[string]string{"system": "system", "developer": "system", "user": "user", "assistant": "assistant", "tool": "tool"}

func (x *exchange) chat() error {
	request, m, sampling, err := x.readCompletion()
	if err != nil {
		return err
	}
	var messages []task.Message
	for i, given := range request.Messages {
		switch {
		case given == nil:
			continue
		case i == maxMessages:
			return refusal(http.StatusRequestEntityTooLarge, "messages has over the limit of %d", maxMessages)
		case roles[given.Role] == "":
			return badRequest("messages[%d].role: want system, developer, user, assistant or tool, got %.40q", i, given.Role)
		}
		parts, err := x.texts(fmt.Sprintf("messages[%d].content", i), given.Content)
		if err != nil {
			return err
		}
		messages = append(messages, task.Message{Role: roles[given.Role], Content: strings.Join(parts, "\n")})
	}
	if !m.Generator.CanChat() {
		return badRequest("the model %q has no chat template: use /v1/completions", m.name)
	}
	return x.generate(m, request, chatForm, m.Generator.Reply(x.ctx, messages, sampling))
}

func (x *exchange) complete() error {
	request, m, sampling, err := x.readCompletion()
	if err != nil {
		return err
	}
	prompts, err := x.batch("prompt", request.Prompt)
	if err != nil {
		return err
	} else if len(prompts) > 1 {
		return badRequest("prompt: want one text, got %d", len(prompts))
	}
	sampling.MaxTokens = cmp.Or(sampling.MaxTokens, 16) // as in OpenAI's API
	return x.generate(m, request, textForm, m.Generator.Generate(x.ctx, prompts[0], sampling))
}
