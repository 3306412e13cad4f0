package serve

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/base/plainjson"
)

// fields says what becomes of each member of a JSON object: a pointer is filled, and a
// [member] is called. Any other member that is not null is refused, since it may be meant
// to change the answer.
type fields map[string]any

// member takes a value that is not null, with its path for messages.
type member func(path string, value json.RawMessage) error

// ignored is a member that has no bearing on the answer.
var ignored member = func(string, json.RawMessage) error { return nil }

// only is a member that is not supported, except with those values, in JSON, that change nothing.
func only(neutral ...string) member {
	return func(path string, value json.RawMessage) error {
		const longest = 256 // keeps a large value from being decoded
		decoded := func(text []byte) (v any) {
			_ = json.Unmarshal(text, &v) // it is valid
			return v
		}
		isValue := func(text string) bool { return reflect.DeepEqual(decoded([]byte(text)), decoded(value)) }
		if len(value) <= longest && slices.ContainsFunc(neutral, isValue) {
			return nil
		}
		return badRequest("%s is not supported: leave it out, or set it to %s", path, strings.Join(neutral, " or "))
	}
}

// decodingCost is the bytes that a byte of a body may take while it is decoded, of which one stays.
const decodingCost = 6

// decode reads the body's JSON, and lets go of the body.
func (x *exchange) decode(into fields) error {
	size := len(x.body)
	if err := x.account.Take(decodingCost * size); err != nil {
		return err
	}
	defer x.account.Give((decodingCost - 1) * size)
	defer x.dropBody()
	var whole json.RawMessage
	if err := plainjson.Decode(x.body, &whole); err != nil {
		return badRequest("%w", err)
	}
	return into.read("", whole)
}

// read takes valid JSON. It is a [member], so objects can nest.
func (f fields) read(path string, value json.RawMessage) error {
	decoder := json.NewDecoder(bytes.NewReader(value))
	if opening, _ := decoder.Token(); opening != json.Delim('{') {
		return badRequest("%s: want an object, got %.60s", cmp.Or(path, "the JSON"), value)
	}
	for decoder.More() {
		key, _ := decoder.Token()
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return badRequest("%w", err)
		}
		if string(value) == "null" {
			continue
		}
		name, _ := key.(string)
		memberPath := strings.TrimPrefix(fmt.Sprintf("%s.%.80s", path, name), ".")
		if err := fill(f[name], memberPath, value); err != nil {
			return err
		}
	}
	return nil
}

func fill(target any, path string, value json.RawMessage) error {
	switch target := target.(type) {
	case nil:
		return badRequest("%s is not supported: leave it out", path)
	case member:
		return target(path, value)
	case fields:
		return target.read(path, value)
	}
	if err := plainjson.DecodeMember(path, value, target); err != nil {
		return badRequest("%w", err)
	}
	return nil
}

// list is a member that is a list of up to most items. A lone item is a list of one.
func list(most int, what string, item member) member {
	return func(path string, value json.RawMessage) error {
		if value[0] != '[' {
			return item(path, value)
		}
		decoder := json.NewDecoder(bytes.NewReader(value))
		_, _ = decoder.Token() // the bracket
		for i := 0; decoder.More(); i++ {
			if i == most {
				return refusal(http.StatusRequestEntityTooLarge, "%s has over the limit of %d %s", path, most, what)
			}
			var element json.RawMessage
			if err := decoder.Decode(&element); err != nil {
				return badRequest("%w", err)
			}
			if err := item(fmt.Sprintf("%s[%d]", path, i), element); err != nil {
				return err
			}
		}
		return nil
	}
}

// texts is a member that is a text or a list of them. A text is a string, or an object that has it under "text".
func (x *exchange) texts(into *[]string) member {
	return list(x.config.MaxTexts, "texts", func(path string, value json.RawMessage) error {
		text, err := readText(value)
		if err != nil {
			return badRequest("%s: %w", path, err)
		}
		*into = append(*into, text)
		return nil
	})
}

var errTokenIDs = errors.New("token ids are not supported, since they may be another model's: send text " +
	"(in LangChain, set check_embedding_ctx_length=False)")

func readText(value json.RawMessage) (string, error) {
	var part struct{ Type, Text *string }
	switch first := value[0]; {
	case first == '[' || '0' <= first && first <= '9':
		return "", errTokenIDs
	case first == '{':
		_ = json.Unmarshal(value, &part) // what does not fit stays nil
	case first == '"':
		_ = json.Unmarshal(value, &part.Text)
	}
	if part.Text == nil || part.Type != nil && *part.Type != "text" {
		return "", fmt.Errorf("want text, got %.60s", value)
	}
	return *part.Text, nil
}
