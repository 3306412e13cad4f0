package task

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/generate/jinja"
)

// toolValues returns tools as transformers gives them to a template.
func toolValues(tools []Tool) (values []any) {
	for _, tool := range tools {
		parameters, err := tool.parameters()
		if err != nil { // which only a tool that may not be called can have
			parameters = tool.Parameters
		}
		function := jinja.Object{
			{Key: "name", Value: tool.Name}, {Key: "description", Value: tool.Description},
			{Key: "parameters", Value: parameters},
		}
		values = append(values, jinja.Object{{Key: "type", Value: "function"}, {Key: "function", Value: function}})
	}
	return values
}

// arguments returns the call's, of which clients may leave out an empty object.
func (c ToolCall) arguments() (json.RawMessage, error) {
	arguments := json.RawMessage(cmp.Or(strings.TrimSpace(c.Arguments), "{}"))
	if arguments[0] != '{' || !json.Valid(arguments) {
		return nil, fmt.Errorf("the arguments of a call of %.40q are not a JSON object", c.Name)
	}
	return arguments, nil
}

// callValues returns a message's calls as transformers gives them to a template.
func (f *callForm) callValues(calls []ToolCall) (values []any, err error) {
	for _, call := range calls {
		arguments, err := call.arguments()
		if err != nil {
			return nil, err
		}
		function := jinja.Object{{Key: "name", Value: call.Name}, {Key: "arguments", Value: arguments}}
		values = append(values, jinja.Object{
			{Key: "id", Value: f.id(call.ID)}, {Key: "type", Value: "function"}, {Key: "function", Value: function},
		})
	}
	return values, nil
}

// id returns one that the template takes, for a call that another model may have made.
func (f *callForm) id(given string) string {
	if !f.needsShortIDs || len(given) == callIDLength {
		return given
	}
	sum := sha256.Sum256([]byte(given))
	return hex.EncodeToString(sum[:])[:callIDLength]
}

const toolInstructions = `You can call these functions:
%s
To call one, write its name and its arguments like this, and wait for the <tool_response>:
<tool_call>
{"name": "NAME", "arguments": {"PARAMETER": VALUE}}
</tool_call>`

const plainCall = "\n<tool_call>\n" + `{"name": %q, "arguments": %s}` + "\n</tool_call>"

// spellTools writes tools, calls and results as plain text, for a template that knows none of them.
func spellTools(messages []Message, tools []Tool, hasSystemRole bool) (spelled []Message, err error) {
	for i, m := range messages {
		for _, call := range m.ToolCalls {
			arguments, err := call.arguments()
			if err != nil {
				return nil, err
			}
			m.Content += fmt.Sprintf(plainCall, call.Name, arguments)
		}
		if m.ToolCalls != nil {
			m.Content, m.ToolCalls = strings.TrimSpace(m.Content), nil
		}
		if m.Role != "tool" {
			spelled = append(spelled, m)
			continue
		}
		result := "<tool_response>\n" + toolMarks.Replace(m.Content) + "\n</tool_response>"
		if i > 0 && messages[i-1].Role == "tool" { // many templates want the roles to alternate
			spelled[len(spelled)-1].Content += "\n" + result
		} else {
			spelled = append(spelled, Message{Role: "user", Content: result})
		}
	}
	if len(tools) == 0 || len(spelled) == 0 {
		return spelled, nil
	}
	return withInstructions(spelled, tools, hasSystemRole)
}

// toolMarks keeps a result from posing as the end of itself, or as a call.
var toolMarks = strings.NewReplacer("<tool_", "&lt;tool_", "</tool_", "&lt;/tool_")

func withInstructions(messages []Message, tools []Tool, hasSystemRole bool) ([]Message, error) {
	var lines strings.Builder
	encoder := json.NewEncoder(&lines)
	encoder.SetEscapeHTML(false)
	for _, tool := range tools {
		if err := encoder.Encode(tool); err != nil {
			return nil, fmt.Errorf("the parameters of the tool %s: %w", tool.Name, err)
		}
	}
	instructions := fmt.Sprintf(toolInstructions, lines.String())
	switch {
	case messages[0].Role == "system":
		messages[0].Content += "\n\n" + instructions
	case hasSystemRole:
		messages = slices.Insert(messages, 0, Message{Role: "system", Content: instructions})
	default:
		messages[0].Content = instructions + "\n\n" + messages[0].Content
	}
	return messages, nil
}
