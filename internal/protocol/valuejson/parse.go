package valuejson

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Parse reads a value of some type, as [Write] writes it or with nested
// arrays for a tensor. For strings, text that does not start as JSON's strings,
// arrays and objects do is one string.
func Parse(text []byte, t graph.Type) (v skiff.Value, err error) {
	defer graph.Catch(&err)
	if t.Kind == graph.Tensor && t.DType == tensor.String && bytes.IndexAny(text, `"[{`) != 0 {
		return valueOf(string(text), &t), nil
	}
	var parsed any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&parsed); err != nil {
		return nil, fmt.Errorf("not JSON: %w", err)
	}
	if rest := bytes.TrimSpace(text[decoder.InputOffset():]); len(rest) > 0 {
		return nil, fmt.Errorf("not JSON: %.20q follows the value", rest)
	}
	return valueOf(parsed, &t), nil
}

func valueOf(parsed any, t *graph.Type) skiff.Value {
	items, isArray := parsed.([]any)
	members, isObject := parsed.(map[string]any)
	switch {
	case t.Kind == graph.Tensor && isObject:
		return statedTensor(members, t.DType)
	case t.Kind == graph.Tensor:
		dims, elements := flatten(parsed)
		return tensorOf(elements, t.DType, withMissingAxes(dims, t.Dims))
	case t.Kind == graph.Optional && parsed == nil:
		return nil
	case t.Kind == graph.Optional:
		return valueOf(parsed, t.Item)
	case t.Kind == graph.Sequence && isArray:
		sequence := make(skiff.Sequence, len(items))
		for i, item := range items {
			sequence[i] = valueOf(item, t.Item)
		}
		return sequence
	case t.Kind == graph.Map && isObject:
		var keys, values []any
		for _, key := range slices.Sorted(maps.Keys(members)) {
			keys = append(keys, key)
			values = append(values, members[key])
		}
		dims := []int{len(keys)}
		return skiff.Map{Keys: tensorOf(keys, t.DType, dims), Values: tensorOf(values, t.Item.DType, dims)}
	}
	graph.Failf("want %v: an array for a sequence, or an object for a map", t)
	return nil
}

func statedTensor(members map[string]any, dtype tensor.DType) *tensor.Tensor {
	shape, hasShape := members["shape"].([]any)
	data, hasData := members["data"].([]any)
	stated := members["dtype"]
	agrees := stated == nil || stated == any(dtype.String())
	if !hasShape || !hasData || !agrees {
		graph.Failf(`want an array, or an object with "shape", "data" and the "dtype" %q`, dtype)
	}
	return tensorOf(data, dtype, each(shape, "a dimension", strconv.Atoi))
}

// flatten returns the dimensions of nested arrays, and their elements in order.
func flatten(parsed any) (dims []int, elements []any) {
	elements = []any{parsed}
	for len(elements) > 0 && len(dims) <= tensor.MaxRank {
		first, nested := elements[0].([]any)
		if !nested {
			break
		}
		var inner []any
		for _, element := range elements {
			row, ok := element.([]any)
			if !ok || len(row) != len(first) {
				graph.Failf("the arrays along axis %d differ in length", len(dims))
			}
			inner = append(inner, row...)
		}
		dims = append(dims, len(first))
		elements = inner
	}
	return dims, elements
}

// withMissingAxes adds axes of length 1: at the end where the model has such,
// which makes a column of a list, and otherwise at the start.
func withMissingAxes(dims []int, declared []graph.Dim) []int {
	for last := len(declared) - 1; len(dims) < len(declared) && declared[last] == graph.Int(1); last-- {
		dims = append(dims, 1)
	}
	missing := max(len(declared)-len(dims), 0)
	return append(slices.Repeat([]int{1}, missing), dims...)
}

func tensorOf(elements []any, dtype tensor.DType, dims []int) *tensor.Tensor {
	hasNegative := slices.ContainsFunc(dims, func(d int) bool { return d < 0 })
	if len(dims) > tensor.MaxRank || hasNegative || tensor.ShapeOf(dims...).Size() != len(elements) {
		graph.Failf("%d elements do not make the shape %s", len(elements), graph.FormatDims(dims))
	}
	if dtype == tensor.String {
		asIs := func(text string) (string, error) { return text, nil }
		return tensor.Of(each(elements, "a string", asIs), dims...)
	}
	if !graph.IsReal(dtype) {
		graph.Failf("%v cannot be given as JSON", dtype)
	}
	t := tensor.Zeros(dtype, dims...)
	what := dtype.String()
	switch {
	case dtype == tensor.Bool:
		copy(tensor.Data[bool](t), each(elements, what, strconv.ParseBool))
	case dtype.IsFloat():
		for i, element := range elements {
			elements[i] = cmp.Or(element, any("NaN")) // how tables write what is missing
		}
		parse := func(text string) (float64, error) { return strconv.ParseFloat(text, 64) }
		graph.Narrow(t.Bytes(), dtype, each(elements, what, parse))
	case dtype.IsUnsigned():
		parse := func(text string) (uint64, error) { return strconv.ParseUint(text, 10, dtype.Bits()) }
		graph.Narrow(t.Bytes(), dtype, each(elements, what, parse))
	default:
		parse := func(text string) (int64, error) { return strconv.ParseInt(text, 10, dtype.Bits()) }
		graph.Narrow(t.Bytes(), dtype, each(elements, what, parse))
	}
	return t
}

// each parses the text of JSON's strings, numbers and booleans.
func each[T any](elements []any, what string, parse func(string) (T, error)) []T {
	values := make([]T, len(elements))
	for i, element := range elements {
		err := strconv.ErrSyntax
		switch element.(type) {
		case string, json.Number, bool:
			values[i], err = parse(fmt.Sprint(element))
		}
		if err != nil {
			text, _ := json.Marshal(element) // it came from JSON
			graph.Failf("element %d: want %s, got %.40s", i, what, text)
		}
	}
	return values
}
