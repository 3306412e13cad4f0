package serve

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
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

// refused is a member that is not supported, with what to do in its place.
func refused(advice string) member {
	return func(path string, _ json.RawMessage) error { return badRequest("%s is not supported: %s", path, advice) }
}

// oneOf is a member that is one of some words.
func oneOf(into *string, words ...string) member {
	return func(path string, value json.RawMessage) error {
		if err := fill(into, path, value); err != nil {
			return err
		}
		if !slices.Contains(words, *into) {
			return badRequest("%s: want %s, got %.40q", path, strings.Join(words, " or "), *into)
		}
		return nil
	}
}

// between is a member that is a number in a range.
func between[T int | float64](into *T, least, most T) member {
	return func(path string, value json.RawMessage) error {
		if err := fill(into, path, value); err != nil {
			return err
		}
		if *into < least || *into > most {
			return badRequest("%s: want %v to %v, got %v", path, least, most, *into)
		}
		return nil
	}
}

func tooMany(path string, most int, what string) error {
	return refusal(http.StatusRequestEntityTooLarge, "%s has over the limit of %d %s", path, most, what)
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
	return eachMember(path, value, func(name, path string, value json.RawMessage) error {
		return fill(f[name], path, value)
	})
}

// with returns the fields and some more, which take the place of any with the same name.
func (f fields) with(more fields) fields {
	all := maps.Clone(f)
	maps.Copy(all, more)
	return all
}

// eachMember visits those of an object that are not null.
func eachMember(path string, value json.RawMessage, visit func(name, path string, value json.RawMessage) error) error {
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
		if err := visit(name, memberPath, value); err != nil {
			return err
		}
	}
	return nil
}

// variants are the fields of an object for each value of its "type". Under "" are those of one that has none.
type variants map[string]fields

// read returns the type.
func (v variants) read(path string, value json.RawMessage) (kind string, err error) {
	err = eachMember(path, value, func(name, path string, value json.RawMessage) error {
		if name != "type" {
			return nil
		}
		return fill(&kind, path, value)
	})
	if err != nil {
		return "", err
	}
	chosen, known := v[kind]
	if !known {
		kinds := slices.DeleteFunc(slices.Sorted(maps.Keys(v)), func(kind string) bool { return kind == "" })
		return "", badRequest("%s.type: %.40q is not supported: want %s", path, kind, strings.Join(kinds, " or "))
	}
	return kind, fields{"type": ignored}.with(chosen).read(path, value)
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
				return tooMany(path, most, what)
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

// stringList is a member that is a list of strings.
func stringList(into *[]string, most int, what string) member {
	return list(most, what, func(path string, value json.RawMessage) error {
		var text string
		if value[0] != '"' {
			return badRequest("%s: want a string, got %.60s", path, value)
		}
		err := fill(&text, path, value)
		*into = append(*into, text)
		return err
	})
}
