package skiff

import (
	"errors"
	"fmt"

	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Value is a *tensor.Tensor, a [Sequence] or a [Map]. An optional value is what
// it holds, or nil if it is empty.
type Value any

// Sequence is a list of values of one kind and element type.
type Sequence []Value

// Map pairs the elements of two tensors of rank 1.
type Map struct{ Keys, Values *tensor.Tensor }

func fromValue(dst *graph.Array, v Value, declared *graph.Type) error {
	var kind graph.Kind
	var items []Value
	switch v := v.(type) {
	case *tensor.Tensor:
		if declared.Kind != graph.Optional {
			return engine.FromTensor(dst, v, declared)
		}
	case Sequence:
		kind, items = graph.Sequence, v
	case Map:
		if v.Keys == nil || v.Values == nil || v.Keys.Shape().Rank() != 1 || v.Keys.Shape() != v.Values.Shape() {
			return errors.New("a map's keys and values must be tensors of rank 1 and one length")
		}
		kind = graph.Map
		items = []Value{v.Keys, v.Values}
	case nil:
	default:
		return fmt.Errorf("%T is not a *tensor.Tensor, a skiff.Sequence or a skiff.Map", v)
	}
	if declared.Kind == graph.Optional {
		kind, items = graph.Optional, nil
		if v != nil {
			items = []Value{v}
		}
	}
	if kind != declared.Kind || kind == graph.Tensor || declared.Item == nil {
		return fmt.Errorf("want %v, got %T", declared, v)
	}
	*dst = graph.Array{Kind: kind, Items: make([]graph.Array, len(items))}
	for i, item := range items {
		if err := fromValue(&dst.Items[i], item, declared.Item); err != nil {
			return fmt.Errorf("item %d: %w", i, err)
		}
	}
	if kind == graph.Map {
		dst.DType = dst.Items[0].DType
	}
	return nil
}

// toValue copies shared tensors: a container's items may be an input's, or a
// constant.
func toValue(a *graph.Array, shared bool) Value {
	items := make(Sequence, len(a.Items))
	for i := range items {
		items[i] = toValue(&a.Items[i], shared)
	}
	switch {
	case a.Kind == graph.Sequence:
		return items
	case a.Kind == graph.Map:
		return Map{Keys: items[0].(*tensor.Tensor), Values: items[1].(*tensor.Tensor)}
	case a.Kind == graph.Optional && len(items) == 0:
		return nil
	case a.Kind == graph.Optional:
		return items[0]
	case shared:
		return a.Tensor().Clone()
	}
	return a.Tensor()
}
