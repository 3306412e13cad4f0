package serve

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/skiff/skiff/task"
)

const (
	maxMessages  = 2048
	maxVariables = 256
)

// conversation is what a chat template is given.
type conversation struct {
	toolbox   toolbox
	messages  []task.Message
	variables map[string]any
}

func newConversation(spell spelling) *conversation {
	return &conversation{toolbox: toolbox{spell: spell}, variables: map[string]any{}}
}

// fields leaves out the messages, which each route spells in its own way.
func (c *conversation) fields() fields {
	return c.toolbox.fields().with(fields{"chat_template_kwargs": member(c.readVariables)})
}

// readVariables keeps each value as JSON, so that its keys keep their order.
func (c *conversation) readVariables(path string, value json.RawMessage) error {
	var given map[string]json.RawMessage
	if err := fill(&given, path, value); err != nil {
		return err
	}
	if len(given) > maxVariables {
		return tooMany(path, maxVariables, "variables")
	}
	for name, v := range given {
		c.variables[name] = v
	}
	return nil
}

// readEffort takes OpenAI's default, or no reasoning: templates have a switch for it, and no degrees.
func (c *conversation) readEffort(path string, value json.RawMessage) error {
	var effort string
	err := oneOf(&effort, "none", "medium")(path, value)
	if effort == "none" {
		c.variables["enable_thinking"] = false
	}
	return err
}

// roles has what chat templates call each of OpenAI's.
var roles = map[string]string{
	"system":    "system",
	"developer": "system",
	"user":      "user",
	"assistant": "assistant",
	"tool":      "tool",
}

// chatMessages is the member "messages".
func (x *exchange) chatMessages(into *[]task.Message) member {
	return list(maxMessages, "messages", func(path string, value json.RawMessage) error {
		var m task.Message
		var role string
		var parts []string
		err := fields{
			"role": &role, "name": &m.Name, "content": x.texts(&parts),
			"reasoning_content": &m.Reasoning, "reasoning": &m.Reasoning, // llama.cpp's name, and vLLM's
			"tool_calls": chatCalls(&m.ToolCalls), "tool_call_id": &m.ToolCallID,
			"refusal": only(`""`), "annotations": ignored,
			"parsed": ignored, // OpenAI's Python client adds it to the messages that it parses
		}.read(path, value)
		m.Role = roles[role]
		m.Content = strings.Join(parts, "\n")
		switch {
		case err != nil:
			return err
		case m.Role == "":
			return badRequest("%s.role: want system, developer, user, assistant or tool, got %.40q", path, role)
		case m.Role != "assistant" && (m.ToolCalls != nil || m.Reasoning != ""):
			return badRequest("%s: only an assistant's message can have tool_calls or reasoning_content", path)
		case m.Role != "tool" && m.ToolCallID != "":
			return badRequest("%s: only a tool's message can have a tool_call_id", path)
		}
		*into = append(*into, m)
		return nil
	})
}

func chatCalls(into *[]task.ToolCall) member {
	return list(maxMessages, "calls", func(path string, value json.RawMessage) error {
		var call task.ToolCall
		err := fields{
			"id": &call.ID, "type": only(`"function"`), "index": ignored,
			"function": fields{"name": &call.Name, "arguments": &call.Arguments, "parsed_arguments": ignored},
		}.read(path, value)
		if err == nil && call.Name == "" {
			return badRequest("%s: the function needs a name", path)
		}
		*into = append(*into, call)
		return err
	})
}

// replies returns a sequence for each of the request's choices.
func (c *conversation) replies(r *generationRequest) ([]sequence, error) {
	generator := r.model.Generator
	if !generator.CanChat() {
		return nil, badRequest("the model %q has no chat template: use /v1/completions", r.model.name)
	}
	if err := c.toolbox.check(); err != nil {
		return nil, err
	}
	sequences := make([]sequence, r.n)
	for i := range sequences {
		begin := func(ctx context.Context) tokens {
			chat := generator.NewChat(c.messages...)
			chat.Variables = c.variables
			chat.Tools = c.toolbox.tools
			chat.ToolChoice = c.toolbox.choice
			return chat.Reply(ctx, r.samplingOf(i))
		}
		sequences[i] = sequence{begin: begin, toPrepare: promptCost * r.size}
	}
	return sequences, nil
}
