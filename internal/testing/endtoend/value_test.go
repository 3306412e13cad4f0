package endtoend_test

import (
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/internal/tools/verify"
	"github.com/skiff/skiff/tensor"
)

type values = map[string]skiff.Value

func containers() []byte {
	vector := onnxtest.TensorType(tensor.Float32, nil)
	return modelOf("longer has maybe scores", input("x", nil),
		onnxtest.InputOf("list", onnxtest.SequenceOf(vector)), onnxtest.InputOf("maybe", onnxtest.OptionalOf(vector)),
		onnxtest.InputOf("scores", onnxtest.MapOf(tensor.Int64, onnxtest.TensorType(tensor.Float32))),
		node("SequenceInsert", "list x", "longer"), node("OptionalHasElement", "maybe", "has"))
}

func TestRunValues(t *testing.T) {
	model, scores := load(t, containers()), skiff.Map{Keys: ints(7, 9), Values: floats(0.25, 0.75)}
	for _, maybe := range []skiff.Value{nil, floats(4)} {
		x, item := floats(3), floats(1, 2)
		inputs := values{"x": x, "list": skiff.Sequence{item}, "maybe": maybe, "scores": scores}
		got, err := model.RunValues(t.Context(), inputs)
		check(t, err)
		clear(x.Bytes())
		clear(item.Bytes())
		for name, want := range (values{
			"longer": skiff.Sequence{floats(1, 2), floats(3)},
			"has":    tensor.Of([]bool{maybe != nil}), "maybe": maybe, "scores": scores,
		}) {
			if err := (verify.Tolerance{}).Compare(got[name], want); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}

func TestRunValuesSaysWhatIsWrong(t *testing.T) {
	model := load(t, containers())
	for _, c := range []struct {
		name  string
		value skiff.Value
		want  string
	}{
		{"x", []float32{1}, "[]float32 is not a *tensor.Tensor, a skiff.Sequence or a skiff.Map"},
		{"x", skiff.Sequence{}, "want float32[?], got skiff.Sequence"},
		{"list", floats(1), "want sequence<float32[?]>, got float32[1]"},
		{"list", skiff.Sequence{floats(1), ints(1)}, "item 1: want float32[...], got int64[1]"},
		{"scores", skiff.Map{Keys: ints(1, 2), Values: floats(1)},
			"a map's keys and values must be tensors of rank 1 and one length"},
	} {
		in := values{"x": floats(1), "list": skiff.Sequence{}, "scores": skiff.Map{Keys: ints(1), Values: floats(1)}}
		in[c.name] = c.value
		_, err := model.RunValues(t.Context(), in)
		failsWith(t, err, `input "`+c.name+`": `+c.want)
	}
	listing := load(t, modelOf("list", input("x", 1), node("SequenceConstruct", "x", "list")))
	_, err := listing.Run(t.Context(), tensors{"x": floats(1)})
	failsWith(t, err, `output "list" is sequence<float32[...]>, not a tensor: use RunValues`)
}
