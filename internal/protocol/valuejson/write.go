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
	"github.com/skiff/skiff/internal/tools/element"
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
		shape := strings.ReplaceAll(v.Shape().String(), " ", "")
		fmt.Fprintf(b, `{"dtype":"%v","shape":[%s],"data":`, v.DType(), shape)
		_ = WriteElements(b, v) // Flush reports it
		fmt.Fprint(b, "}")
	case skiff.Sequence:
		list(b, "[", len(v), "]", func(i int) { writeValue(b, v[i]) })
	case skiff.Map:
		list(b, "{", v.Keys.Shape().Size(), "}", func(i int) {
			key := fmt.Sprint(element.At(v.Keys, i))
			fmt.Fprintf(b, "%s:%s", quote(key), AppendElement(nil, v.Values, i))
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

// WriteElements writes the elements of a tensor as a flat list, a few thousand at a time.
func WriteElements(w io.Writer, t *tensor.Tensor) error {
	const pieceBytes = 32 << 10
	text := []byte{'['}
	for i := range t.Shape().Size() {
		if i > 0 {
			text = append(text, ',')
		}
		text = AppendElement(text, t, i)
		if len(text) >= pieceBytes {
			if _, err := w.Write(text); err != nil {
				return err
			}
			text = text[:0]
		}
	}
	_, err := w.Write(append(text, ']'))
	return err
}

// AppendElement appends the JSON of one element of a tensor.
func AppendElement(text []byte, t *tensor.Tensor, i int) []byte {
	if t.DType() == tensor.Float32 { // the usual type, without a value on the heap
		return appendFloat(text, float64(tensor.Data[float32](t)[i]), 32)
	}
	bits := 32
	if t.DType() == tensor.Float64 || t.DType() == tensor.Complex128 {
		bits = 64
	}
	switch x := element.At(t, i).(type) {
	case string:
		return append(text, quote(x)...)
	case float64:
		return appendFloat(text, x, bits)
	case complex128:
		return fmt.Appendf(text, "[%s,%s]", appendFloat(nil, real(x), bits), appendFloat(nil, imag(x), bits))
	default:
		return fmt.Append(text, x)
	}
}

// appendFloat spells what JSON has no number for as protobuf's JSON does.
func appendFloat(text []byte, x float64, bits int) []byte {
	switch {
	case math.IsNaN(x):
		return append(text, `"NaN"`...)
	case math.IsInf(x, 1):
		return append(text, `"Infinity"`...)
	case math.IsInf(x, -1):
		return append(text, `"-Infinity"`...)
	case x == 0 && math.Signbit(x):
		return append(text, "-0.0"...) // Python reads -0 as an integer, which has no sign
	}
	return strconv.AppendFloat(text, x, 'g', -1, bits)
}

func quote(text string) string {
	quoted, _ := json.Marshal(text) // any string can be
	return string(quoted)
}
