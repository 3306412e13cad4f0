package verify

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/tensor"
)

func list[T tensor.Element](elements ...T) *tensor.Tensor { return tensor.Of(elements, len(elements)) }

func expect(t *testing.T, what any, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("%v: got %v, want %q", what, err, want)
	}
}

func TestCompare(t *testing.T) {
	nan, inf := math.NaN(), math.Inf(1)
	for i, c := range []struct {
		got, want skiff.Value
		fault     string
	}{
		{list(nan, inf, 1000.9, 1e-7), list(nan, inf, 1000, 0), ""},
		{list(1001.1), list(1000.0), "want 1000, got 1001.1"},
		{list(nan), list(1.0), "got NaN"},
		{list(1.0, -inf), list(inf, inf), "2 of 2 elements differ"},
		{list[int64](1<<60 + 1), list[int64](1 << 60), "differ"},
		{tensor.Of([]string{"a", "b", "c", "d"}, 2, 2), tensor.Of([]string{"a", "b", "x", "d"}, 2, 2),
			`at [1, 0]: want "x", got "c"`},
		{list(1 + 2i), list(1 + 2.1i), "differ"},
		{list[float32](1), list(1.0), "want float64[1], got float32[1]"},
		{tensor.Scalar(true), list(true), "want bool[1], got bool[]"},
		{nil, nil, ""},
		{skiff.Sequence{}, nil, "want an empty optional, got a sequence of 0"},
		{skiff.Sequence{list(true), list(true)}, skiff.Sequence{list(true), list(false)}, "item 1"},
		{skiff.Map{Keys: list("a", "b"), Values: list(1.0, 2)},
			skiff.Map{Keys: list("b", "a"), Values: list(2.0, 1)}, ""},
		{skiff.Map{Keys: list("a"), Values: list(1.0)},
			skiff.Map{Keys: list("b"), Values: list(1.0)}, `"b" is missing`},
	} {
		expect(t, i, Standard.Compare(c.got, c.want), c.fault)
	}
}

func writeCase(t *testing.T, model []byte, files map[string][]byte) string {
	dir := t.TempDir()
	set := filepath.Join(dir, "test_data_set_0")
	if err := os.Mkdir(set, 0o777); err != nil {
		t.Fatal(err)
	}
	files["../model.onnx"] = model
	for name, data := range files {
		if err := os.WriteFile(filepath.Join(set, name), data, 0o666); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestFilesGoByNameOrElseByPosition(t *testing.T) {
	model := onnxtest.Model(17,
		onnxtest.Input("a", tensor.Int32, 1), onnxtest.Input("b", tensor.Int32, 1),
		onnxtest.Node("Sub", "a b", "y"), onnxtest.Output("y", tensor.Int32, 1))
	pb := func(name string, x int32) []byte { return onnxtest.Tensor(name, list(x)) }
	for i, c := range []struct {
		files map[string][]byte
		fault string
	}{
		{map[string][]byte{"input_0.pb": pb("b", 2), "input_1.pb": pb("a", 7), "output_0.pb": pb("y", 5)}, ""},
		{map[string][]byte{"input_0.pb": pb("", 7), "input_1.pb": pb("other", 2), "output_0.pb": pb("", 5)}, ""},
		{map[string][]byte{"input_0.pb": pb("a", 2), "input_1.pb": pb("b", 7), "output_0.pb": pb("y", 5)},
			"want 5, got -5"},
		{map[string][]byte{"input_0.pb": pb("a", 2), "input_1.pb": pb("b", 7)}, "no output_0.pb"},
		{map[string][]byte{"input_0.pb": pb("a", 2), "output_0.pb": pb("y", 5)}, `missing input "b"`},
		{map[string][]byte{"input_2.pb": pb("c", 2)}, "input_2.pb matches none"},
	} {
		expect(t, i, Case(t.Context(), writeCase(t, model, c.files), Standard), c.fault)
	}
}

func TestMapsAreRead(t *testing.T) {
	kind := onnxtest.MapOf(tensor.Int64, onnxtest.TensorType(tensor.Float32))
	model := onnxtest.Model(17, onnxtest.InputOf("m", kind), onnxtest.OutputOf("m", kind))
	pb := func(value float32) []byte {
		values := onnxtest.Field(5, onnxtest.Field(3, onnxtest.Tensor("", tensor.Scalar(value))))
		return onnxtest.Join(onnxtest.Text(1, "m"), onnxtest.Varint(2, 7), onnxtest.Varint(3, 42), values)
	}
	for want, fault := range map[float32]string{1: "", 2: "key 42: want 2, got 1"} {
		dir := writeCase(t, model, map[string][]byte{"input_0.pb": pb(1), "output_0.pb": pb(want)})
		expect(t, want, Case(t.Context(), dir, Standard), fault)
	}
}

func TestFindTakesEachCaseOnce(t *testing.T) {
	root := t.TempDir()
	for _, dir := range []string{"a/deep/test_data_set_0", "b/test_data_set_1", "none"} {
		if err := os.MkdirAll(filepath.Join(root, dir), 0o777); err != nil {
			t.Fatal(err)
		}
	}
	_ = os.Symlink(root, filepath.Join(root, "b", "loop")) // not every system has links
	got, err := Find(root, filepath.Join(root, "a"))
	want := []string{filepath.Join(root, "a", "deep"), filepath.Join(root, "b")}
	if err != nil || fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
	_, err = Find(root, filepath.Join(root, "none"))
	expect(t, "an empty folder", err, "holds no case")
}
