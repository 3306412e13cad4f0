package task

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/base/generic"
)

// savedMessage is a message in a file, as OpenAI and transformers spell it.
type savedMessage struct {
	Role       string `json:"role"`
	Content    string `json:"content"`
	Name       string `json:"name"`
	Reasoning  string `json:"reasoning_content"`
	ToolCallID string `json:"tool_call_id"`
	ToolCalls  []struct {
		ID, Type string
		Function struct {
			Name string
			// Arguments is an object, or for OpenAI a string that holds one.
			Arguments json.RawMessage
		}
	} `json:"tool_calls"`
}

func (s savedMessage) message() Message {
	m := Message{Role: s.Role, Content: s.Content, Name: s.Name, Reasoning: s.Reasoning, ToolCallID: s.ToolCallID}
	for _, call := range s.ToolCalls {
		arguments := string(call.Function.Arguments)
		_ = json.Unmarshal(call.Function.Arguments, &arguments) // which leaves an object as it is
		m.ToolCalls = append(m.ToolCalls, ToolCall{ID: call.ID, Name: call.Function.Name, Arguments: arguments})
	}
	return m
}

// readConversation fills in the messages and the tools from a row's cells, by their roles.
func (e *Example) readConversation(cells map[string]string) error {
	for _, turn := range [][2]string{{"system", "system"}, {"prompt", "user"}, {"response", "assistant"}} {
		if content := cells[turn[0]]; !isBlank(content) {
			e.Messages = append(e.Messages, Message{Role: turn[1], Content: content})
		}
	}
	if cells["messages"] != "" {
		var saved []savedMessage
		if err := decodeStrictly(cells["messages"], &saved); err != nil {
			return fmt.Errorf(`its messages are not a list of {"role": "...", "content": "..."}: %w`, err)
		}
		e.Messages = generic.Map(saved, savedMessage.message)
	}
	if isBlank(cells["tools"]) {
		return nil
	}
	var tools []struct {
		Type     string
		Function Tool
	}
	err := json.Unmarshal([]byte(cells["tools"]), &tools)
	for _, tool := range tools {
		err = cmp.Or(err, needText("name", tool.Function.Name))
		e.Tools = append(e.Tools, tool.Function)
	}
	if err != nil {
		return fmt.Errorf(`its tools are not a list of {"type": "function", "function": {...}}: %w`, err)
	}
	return nil
}

// decodeStrictly refuses an unknown member, such as a message's weight, which would change what is learnt.
func decodeStrictly(text string, into any) error {
	if !json.Valid([]byte(text)) {
		return errors.New("they are not JSON")
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if misfit, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s is a JSON %s", cmp.Or(misfit.Field, "one"), misfit.Value)
	}
	if err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

func isAnswer(m Message) bool { return m.Role == "assistant" }

func checkAnswers(messages []Message) error {
	for i, m := range messages {
		// Most templates write any role, so a misspelt one would silently lose its answer.
		if !slices.Contains([]string{"system", "developer", "user", "assistant", "tool"}, m.Role) {
			const wanted = "system, developer, user, assistant or tool"
			return fmt.Errorf("message %d has the role %.40q: want %s", i+1, m.Role, wanted)
		}
		if (isAnswer(m) || m.Role == "user") && isBlank(m.Content) && len(m.ToolCalls) == 0 {
			return fmt.Errorf("message %d, the %s's, is blank", i+1, m.Role)
		}
	}
	if len(messages) == 0 || !slices.ContainsFunc(messages[1:], isAnswer) {
		return errors.New("it has no message of the assistant's that answers another")
	}
	return nil
}
