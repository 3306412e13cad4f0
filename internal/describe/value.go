package describe

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/element"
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
		head, count = "sequence", len(v)
		item = func(i int) string { return fmt.Sprintf("%d: %s", i, Summary(v[i])) }
	case skiff.Map:
		head, count = "map", v.Keys.Shape().Size()
		item = func(i int) string { return fmt.Sprintf("%s: %s", jsonElement(v.Keys, i), jsonElement(v.Values, i)) }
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
	least, most, sum, nans := math.Inf(1), math.Inf(-1), 0.0, 0
	for i := range size {
		if x := element.At(t, i).(float64); math.IsNaN(x) {
			nans++
		} else {
			least, most, sum = min(least, x), max(most, x), sum+x
		}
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

// WriteJSON writes values as one object, with a member for each name in turn. A
// tensor is its dtype, shape and row-major data, a sequence an array, a map an
// object, and an empty optional null.
func WriteJSON(w io.Writer, names []string, values map[string]skiff.Value) error {
	b := bufio.NewWriter(w)
	list(b, "{", len(names), "}\n", func(i int) {
		fmt.Fprint(b, quote(names[i])+":")
		writeValue(b, values[names[i]])
	})
	return b.Flush()
}

func writeValue(b *bufio.Writer, v skiff.Value) {
	switch v := v.(type) {
	case *tensor.Tensor:
		fmt.Fprintf(b, `{"dtype":"%v","shape":[%s],"data":`, v.DType(), strings.ReplaceAll(v.Shape().String(), " ", ""))
		list(b, "[", v.Shape().Size(), "]}", func(i int) { fmt.Fprint(b, jsonElement(v, i)) })
	case skiff.Sequence:
		list(b, "[", len(v), "]", func(i int) { writeValue(b, v[i]) })
	case skiff.Map:
		list(b, "{", v.Keys.Shape().Size(), "}", func(i int) {
			fmt.Fprint(b, quote(fmt.Sprint(element.At(v.Keys, i)))+":"+jsonElement(v.Values, i))
		})
	default:
		fmt.Fprint(b, "null")
	}
}

func list(b *bufio.Writer, before string, n int, after string, item func(i int)) {
	fmt.Fprint(b, before)
	for i := range n {
		if i > 0 {
			fmt.Fprint(b, ",")
		}
		item(i)
	}
	fmt.Fprint(b, after)
}

func jsonElement(t *tensor.Tensor, i int) string {
	bits := 32
	if t.DType() == tensor.Float64 || t.DType() == tensor.Complex128 {
		bits = 64
	}
	switch x := element.At(t, i).(type) {
	case string:
		return quote(x)
	case float64:
		return jsonFloat(x, bits)
	case complex128:
		return "[" + jsonFloat(real(x), bits) + "," + jsonFloat(imag(x), bits) + "]"
	default:
		return fmt.Sprint(x)
	}
}

// jsonFloat spells what JSON has no number for as protobuf's JSON does.
func jsonFloat(x float64, bits int) string {
	switch {
	case math.IsNaN(x):
		return `"NaN"`
	case math.IsInf(x, 1):
		return `"Infinity"`
	case math.IsInf(x, -1):
		return `"-Infinity"`
	}
	return strconv.FormatFloat(x, 'g', -1, bits)
}

func quote(text string) string {
	quoted, _ := json.Marshal(text) // any string can be
	return string(quoted)
}
