package valuejson

import (
	"errors"
	"strings"
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

var (
	rows    = graph.TensorType(tensor.Float32, graph.Unknown, graph.Int(2))
	column  = graph.TensorType(tensor.String, graph.Unknown, graph.Int(1))
	small   = graph.Type{DType: tensor.Int8}
	counts  = graph.Type{Kind: graph.Map, DType: tensor.Int64, Item: &graph.Type{DType: tensor.Uint64}}
	flags   = graph.Type{Kind: graph.Sequence, Item: &graph.Type{DType: tensor.Bool}}
	perhaps = graph.Type{Kind: graph.Optional, Item: &small}
)

// parsings have a value as it is written back, or else a part of the error.
var parsings = []struct {
	t          graph.Type
	text, want string
}{
	{rows, `[[1, null], ["-Infinity", 0.5]]`, `"shape":[2,2],"data":[1,"NaN","-Infinity",0.5]`},
	{rows, `[1, 2]`, `"shape":[1,2]`},
	{rows, `{"dtype":"float32","shape":[0,2],"data":[]}`, `"shape":[0,2]`},
	{column, `sky blue`, `"shape":[1,1],"data":["sky blue"]`},
	{column, `["red", "7"]`, `"shape":[2,1],"data":["red","7"]`},
	{counts, `{"3": 18446744073709551615}`, `{"3":18446744073709551615}`},
	{
		flags, `[true, [false]]`,
		`[{"dtype":"bool","shape":[],"data":[true]},{"dtype":"bool","shape":[1],"data":[false]}]`,
	},
	{perhaps, `null`, `null`},
	{perhaps, `-128`, `"data":[-128]`},

	{rows, `[[1, 2], [3]]`, "axis 1 differ in length"},
	{rows, `[1, [2]]`, "element 1: want float32, got [2]"},
	{rows, `1 2`, `"2" follows the value`},
	{rows, `{"shape":[-1,-1],"data":[1]}`, "1 elements do not make the shape [-1, -1]"},
	{rows, `{"dtype":"int8","shape":[],"data":[1]}`, `the "dtype" "float32"`},
	{column, `["red"`, "not JSON"},
	{small, `128`, "want int8, got 128"},
	{small, strings.Repeat("[", 20) + strings.Repeat("]", 20), "do not make the shape"},
	{counts, `{"x": 1}`, `want int64, got "x"`},
	{flags, `{}`, "an array for a sequence"},
}

func TestParse(t *testing.T) {
	for _, p := range parsings {
		var got strings.Builder
		if v, err := Parse([]byte(p.text), p.t); err != nil {
			got.WriteString(err.Error())
		} else if err := Write(&got, []string{"x"}, map[string]skiff.Value{"x": v}); err != nil {
			t.Fatal(err)
		}
		if !strings.Contains(got.String(), p.want) {
			t.Errorf("%s as %v gives %s, want %s", p.text, p.t, got.String(), p.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for i, p := range parsings {
		f.Add(uint(i), p.text)
	}
	f.Fuzz(func(t *testing.T, kind uint, text string) {
		if _, err := Parse([]byte(text), parsings[kind%uint(len(parsings))].t); errors.As(err, new(*graph.PanicError)) {
			t.Fatal(err)
		}
	})
}
