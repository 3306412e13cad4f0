package task

import (
	"context"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/skiff/skiff/internal/engine"
)

// ErrCutShort is the error of an answer that reached a limit of tokens before it was whole.
var ErrCutShort = errors.New("the answer was cut short by the limit of tokens")

// Extract has a model answer some messages with a value of type T.
//
// The answer is held to a JSON Schema that is taken from the type, and that the model is shown.
// Fields are named and left out as by encoding/json, those with omitempty or omitzero are optional, and a
// field's tag "jsonschema" describes it to the model. For what a type cannot say, such as choices, bounds
// and recursion, set sampling's Constraint, which then serves in place of that schema.
func Extract[T any](ctx context.Context, g *Generator, messages []Message, sampling Sampling) (T, error) {
	var value, none T
	if sampling.Constraint == nil {
		schema, err := schemaOf(reflect.TypeFor[T]())
		if err != nil {
			return none, engine.BadInput(err)
		}
		sampling.Constraint, err = NewSchema(schema)
		if err != nil {
			return none, err
		}
	}
	var answer strings.Builder
	for token, err := range g.Reply(ctx, messages, sampling) {
		if err != nil {
			return none, err
		}
		if token.Finish == FinishLength {
			return none, fmt.Errorf("%w, after %d", ErrCutShort, token.Usage.Generated)
		}
		answer.WriteString(token.Text)
	}
	decoder := json.NewDecoder(strings.NewReader(answer.String()))
	decoder.DisallowUnknownFields() // so that nothing which the model wrote is lost
	if err := decoder.Decode(&value); err != nil {
		return none, fmt.Errorf("the answer does not fit %T: %w", value, err)
	}
	return value, nil
}

func schemaOf(t reflect.Type) ([]byte, error) {
	const largestFloat32 = 3.4e38
	special := map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[time.Time](): {Type: "string", Format: "date-time"},
		reflect.TypeFor[float32]():   {Type: "number", Minimum: new(-largestFloat32), Maximum: new(largestFloat32)},
	}
	addSelfDecoding(t, special, map[reflect.Type]bool{})
	schema, err := jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: special})
	if err != nil {
		return nil, fmt.Errorf("the type has no schema: %w", err)
	}
	return json.Marshal(schema)
}

// addSelfDecoding gives a schema to each type within t that has its own way to be decoded, whatever its fields are.
func addSelfDecoding(t reflect.Type, schemas map[reflect.Type]*jsonschema.Schema, seen map[reflect.Type]bool) {
	if seen[t] || schemas[t] != nil {
		return
	}
	seen[t] = true
	switch pointer := reflect.PointerTo(t); {
	case pointer.Implements(reflect.TypeFor[json.Unmarshaler]()):
		schemas[t] = &jsonschema.Schema{Types: []string{"object", "array", "string", "number", "boolean"}}
	case pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		schemas[t] = &jsonschema.Schema{Type: "string"}
	case t.Kind() == reflect.Struct:
		for field := range t.Fields() {
			addSelfDecoding(field.Type, schemas, seen)
		}
	case slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map}, t.Kind()):
		addSelfDecoding(t.Elem(), schemas, seen)
	}
}
