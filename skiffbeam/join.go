package skiffbeam

import (
	"fmt"
	"maps"
	"slices"

	"github.com/skiff/skiff/tensor"
)

// form returns the number of rows that all of an element's tensors have, or 0 if
// there is none, and a text that is the same for the elements that it can be joined with.
func (ts Tensors) form() (rows int, text string) {
	for _, name := range slices.Sorted(maps.Keys(ts)) {
		t := ts[name]
		if t == nil || !canJoin(t) {
			return 0, ""
		}
		if rows != 0 && t.Shape().At(0) != rows {
			return 0, ""
		}
		rows = t.Shape().At(0)
		text += fmt.Sprintf("%q %v %v %v;", name, t.DType(), t.Layout(), t.Shape().With(0, -1))
	}
	return rows, text
}

func canJoin(t *tensor.Tensor) bool {
	return t.Place().IsHost() && canSlice(t) && t.Shape().Size() != 0 && t.LoD() == nil
}

// canSlice reports whether t has rows, and elements of whole bytes.
func canSlice(t *tensor.Tensor) bool { return t.Shape().Rank() != 0 && t.DType().Bits()%8 == 0 }

// joinable sorts the elements' positions into groups that can run as one.
func joinable(elements []Tensors) (groups [][]int) {
	byForm := map[string]int{}
	for i, element := range elements {
		rows, form := element.form()
		at, seen := byForm[form]
		if !seen || rows == 0 {
			at = len(groups)
			groups = append(groups, nil)
		}
		byForm[form] = at
		groups[at] = append(groups[at], i)
	}
	return groups
}

// join also returns where each element's rows start, and then their end.
func join(elements []Tensors) (joined Tensors, offsets []int, err error) {
	offsets = []int{0}
	for i, element := range elements {
		rows, _ := element.form()
		offsets = append(offsets, offsets[i]+rows)
	}
	joined = Tensors{}
	for name, first := range elements[0] {
		meta := first.Meta()
		meta.Shape = meta.Shape.With(0, offsets[len(elements)])
		joined[name], err = tensor.Alloc(tensor.DefaultAllocator(), meta)
		if err != nil {
			return nil, nil, err
		}
		for i, element := range elements {
			rows := joined[name].Slice(offsets[i], offsets[i+1])
			if meta.DType == tensor.String {
				copy(tensor.Data[string](rows), tensor.Data[string](element[name]))
			} else {
				copy(rows.Bytes(), element[name].Bytes())
			}
		}
	}
	return joined, offsets, nil
}

func split(joined Tensors, offsets []int) ([]Tensors, error) {
	elements := make([]Tensors, len(offsets)-1)
	for i := range elements {
		elements[i] = Tensors{}
	}
	rows := offsets[len(elements)]
	for name, t := range joined {
		if !canSlice(t) || t.Shape().At(0) != rows {
			return nil, fmt.Errorf("output %q is %v, which cannot be cut into the batch's %d rows: set BatchSize to 1",
				name, t.Meta(), rows)
		}
		for i := range elements {
			elements[i][name] = t.Slice(offsets[i], offsets[i+1])
		}
	}
	return elements, nil
}
