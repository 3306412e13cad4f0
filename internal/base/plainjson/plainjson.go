// Package plainjson decodes JSON with errors that its writer can act on.
package plainjson

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
)

// Decode is json.Unmarshal, for text that may begin with a byte-order mark.
// It refuses what is not Unicode, where json.Unmarshal would put U+FFFD.
func Decode(text []byte, into any) error {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	if err := checkUnicode(text); err != nil {
		return err
	}
	return DecodeMember("", text, into)
}

// DecodeMember is [Decode] for a part of a text that has been through it, which errors call by a path.
func DecodeMember(path string, text []byte, into any) error {
	err := json.Unmarshal(text, into)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("the JSON is malformed at byte %d: %w", syntax.Offset, err)
	}
	if misfit, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		where := cmp.Or(path, strings.ToLower(misfit.Field), "the JSON")
		return fmt.Errorf("%s: want %s, got a JSON %.40s", where, describe(misfit.Type), misfit.Value)
	}
	return err
}

func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Struct, reflect.Map:
		return "an object"
	case reflect.Slice, reflect.Array:
		return "a list"
	case reflect.Int, reflect.Int64:
		return "a whole number"
	case reflect.Bool:
		return "true or false"
	case reflect.Float64:
		return "a number"
	}
	return "a " + t.Kind().String()
}
