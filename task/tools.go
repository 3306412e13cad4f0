package task

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/generate"
	"github.com/skiff/skiff/internal/generate/grammar"
)

// Tool is a function that a model may call. The caller runs it, and adds a [Message] with the result.
type Tool struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	// Parameters is the JSON Schema of an object, which the arguments are held to. With none, there are no arguments.
	Parameters json.RawMessage `json:"parameters,omitempty"`
	// Lenient holds the arguments to as much of the schema as can be enforced, and at least to an object.
	// Without it, a schema that cannot be enforced is an error.
	Lenient bool `json:"-"`
}

// ToolCall is a model's wish to call a [Tool].
type ToolCall struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Arguments is a JSON object.
	Arguments string `json:"arguments"`
}

// ToolCallDelta is what one token adds to a [ToolCall].
type ToolCallDelta struct {
	// Index counts the calls of a reply from 0.
	Index int
	// ID and Name are only in a call's first piece.
	ID, Name  string
	Arguments string
}

// ToolChoice limits a model's calls. Its zero value leaves it to the model whether to call, what, and how often.
type ToolChoice struct {
	// None has it answer with no call, and Required with nothing but calls.
	None, Required bool
	// Single allows one call at most.
	Single bool
	// Only, unless it is nil, names the tools that may be called.
	Only []string
}

func (c ToolChoice) allows(name string) bool {
	return !c.None && (c.Only == nil || slices.Contains(c.Only, name))
}

const maxTools = 128

var toolName = regexp.MustCompile(`^[\w.:/-]{1,128}$`)

// callable is a tool that may be called, with the form of its arguments.
type callable struct {
	name      string
	arguments *grammar.Grammar
}

// callables compiles the tools that a choice allows, which have passed [checkTools].
func callables(ctx context.Context, tools []Tool, choice ToolChoice) (list []callable, err error) {
	for _, tool := range tools {
		if !choice.allows(tool.Name) {
			continue
		}
		arguments, err := tool.arguments()
		if err != nil {
			return nil, engine.BadInput(tool.badParameters(err))
		}
		if err := cmp.Or(ctx.Err(), generate.Hold(ctx, arguments.Size())); err != nil {
			return nil, err
		}
		list = append(list, callable{tool.Name, arguments})
	}
	if choice.Required && len(list) == 0 {
		return nil, engine.BadInput(errors.New("a call is required, but no tool may be called"))
	}
	return list, nil
}

func checkTools(tools []Tool, choice ToolChoice) error {
	if len(tools) > maxTools {
		return fmt.Errorf("there are %d tools, over the limit of %d", len(tools), maxTools)
	}
	named := map[string]bool{}
	for _, tool := range tools {
		if !toolName.MatchString(tool.Name) {
			return fmt.Errorf("a tool is called %.40q: want up to 128 letters, digits and any of _-.:/", tool.Name)
		}
		if named[tool.Name] {
			return fmt.Errorf("two tools are called %s", tool.Name)
		}
		named[tool.Name] = true
		if _, err := tool.parameters(); err != nil && choice.allows(tool.Name) {
			return tool.badParameters(err)
		}
	}
	for _, name := range choice.Only {
		if !named[name] {
			return fmt.Errorf("the choice of tools names %.40q, which is not one of them", name)
		}
	}
	return nil
}

const (
	noParameters  = `{"type": "object", "properties": {}, "additionalProperties": false}`
	anyParameters = `{"type": "object", "additionalProperties": true}`
)

// parameters returns the schema, which says that it is of an object.
func (t Tool) parameters() (json.RawMessage, error) {
	var keywords map[string]any
	if len(t.Parameters) > 0 {
		if err := json.Unmarshal(t.Parameters, &keywords); err != nil {
			return nil, fmt.Errorf("want a JSON Schema: %w", err)
		}
	}
	switch {
	case len(keywords) == 0:
		return json.RawMessage(noParameters), nil
	case keywords["type"] == nil:
		return bytes.Replace(t.Parameters, []byte("{"), []byte(`{"type": "object", `), 1), nil
	case keywords["type"] != "object":
		return nil, fmt.Errorf("their type is %.40v, want object", keywords["type"])
	}
	return t.Parameters, nil
}

func (t Tool) badParameters(cause error) error {
	return fmt.Errorf("the parameters of the tool %s: %w", t.Name, cause)
}

func (t Tool) arguments() (*grammar.Grammar, error) {
	schema, err := t.parameters()
	if err != nil {
		return nil, err
	}
	if !t.Lenient {
		return grammar.FromSchema(schema)
	}
	arguments, err := grammar.FromSchemaLeniently(schema)
	if err != nil {
		return grammar.FromSchema([]byte(anyParameters))
	}
	return arguments, nil
}

// callIDLength is the one that Mistral's templates take.
const callIDLength = 9

func newCallID() string { return rand.Text()[:callIDLength] }

// addTo puts a piece in its place among the calls so far.
func (p *ToolCallDelta) addTo(calls []ToolCall) []ToolCall {
	if p.Index == len(calls) {
		calls = append(calls, ToolCall{ID: p.ID, Name: p.Name})
	}
	calls[p.Index].Arguments += p.Arguments
	return calls
}
