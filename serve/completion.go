package serve

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/skiff/skiff/task"
)

const (
	// maxPromptBytes is more than the longest context holds.
	maxPromptBytes = 4 << 20
	maxMessages    = 2048
	maxVariables   = 256
	// usualCompletionTokens is OpenAI's limit for a completion that states none.
	usualCompletionTokens = 16
)

// completionRequest is what a request for chat and one for the continuing of a prompt have in common.
type completionRequest struct {
	size                 int // of the body
	model                *served
	sampling             task.Sampling
	stream, streamsUsage bool
}

// readCompletion takes the fields that only the route has.
func (x *exchange) readCompletion(own fields) (*completionRequest, error) {
	r := &completionRequest{size: len(x.body)}
	if r.size > maxPromptBytes {
		return nil, refusal(http.StatusRequestEntityTooLarge,
			"the body is over the limit of %d bytes for a completion", maxPromptBytes)
	}
	var model string
	var given task.Overrides
	var maxCompletionTokens *int
	all := fields{
		"model": &model, "stream": &r.stream,
		"stream_options": fields{"include_usage": &r.streamsUsage, "include_obfuscation": ignored},

		"temperature": &given.Temperature, "top_p": &given.TopP, "top_k": &given.TopK, "min_p": &given.MinP,
		"repetition_penalty": &given.RepetitionPenalty, "seed": &given.Seed, "stop": x.texts(&given.Stop),
		"min_tokens": &given.MinTokens, "max_tokens": &given.MaxTokens, "max_completion_tokens": &maxCompletionTokens,

		"n": only("1"), "logprobs": only("false"), "top_logprobs": only("0"), "logit_bias": only("{}"),
		"frequency_penalty": only("0"), "presence_penalty": only("0"), "response_format": only(`{"type":"text"}`),
		"ignore_eos": only("false"), "skip_special_tokens": only("true"),

		"user": ignored, "metadata": ignored, "store": ignored, "service_tier": ignored, "safety_identifier": ignored,
		"prompt_cache_key": ignored, "prompt_cache_retention": ignored, "cache_prompt": ignored, "keep_alive": ignored,
	}
	maps.Copy(all, own)
	err := x.decode(all)
	if err != nil {
		return nil, err
	}
	r.model, err = x.model(model, generates)
	if err != nil {
		return nil, err
	}
	if maxCompletionTokens != nil {
		given.MaxTokens = maxCompletionTokens
	}
	if given.MaxTokens != nil && *given.MaxTokens < 1 {
		return nil, badRequest("max_tokens: want at least 1, got %d", *given.MaxTokens)
	}
	if given.TopK != nil && *given.TopK == -1 { // vLLM's way to keep all
		given.TopK = new(0)
	}
	given.Stop = slices.DeleteFunc(given.Stop, func(stop string) bool { return stop == "" })
	r.sampling, err = r.model.Generator.Sampling(given)
	if err != nil {
		return nil, badRequest("%w", err)
	}
	return r, nil
}

// roles has what chat templates call each of OpenAI's.
var roles = map[string]string{
	"system":    "system",
	"developer": "system",
	"user":      "user",
	"assistant": "assistant",
	"tool":      "tool",
}

func (x *exchange) messages(into *[]task.Message) member {
	return list(maxMessages, "messages", func(path string, value json.RawMessage) error {
		var role, name string
		var parts []string
		err := fields{
			"role": &role, "name": &name, "content": x.texts(&parts),
			"tool_calls": only("[]"), "annotations": ignored, "refusal": only(`""`), "reasoning_content": only(`""`),
		}.read(path, value)
		if err != nil {
			return err
		}
		if roles[role] == "" {
			return badRequest("%s.role: want system, developer, user, assistant or tool, got %.40q", path, role)
		}
		*into = append(*into, task.Message{Role: roles[role], Name: name, Content: strings.Join(parts, "\n")})
		return nil
	})
}

// variables keeps each value as JSON, so that its keys keep their order.
func variables(into map[string]any) member {
	return func(path string, value json.RawMessage) error {
		var given map[string]json.RawMessage
		if err := fill(&given, path, value); err != nil {
			return err
		}
		if len(given) > maxVariables {
			return refusal(http.StatusRequestEntityTooLarge,
				"%s has over the limit of %d variables", path, maxVariables)
		}
		for name, v := range given {
			into[name] = v
		}
		return nil
	}
}

func (x *exchange) chat() error {
	var messages []task.Message
	templateVariables := map[string]any{}
	request, err := x.readCompletion(fields{
		"messages": x.messages(&messages), "chat_template_kwargs": variables(templateVariables),

		"tools": only("[]"), "tool_choice": only(`"none"`, `"auto"`), "parallel_tool_calls": ignored,
		"functions": only("[]"), "function_call": only(`"none"`, `"auto"`), "modalities": only(`["text"]`),
		"add_generation_prompt": only("true"), "continue_final_message": only("false"), "prediction": ignored,
	})
	if err != nil {
		return err
	}
	generator := request.model.Generator
	if !generator.CanChat() {
		return badRequest("the model %q has no chat template: use /v1/completions", request.model.name)
	}
	chat := generator.NewChat(messages...)
	chat.Variables = templateVariables
	return x.generate(request, chatForm, func(ctx context.Context) tokens { return chat.Reply(ctx, request.sampling) })
}

func (x *exchange) complete() error {
	var prompts []string
	request, err := x.readCompletion(fields{
		"prompt": x.texts(&prompts), "best_of": only("1"), "echo": only("false"), "suffix": only(`""`),
	})
	if err != nil {
		return err
	}
	if len(prompts) != 1 {
		return badRequest("prompt: want one text, got %d", len(prompts))
	}
	sampling := request.sampling
	if sampling.MaxTokens == 0 && sampling.MaxLength == 0 {
		sampling.MaxTokens = usualCompletionTokens
	}
	return x.generate(request, textForm, func(ctx context.Context) tokens {
		return request.model.Generator.Generate(ctx, prompts[0], sampling)
	})
}
