package models

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/format/checkpoint"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

const (
	maxSize   = 1 << 24 // of any dimension; the weights bound their products
	maxLayers = 1 << 10
)

// settings are those of config.json. One that is null counts as left out.
type settings map[string]json.RawMessage

func parseSettings(data []byte) settings {
	var s settings
	if err := json.Unmarshal(data, &s); err != nil {
		graph.Failf("%s is not a JSON object: %w", checkpoint.Config, err)
	}
	return s
}

func (s settings) has(key string) bool { return s[key] != nil && string(s[key]) != "null" }

// isNull is for the few settings to which null gives another value than their default.
func (s settings) isNull(key string) bool { return string(s[key]) == "null" }

// without returns a copy that lacks some settings.
func (s settings) without(keys ...string) settings {
	rest := maps.Clone(s)
	maps.DeleteFunc(rest, func(key string, _ json.RawMessage) bool { return slices.Contains(keys, key) })
	return rest
}

// read fills a typed config, which holds its defaults, with the settings that its fields' tags name:
//
//	Width   int  `setting:"hidden_size"`         a size, of at least 1
//	Heads   int  `setting:"num_heads|n_heads"`   by the first of these names that is there
//	Layers  int  `setting:"num_layers,layers"`   a number of layers
//	Padding int  `setting:"pad_token_id,id"`     a number that may be 0
//	Decodes bool `setting:"is_decoder,fixed"`    refused unless it has its default
//
// A float64 must not be negative, a []int is sizes, a [2]int is a height and a width that one
// number may stand for, and an [ops.Unary] is an activation by its name.
func (s settings) read(config any) {
	target := reflect.ValueOf(config).Elem()
	for _, field := range reflect.VisibleFields(target.Type()) {
		names, option, _ := strings.Cut(field.Tag.Get("setting"), ",")
		keys := strings.Split(names, "|")
		found := slices.IndexFunc(keys, s.has)
		if names == "" || found < 0 {
			continue
		}
		value := target.FieldByIndex(field.Index)
		usual := value.Interface()
		s.readField(keys[found], option, value.Addr().Interface())
		if option == "fixed" && value.Interface() != usual {
			s.refuse(keys[found])
		}
	}
}

func (s settings) readField(key, option string, field any) {
	switch field := field.(type) {
	case *int:
		least := generic.Pick(option == "layers" || option == "id", 0, 1)
		*field = within(key, lookUp(s, key, 0), least, generic.Pick(option == "layers", maxLayers, maxSize))
	case *float64:
		*field = lookUp(s, key, 0.0)
		if *field < 0 {
			graph.Failf("%s is %v, want at least 0", key, *field)
		}
	case *[]int:
		*field = s.sizes(key)
	case *[2]int:
		*field = s.sides(key)
	case *ops.Unary:
		*field = s.activation(key)
	default:
		s.decode(key, field)
	}
}

func (s settings) decode(key string, target any) {
	if json.Unmarshal(s[key], target) != nil {
		graph.Failf("%s is %.60s, want %v", key, s[key], reflect.TypeOf(target).Elem())
	}
}

// lookUp returns one setting, for those that no typed config holds.
func lookUp[T any](s settings, key string, otherwise T) (v T) {
	if !s.has(key) {
		return otherwise
	}
	s.decode(key, &v)
	return v
}

func (s settings) sizes(key string) []int {
	list := lookUp[[]int](s, key, nil)
	for _, n := range list {
		within("an element of "+key, n, 1, maxSize)
	}
	return list
}

func (s settings) sides(key string) [2]int {
	if !bytes.HasPrefix(s[key], []byte("[")) {
		side := within(key, lookUp(s, key, 0), 1, maxSize)
		return [2]int{side, side}
	}
	both := s.sizes(key)
	if len(both) != 2 {
		graph.Failf("%s has %d elements, want a height and a width", key, len(both))
	}
	return [2]int(both)
}

var activations = map[string]ops.Unary{
	"gelu": {Fn: ops.Gelu}, "gelu_python": {Fn: ops.Gelu},
	"gelu_new": {Fn: ops.GeluTanh}, "gelu_fast": {Fn: ops.GeluTanh}, "gelu_pytorch_tanh": {Fn: ops.GeluTanh},
	"relu": ops.Relu, "silu": {Fn: ops.Silu}, "swish": {Fn: ops.Silu}, "tanh": {Fn: ops.Tanh},
}

func (s settings) activation(key string) ops.Unary {
	fn, known := activations[lookUp(s, key, "")]
	if !known {
		s.refuse(key)
	}
	return fn
}

func within(key string, n, least, most int) int {
	if n < least || n > most {
		graph.Failf("%s is %d, want %d to %d", key, n, least, most)
	}
	return n
}

// requireFullAttention refuses the settings with which a decoder's token sees more or less than
// all before it. Transformers' cache keeps to each of some windows, in any architecture.
func (s settings) requireFullAttention(context int, windows ...string) {
	if !lookUp(s, "is_causal", true) {
		s.refuse("is_causal")
	}
	if lookUp(s, "use_sliding_window", false) {
		s.refuse("use_sliding_window")
	}
	for _, kind := range lookUp[[]string](s, "layer_types", nil) {
		if kind != fullAttention {
			s.refuse("layer_types")
		}
	}
	if s.has("layer_types") {
		return
	}
	for _, key := range windows {
		if lookUp(s, key, context) < context {
			s.refuse(key)
		}
	}
}
