package serve

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/skiff/skiff/task"
)

// responseInput turns a request's items into messages. An assistant's turn is several
// items, its reasoning, its text and each call, which chat templates take as one message.
type responseInput struct {
	maxParts int
	done     []task.Message

	// These are of the assistant's turn that is being read.
	texts, thoughts []string
	calls           []task.ToolCall
}

func (in *responseInput) read(path string, value json.RawMessage) error {
	if value[0] != '"' {
		return list(maxMessages, "items", in.readItem)(path, value)
	}
	var text string
	err := fill(&text, path, value)
	in.add(task.Message{Role: "user", Content: text})
	return err
}

func (in *responseInput) readItem(path string, value json.RawMessage) error {
	var role string
	var parts []string
	var call task.ToolCall
	// A client sends back the items that it was given.
	item := fields{"id": ignored, "status": ignored}
	content := in.content(&parts, "input_text", "output_text", "text")
	message := item.with(fields{"role": &role, "content": content, "phase": ignored})
	kind, err := variants{
		"":        message,
		"message": message,
		"reasoning": item.with(fields{
			"content": in.content(&parts, "reasoning_text"), "summary": ignored, "encrypted_content": only(`""`),
		}),
		"function_call": item.with(fields{
			"call_id": &call.ID, "name": &call.Name, "arguments": &call.Arguments, "parsed_arguments": ignored,
		}),
		"function_call_output": item.with(fields{"call_id": &call.ID, "name": &call.Name, "output": content}),
	}.read(path, value)
	text := strings.Join(parts, "\n")
	switch {
	case err != nil:
		return err
	case kind == "reasoning":
		in.thoughts = append(in.thoughts, parts...)
	case kind == "function_call" && call.Name == "":
		return badRequest("%s: the function needs a name", path)
	case kind == "function_call":
		in.calls = append(in.calls, call)
	case kind == "function_call_output":
		in.add(task.Message{Role: "tool", Name: call.Name, ToolCallID: call.ID, Content: text})
	case role == "assistant":
		in.texts = append(in.texts, text)
	case roles[role] == "" || role == "tool":
		return badRequest("%s.role: want system, developer, user or assistant, got %.40q", path, role)
	default:
		in.add(task.Message{Role: roles[role], Content: text})
	}
	return nil
}

// content is a member that is a string, or a list of texts of some types.
func (in *responseInput) content(into *[]string, kinds ...string) member {
	return list(in.maxParts, "parts", func(path string, value json.RawMessage) (err error) {
		var text string
		if value[0] == '"' {
			err = fill(&text, path, value)
		} else {
			part := variants{}
			for _, kind := range kinds {
				part[kind] = fields{"text": &text, "annotations": ignored, "logprobs": ignored, "parsed": ignored}
			}
			_, err = part.read(path, value)
		}
		*into = append(*into, text)
		return err
	})
}

// add takes a message that is not the assistant's.
func (in *responseInput) add(m task.Message) {
	in.endTurn()
	in.done = append(in.done, m)
}

func (in *responseInput) endTurn() {
	if in.texts == nil && in.thoughts == nil && in.calls == nil {
		return
	}
	in.done = append(in.done, task.Message{
		Role:      "assistant",
		Content:   strings.Join(in.texts, "\n"),
		Reasoning: strings.Join(in.thoughts, "\n"),
		ToolCalls: in.calls,
	})
	in.texts, in.thoughts, in.calls = nil, nil, nil
}

// messages puts the instructions first. They join a system message that is there, since many templates take only one.
func (in *responseInput) messages(instructions *string) []task.Message {
	in.endTurn()
	switch {
	case instructions == nil || *instructions == "":
		return in.done
	case len(in.done) > 0 && in.done[0].Role == "system":
		in.done[0].Content = *instructions + "\n\n" + in.done[0].Content
		return in.done
	}
	return slices.Insert(in.done, 0, task.Message{Role: "system", Content: *instructions})
}
