package task

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/skiff/skiff/internal/base/plainjson"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/generate/grammar"
)

// Constraint is the form that an answer must have, for [Sampling]. Any number of generations may share one.
type Constraint struct {
	// Instruction tells the model what is wanted. For a reply, it is added to the user's last message.
	// [NewSchema] writes one that shows the schema. Change or clear it before the constraint is used.
	Instruction string

	grammar *grammar.Grammar
}

// NewSchema returns the constraint that an answer is JSON which fits a JSON Schema. A keyword that cannot
// be enforced is an error that names it. docs/schemas.md lists the keywords and the limits.
func NewSchema(schema []byte) (*Constraint, error) {
	g, err := grammar.FromSchema(schema)
	if err != nil {
		return nil, engine.BadInput(fmt.Errorf("the schema: %w", err))
	}
	shown, err := compactJSON(schema)
	if err != nil {
		return nil, engine.BadInput(fmt.Errorf("the schema: %w", err))
	}
	return &Constraint{Instruction: "Answer with JSON that fits this schema: " + shown, grammar: g}, nil
}

// compactJSON spares the model the tokens of a file's indentation.
func compactJSON(text []byte) (string, error) {
	var value json.RawMessage
	if err := plainjson.Decode(text, &value); err != nil {
		return "", err
	}
	var compact bytes.Buffer
	err := json.Compact(&compact, value)
	return compact.String(), err
}

// NewPattern returns the constraint that an answer matches a regular expression from its start to its end.
func NewPattern(pattern string) (*Constraint, error) {
	g, err := grammar.FromPattern(pattern)
	if err != nil {
		return nil, engine.BadInput(fmt.Errorf("the pattern: %w", err))
	}
	return &Constraint{grammar: g}, nil
}

// NewChoices returns the constraint that an answer is one of some texts.
func NewChoices(choices ...string) (*Constraint, error) {
	g, err := grammar.FromChoices(choices)
	if err != nil {
		return nil, engine.BadInput(fmt.Errorf("the choices: %w", err))
	}
	return &Constraint{grammar: g}, nil
}

// Size returns about how many bytes the constraint holds. A short schema may need megabytes.
func (c *Constraint) Size() int { return c.grammar.Size() + len(c.Instruction) }

// instruct returns the messages with the constraint's instruction, if there is one.
func (c *Constraint) instruct(messages []Message) []Message {
	if c == nil || c.Instruction == "" {
		return messages
	}
	messages = slices.Clone(messages)
	for i, m := range slices.Backward(messages) {
		if m.Role == "user" {
			messages[i].Content += "\n\n" + c.Instruction
			break
		}
	}
	return messages
}
