package gguf

import (
	"fmt"
	"reflect"

	"github.com/skiff/skiff/internal/base/generic"
)

// Metadata is a file's settings by their keys. A value is a string, a bool, an int64 or a float64, or a slice of
// one of those. An array of 8-bit integers is a []byte.
type Metadata map[string]any

// Architecture returns the name of the model's, which also starts the keys of its settings, or "".
func (m Metadata) Architecture() string {
	name, _ := m["general.architecture"].(string)
	return name
}

// Decode fills the fields of a struct whose tags name keys that are there, and leaves the others:
//
//	Tokens    []string `gguf:"tokenizer.ggml.tokens"`
//	AddsStart *bool    `gguf:"tokenizer.ggml.add_bos_token"`  stays nil if the file does not say
//	Context   int      `gguf:".context_length"`               under the architecture's name
//
// Slices are shared with the metadata.
func (m Metadata) Decode(settings any) error {
	target := reflect.ValueOf(settings).Elem()
	for _, field := range reflect.VisibleFields(target.Type()) {
		key := field.Tag.Get("gguf")
		if key == "" {
			continue
		}
		if key[0] == '.' {
			key = m.Architecture() + key
		}
		if m[key] == nil {
			continue
		}
		place := target.FieldByIndex(field.Index)
		if place.Kind() == reflect.Pointer {
			place.Set(reflect.New(place.Type().Elem()))
			place = place.Elem()
		}
		if !assign(place, m[key]) {
			return fmt.Errorf("%s is %.60s, want %v", key, m.Describe(key), place.Type())
		}
	}
	return nil
}

// assign reports whether a value fits a place. An integer may stand for a float.
func assign(place reflect.Value, value any) bool {
	n, isInteger := value.(int64)
	integers, areIntegers := value.([]int64)
	switch {
	case areIntegers && place.Type() == reflect.TypeFor[[]float64]():
		place.Set(reflect.ValueOf(generic.Map(integers, func(n int64) float64 { return float64(n) })))
	case isInteger && place.CanInt() && !place.OverflowInt(n):
		place.SetInt(n)
	case isInteger && place.CanFloat():
		place.SetFloat(float64(n))
	case reflect.TypeOf(value) == place.Type():
		place.Set(reflect.ValueOf(value))
	default:
		return false
	}
	return true
}

// Describe returns a value as text, or for a long array its type and its length.
func (m Metadata) Describe(key string) string {
	const mostShown = 16
	if list := reflect.ValueOf(m[key]); list.Kind() == reflect.Slice && list.Len() > mostShown {
		return fmt.Sprintf("%v[%d]", list.Type().Elem(), list.Len())
	}
	return fmt.Sprint(m[key])
}
