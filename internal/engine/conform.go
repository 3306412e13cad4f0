package engine

import (
	"fmt"
	"slices"

	"github.com/skiff/skiff/internal/graph"
)

// conform checks an input against its declared type.
func conform(a *graph.Array, want *graph.Type) error {
	if want.Kind == graph.Optional && a.Kind != graph.Optional {
		*a = graph.Array{Kind: graph.Optional, Items: []graph.Array{*a}}
	}
	typed := a.DType == want.DType || a.Kind == graph.Sequence || a.Kind == graph.Optional
	if a.Kind != want.Kind || !typed || want.Ranked && !fits(a.Dims, want.Dims) {
		return fmt.Errorf("want %v, got %v%s", want, a.Type(), hint(a, want))
	}
	if want.Item == nil {
		return nil
	}
	if a.Kind == graph.Map {
		return conform(&a.Items[1], &graph.Type{DType: want.Item.DType})
	}
	for i := range a.Items {
		// Declared shapes of items are often those of one example.
		item := graph.Type{Kind: want.Item.Kind, DType: want.Item.DType, Item: want.Item.Item}
		if err := conform(&a.Items[i], &item); err != nil {
			return fmt.Errorf("item %d: %w", i, err)
		}
	}
	return nil
}

func fits(dims []int, want []graph.Dim) bool {
	return slices.EqualFunc(dims, want, func(n int, d graph.Dim) bool { return !d.Differs(graph.Int(n)) })
}

// hint guesses at the mistake behind a wrong shape.
func hint(a *graph.Array, want *graph.Type) string {
	switch dims := a.Dims; {
	case !want.Ranked || fits(dims, want.Dims):
		return ""
	case len(dims) == 4 && fits([]int{dims[0], dims[3], dims[1], dims[2]}, want.Dims):
		return " (channels last?)"
	case len(dims) == 4 && fits([]int{dims[0], dims[2], dims[3], dims[1]}, want.Dims):
		return " (channels first?)"
	case fits(slices.Concat([]int{1}, dims), want.Dims):
		return " (no batch axis?)"
	}
	return ""
}

// checkSymbols says which dimensions that share a name differ, if any do.
func checkSymbols(inputs []*graph.Value, arrays []graph.Array) string {
	for i, v := range inputs {
		for axis, d := range v.Dims {
			var first string
			want := d.Substitute(func(s graph.Source) graph.Dim {
				first = s.Value.Name
				return graph.Int(arrays[slices.Index(inputs, s.Value)].Dims[s.Axis])
			})
			if got := arrays[i].Dims[axis]; want != graph.Int(got) {
				return fmt.Sprintf("%v is %v in %q, but %d in %q", d, want, first, got, v.Name)
			}
		}
	}
	return ""
}
