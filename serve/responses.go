package serve

import (
	"cmp"
	"encoding/json"

	"github.com/skiff/skiff/task"
)

const (
	// maxMetadata is OpenAI's limit.
	maxMetadata = 16
	maxIncluded = 64
	stateless   = "the server stores nothing, so send the whole conversation as input"
)

// responseRequest is one to /v1/responses.
type responseRequest struct {
	*generationRequest
	conversation *conversation
	instructions *string
	// echoed are the fields that a response repeats as they came.
	echoed map[string]json.RawMessage
}

// respond answers OpenAI's Responses API, without the state that OpenAI keeps between requests.
func (x *exchange) respond() error {
	c := newConversation(flat)
	r := &responseRequest{generationRequest: newGenerationRequest(), conversation: c}
	r.echoed = map[string]json.RawMessage{}
	input := &responseInput{maxParts: x.config.MaxTexts}
	own := c.fields().with(fields{
		"input": member(input.read), "instructions": &r.instructions, "include": member(r.readInclude),
		"top_logprobs": member(r.readTopLogprobs),
		"reasoning":    fields{"effort": member(c.readEffort), "summary": only(`"auto"`)},

		"text":        r.echo(fields{"format": r.format.openAI(flat), "verbosity": only(`"medium"`)}),
		"tool_choice": r.echo(member(c.toolbox.readChoice)), "metadata": r.echo(member(checkMetadata)),
		"parallel_tool_calls": r.echo(member(c.toolbox.readParallel)),

		"previous_response_id": refused(stateless), "conversation": refused(stateless),
		"background": only("false"), "truncation": only(`"disabled"`),
		"stream_options": fields{"include_obfuscation": ignored},
		"max_tool_calls": ignored, // it limits only built-in tools
	})
	if err := x.readGeneration(r.generationRequest, "max_output_tokens", own); err != nil {
		return err
	}
	c.messages = input.messages(r.instructions)
	if len(c.messages) == 0 {
		return badRequest("input: want a text, or at least one item")
	}
	sequences, err := c.replies(r.generationRequest)
	if err != nil {
		return err
	}
	settings, size := r.settings()
	if err := x.account.Take(keptByteCost * size); err != nil {
		return err
	}
	return x.generate(r.generationRequest, sequences, x.newResponseWriter(r.stream, settings))
}

// echo reads a field of the request itself, and keeps it for the response.
func (r *responseRequest) echo(target any) member {
	return func(path string, value json.RawMessage) error {
		r.echoed[path] = value
		return fill(target, path, value)
	}
}

func checkMetadata(path string, value json.RawMessage) error {
	count := 0
	return eachMember(path, value, func(_, valuePath string, value json.RawMessage) error {
		count++
		if count > maxMetadata {
			return tooMany(path, maxMetadata, "keys")
		}
		return fill(new(string), valuePath, value)
	})
}

func (r *responseRequest) readTopLogprobs(path string, value json.RawMessage) error {
	err := between(&r.topLogprobs, 0, maxTopLogprobs)(path, value)
	r.logprobs = r.logprobs || r.topLogprobs > 0
	return err
}

// readInclude lets a client ask for encrypted reasoning, to send back: the plain text that it gets serves for that.
func (r *responseRequest) readInclude(path string, value json.RawMessage) error {
	const logprobs = "message.output_text.logprobs"
	return list(maxIncluded, "names", func(path string, value json.RawMessage) error {
		var name string
		err := oneOf(&name, logprobs, "reasoning.encrypted_content")(path, value)
		r.logprobs = r.logprobs || name == logprobs
		return err
	})(path, value)
}

// settings returns what a response says of its request, and about how many bytes that has.
func (r *responseRequest) settings() (settings object, size int) {
	tools := make([]object, len(r.conversation.toolbox.tools))
	for i, tool := range r.conversation.toolbox.tools {
		tools[i] = responseTool(tool)
		size += len(tool.Description) + len(tool.Parameters)
	}
	settings = object{
		"model": r.model.name, "instructions": r.instructions, "metadata": object{},
		"tools": tools, "tool_choice": "auto", "parallel_tool_calls": true,
		"text":        object{"format": object{"type": "text"}},
		"temperature": r.sampling.Temperature, "top_p": r.sampling.TopP, "top_logprobs": r.topLogprobs,
		"max_output_tokens": r.given.MaxTokens, "truncation": "disabled", "previous_response_id": nil,
	}
	size += len(*cmp.Or(r.instructions, new(string)))
	for name, value := range r.echoed {
		settings[name] = value
		size += len(value)
	}
	return settings, size
}

func responseTool(tool task.Tool) object {
	return object{
		"type": "function", "name": tool.Name, "description": tool.Description,
		"parameters": tool.Parameters, "strict": !tool.Lenient,
	}
}
