package describe

import (
	"fmt"
	"math"
	"strings"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/protocol/valuejson"
	"github.com/skiff/skiff/internal/tools/element"
	"github.com/skiff/skiff/tensor"
)

// shownItems is how much of a sequence or a map a summary has.
const shownItems = 6

// Summary returns a few lines on a value: its type, and some of its elements.
func Summary(v skiff.Value) string {
	var head string
	var count int
	var item func(i int) string
	switch v := v.(type) {
	case *tensor.Tensor:
		return v.String() + spread(v)
	case skiff.Sequence:
		head = "sequence"
		count = len(v)
		item = func(i int) string { return fmt.Sprintf("%d: %s", i, Summary(v[i])) }
	case skiff.Map:
		head = "map"
		count = v.Keys.Shape().Size()
		item = func(i int) string {
			key := valuejson.AppendElement(nil, v.Keys, i)
			value := valuejson.AppendElement(nil, v.Values, i)
			return fmt.Sprintf("%s: %s", key, value)
		}
	default:
		return "none"
	}
	text := fmt.Sprintf("%s of %d", head, count)
	for i := range min(count, shownItems) {
		text += strings.ReplaceAll("\n"+item(i), "\n", "\n  ")
	}
	if count > shownItems {
		text += "\n  ..."
	}
	return text
}

// spread tells of the floats that are too many to read.
func spread(t *tensor.Tensor) string {
	size := t.Shape().Size()
	if !t.DType().IsFloat() || size <= shownItems {
		return ""
	}
	least := math.Inf(1)
	most := math.Inf(-1)
	sum := 0.0
	nans := 0
	for i := range size {
		x := element.At(t, i).(float64)
		if math.IsNaN(x) {
			nans++
			continue
		}
		least = min(least, x)
		most = max(most, x)
		sum += x
	}
	if nans == size {
		return "\nall NaN"
	}
	text := fmt.Sprintf("\nmin %.6g, max %.6g, mean %.6g", least, most, sum/float64(size-nans))
	if nans > 0 {
		text += fmt.Sprintf(", and %d NaN", nans)
	}
	return text
}
