// Package valuejson reads and writes the inputs and outputs of models as JSON.
package valuejson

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

// Write writes values as one object, with a member for each name in turn. A
// tensor is its dtype, shape and row-major data, a sequence an array, a map an
// object, and an empty optional null.
func Write(w io.Writer, names []string, values map[string]skiff.Value) error {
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
		list(b, "[", v.Shape().Size(), "]}", func(i int) { fmt.Fprint(b, Element(v, i)) })
	case skiff.Sequence:
		list(b, "[", len(v), "]", func(i int) { writeValue(b, v[i]) })
	case skiff.Map:
		list(b, "{", v.Keys.Shape().Size(), "}", func(i int) {
			fmt.Fprint(b, quote(fmt.Sprint(element.At(v.Keys, i)))+":"+Element(v.Values, i))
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

// Element returns the JSON of one element of a tensor.
func Element(t *tensor.Tensor, i int) string {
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
	if x == 0 && math.Signbit(x) {
		return "-0.0" // Python reads -0 as an integer, which has no sign
	}
	return strconv.FormatFloat(x, 'g', -1, bits)
}

func quote(text string) string {
	quoted, _ := json.Marshal(text) // any string can be
	return string(quoted)
}
