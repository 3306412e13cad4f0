package serve

import (
	"encoding/json"

	"github.com/skiff/skiff/task"
)

const (
	// anyObject is the schema of OpenAI's JSON mode.
	anyObject = `{"type": "object", "additionalProperties": true}`
	// maxAlternatives bounds a list of choices before it is decoded.
	maxAlternatives = 10_000
	// readingCost is the bytes that a byte of a schema, a pattern or a choice takes while it is read.
	readingCost = 64
)

// format is the form that a request wants its answer in. It is compiled once all the request is known to be sound.
type format struct {
	path  string // of the field that set it
	size  int
	build func() (*task.Constraint, error)
}

func (f *format) isSet() bool { return f.build != nil }

func (f *format) set(path string, size int, build func() (*task.Constraint, error)) error {
	if f.isSet() {
		return badRequest("%s and %s both constrain the answer: leave one out", f.path, path)
	}
	*f = format{path, size, build}
	return nil
}

// jsonMode does not show its schema, since a small model would answer with that.
func jsonMode() (*task.Constraint, error) {
	constraint, err := task.NewSchema([]byte(anyObject))
	if err != nil {
		return nil, err
	}
	constraint.Instruction = "Answer with a JSON object."
	return constraint, nil
}

// compile returns nil for an answer that may have any form.
func (f *format) compile(x *exchange) (*task.Constraint, error) {
	if !f.isSet() {
		return nil, nil
	}
	if err := x.account.Take(readingCost * f.size); err != nil {
		return nil, err
	}
	defer x.account.Give(readingCost * f.size)
	constraint, err := f.build()
	if err != nil {
		return nil, badRequest("%s: %w", f.path, err)
	}
	return constraint, x.hold(constraint.Size())
}

// openAI is the member response_format, or a response's text.format. A schema is enforced, strict or not.
func (f *format) openAI(spell spelling) member {
	return func(path string, value json.RawMessage) error {
		var schema json.RawMessage
		described := fields{"schema": &schema, "name": new(string), "description": new(string), "strict": new(bool)}
		kind, err := variants{
			"text":        {},
			"json_object": {"schema": &schema}, // as llama.cpp has it
			"json_schema": spell("json_schema", described),
		}.read(path, value)
		switch {
		case err != nil || kind == "text":
			return err
		case schema != nil:
			return f.readSchema(path, schema)
		case kind == "json_object":
			return f.set(path, len(anyObject), jsonMode)
		}
		return badRequest("%s: json_schema needs a schema", path)
	}
}

// vLLMFields has both its spellings.
func (f *format) vLLMFields() fields {
	schema, pattern, choices := member(f.readSchema), member(f.readPattern), member(f.readChoices)
	return fields{
		"guided_json": schema, "guided_regex": pattern, "guided_choice": choices,
		"structured_outputs": fields{
			"json": schema, "regex": pattern, "choice": choices, "json_object": member(f.readJSONMode),
			"disable_any_whitespace": only("false"), "disable_additional_properties": only("false"),
		},
	}
}

// readSchema takes one, or a string that holds one.
func (f *format) readSchema(path string, schema json.RawMessage) error {
	var text string
	if json.Unmarshal(schema, &text) == nil {
		schema = json.RawMessage(text)
	}
	return f.set(path, len(schema), func() (*task.Constraint, error) { return task.NewSchema(schema) })
}

func (f *format) readJSONMode(path string, value json.RawMessage) error {
	var isOn bool
	if err := fill(&isOn, path, value); err != nil || !isOn {
		return err
	}
	return f.set(path, len(anyObject), jsonMode)
}

func (f *format) readPattern(path string, value json.RawMessage) error {
	var pattern string
	if err := fill(&pattern, path, value); err != nil {
		return err
	}
	return f.set(path, len(value), func() (*task.Constraint, error) { return task.NewPattern(pattern) })
}

func (f *format) readChoices(path string, value json.RawMessage) error {
	var choices []string
	if err := stringList(&choices, maxAlternatives, "choices")(path, value); err != nil {
		return err
	}
	return f.set(path, len(value), func() (*task.Constraint, error) { return task.NewChoices(choices...) })
}
