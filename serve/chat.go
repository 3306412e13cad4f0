package serve

import (
	"strings"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/task"
)

var chatForm = form{idPrefix: "chatcmpl-", object: "chat.completion", chunkObject: "chat.completion.chunk"}

func (x *exchange) chat() error {
	request := newGenerationRequest()
	c := newConversation(nested)
	own := fields{
		"messages": x.chatMessages(&c.messages), "reasoning_effort": member(c.readEffort),
		"logprobs": &request.logprobs, "top_logprobs": between(&request.topLogprobs, 0, maxTopLogprobs),

		"functions": only("[]"), "function_call": only(`"none"`, `"auto"`), "modalities": only(`["text"]`),
		"add_generation_prompt": only("true"), "continue_final_message": only("false"),
		"verbosity": only(`"medium"`), "prediction": ignored,
	}
	own = own.with(request.choiceFields()).with(c.fields())
	if err := x.readGeneration(request, "max_completion_tokens", own); err != nil {
		return err
	}
	sequences, err := c.replies(request)
	if err != nil {
		return err
	}
	choices := make([]choice, len(sequences))
	for i := range choices {
		choices[i] = &chatChoice{wantsLogprobs: request.logprobs}
	}
	return x.generate(request, sequences, x.newChoiceWriter(request, chatForm, choices))
}

// chatChoice is an assistant's message.
type chatChoice struct {
	wantsLogprobs, hasBegun, hasCalled bool

	content, reasoning strings.Builder
	calls              []*gatheredCall
	logprobs           []*task.Logprobs
}

type gatheredCall struct {
	id, name  string
	arguments strings.Builder
}

// pieces keeps to OpenAI's habits, which its clients rely on to gather a message: the role comes
// alone, and so does the reason to finish after a call.
func (c *chatChoice) pieces(token task.Token) (pieces []object) {
	add := func(delta object, logprobs any) {
		pieces = append(pieces, object{"delta": delta, "logprobs": logprobs})
	}
	if !c.hasBegun {
		c.hasBegun = true
		add(object{"role": "assistant", "content": ""}, nil)
	}
	c.hasCalled = c.hasCalled || token.ToolCall != nil
	delta := c.delta(token)
	isLast := token.Finish != ""
	switch {
	case token.Logprobs != nil:
		add(delta, chatLogprobs([]*task.Logprobs{token.Logprobs}))
	case token.Text != "" || token.Reasoning != "" || token.ToolCall != nil || isLast && !c.hasCalled:
		add(delta, nil)
	}
	if isLast && c.hasCalled {
		add(object{}, nil)
	}
	return pieces
}

func (c *chatChoice) delta(token task.Token) object {
	delta := object{}
	if token.Reasoning != "" {
		delta["reasoning_content"] = token.Reasoning
	}
	if token.Text != "" || token.Reasoning == "" && !c.hasCalled {
		delta["content"] = token.Text
	}
	if piece := token.ToolCall; piece != nil {
		call := object{"function": object{"arguments": piece.Arguments}}
		if piece.Name != "" {
			call = chatCall(piece.ID, piece.Name, piece.Arguments)
		}
		call["index"] = piece.Index
		delta["tool_calls"] = []object{call}
	}
	return delta
}

func (c *chatChoice) gather(token task.Token) {
	c.content.WriteString(token.Text)
	c.reasoning.WriteString(token.Reasoning)
	if piece := token.ToolCall; piece != nil {
		if piece.Index == len(c.calls) {
			c.calls = append(c.calls, &gatheredCall{id: piece.ID, name: piece.Name})
		}
		c.calls[piece.Index].arguments.WriteString(piece.Arguments)
	}
	if token.Logprobs != nil {
		c.logprobs = append(c.logprobs, token.Logprobs)
	}
}

func (c *chatChoice) whole() object {
	message := object{"role": "assistant", "content": c.content.String(), "refusal": nil}
	if c.reasoning.Len() > 0 {
		message["reasoning_content"] = c.reasoning.String()
	}
	if c.calls != nil {
		describe := func(call *gatheredCall) object { return chatCall(call.id, call.name, call.arguments.String()) }
		message["tool_calls"] = generic.Map(c.calls, describe)
		if c.content.Len() == 0 {
			message["content"] = nil
		}
	}
	whole := object{"message": message, "logprobs": nil}
	if c.wantsLogprobs {
		whole["logprobs"] = chatLogprobs(c.logprobs)
	}
	return whole
}

func chatCall(id, name, arguments string) object {
	return object{"id": id, "type": "function", "function": object{"name": name, "arguments": arguments}}
}

func chatLogprobs(tokens []*task.Logprobs) object {
	return object{"content": describeLogprobs(tokens, withBytes), "refusal": nil}
}
