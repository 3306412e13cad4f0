package paddle

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/format/paddlefile"
)

// Attr declares an attribute.
type Attr struct {
	Name string
	// Default also fixes the type, unless it is nil. Numbers are held as int and
	// float64, and lists of them as []int and []float64.
	Default  any
	Required bool
	// Computed allows a *graph.Value instead, for a model that gives the
	// attribute at run time.
	Computed bool

	isDType bool
	check   func(value any) error
}

// NewAttr declares an attribute with the type of its default. With none, it is
// required.
func NewAttr(name string, fallback any) Attr {
	return Attr{Name: name, Default: canonical(fallback), Required: fallback == nil}
}

func attr[T bool | int | float64 | string](name string, fallback T) Attr {
	return NewAttr(name, fallback)
}

func ints(name string, fallback ...int) Attr { return NewAttr(name, fallback) }

// word declares a text that is one of some words, by default the first.
func word(name string, words ...string) Attr {
	a := attr(name, words[0])
	a.check = func(v any) error {
		if !slices.Contains(words, v.(string)) {
			return fmt.Errorf("want one of %q", words)
		}
		return nil
	}
	return a
}

var dtypes = paddlefile.DTypes

// unset is the default of an element type that follows the input's.
const unset = -1

// elementType declares one of dtypes, which may be given as a tensor.DType.
func elementType(name string, fallback int) Attr {
	a := attr(name, fallback)
	a.isDType = true
	a.check = func(v any) error {
		if _, ok := dtypes[v.(int)]; !ok && v != fallback {
			return fmt.Errorf("want a tensor.DType, or Paddle's number for one")
		}
		return nil
	}
	return a
}

func (a Attr) required() Attr {
	a.Required = true
	return a
}

func (a Attr) computed() Attr {
	a.Computed = true
	return a
}

// atLeast bounds an integer, or each of a list. A list may also be held to some
// lengths.
func (a Attr) atLeast(least int, lengths ...int) Attr {
	a.check = func(v any) error {
		list, ok := v.([]int)
		if !ok {
			list = []int{v.(int)}
		}
		if len(lengths) > 0 && !slices.Contains(lengths, len(list)) {
			return fmt.Errorf("want a length among %v", lengths)
		}
		if len(list) > 0 && slices.Min(list) < least {
			return fmt.Errorf("want at least %d", least)
		}
		return nil
	}
	return a
}

func (a Attr) within(low, high float64) Attr {
	a.check = func(v any) error {
		if x := v.(float64); !(x >= low && x <= high) {
			return fmt.Errorf("want %v to %v", low, high)
		}
		return nil
	}
	return a
}

// Complete checks attributes, and returns a copy that has them all, each with
// its declared type.
func (s *Signature) Complete(given map[string]any) (map[string]any, error) {
	if err := checkNames("attribute", given, s.Attrs, func(a Attr) string { return a.Name }); err != nil {
		return nil, err
	}
	all := make(map[string]any, len(s.Attrs))
	for _, a := range s.Attrs {
		v, ok := given[a.Name]
		if !ok && a.Required {
			return nil, fmt.Errorf("the attribute %q is missing", a.Name)
		}
		var err error
		all[a.Name], err = a.accept(generic.Pick(ok, v, a.Default))
		if err != nil {
			return nil, fmt.Errorf("the attribute %q is %#v: %w", a.Name, v, err)
		}
	}
	return all, nil
}

func (a Attr) accept(v any) (any, error) {
	if _, ok := v.(value); ok && a.Computed {
		return v, nil
	}
	if a.isDType {
		for number, dtype := range dtypes {
			if v == dtype {
				return number, nil
			}
		}
	}
	v = promote(canonical(v), a.Default)
	if a.Default != nil && reflect.TypeOf(v) != reflect.TypeOf(a.Default) {
		return nil, fmt.Errorf("want %T", a.Default)
	}
	if a.check != nil {
		return v, a.check(v)
	}
	return v, nil
}

// canonical gives numbers their one type, and copies lists.
func canonical(v any) any {
	switch v := v.(type) {
	case int32:
		return int(v)
	case int64:
		return saturate(v)
	case float32:
		return float64(v)
	case []int:
		return slices.Clone(v)
	case []int32:
		return generic.Map(v, func(x int32) int { return int(x) })
	case []int64:
		return generic.Map(v, saturate)
	case []float32:
		return generic.Map(v, func(x float32) float64 { return float64(x) })
	case []float64:
		return slices.Clone(v)
	case []string:
		return slices.Clone(v)
	}
	return v
}

// promote lets integers stand for floats and truths, if like is one of those.
func promote(v, like any) any {
	number, isNumber := v.(int)
	list, isList := v.([]int)
	switch like.(type) {
	case bool:
		if isNumber && (number == 0 || number == 1) {
			return number == 1
		}
	case float64:
		if isNumber {
			return float64(number)
		}
	case []float64:
		if isList {
			return generic.Map(list, func(x int) float64 { return float64(x) })
		}
	}
	return v
}
