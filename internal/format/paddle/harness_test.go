package paddle_test

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

type (
	folder  map[string]string
	tensors = map[string]*tensor.Tensor
)

func (f folder) load(name string) (*skiff.Model, error) {
	fsys := fstest.MapFS{}
	for name, data := range f {
		fsys[name] = &fstest.MapFile{Data: []byte(data)}
	}
	return skiff.LoadFS(fsys, name)
}

func (f folder) run(t *testing.T, name string, inputs tensors) (*tensor.Tensor, error) {
	t.Helper()
	model, err := f.load(name)
	check(t, err)
	defer model.Close()
	outputs, err := model.Run(t.Context(), inputs)
	return outputs["y"], err
}

// gives checks the output y.
func (f folder) gives(t *testing.T, name string, inputs tensors, want *tensor.Tensor) {
	t.Helper()
	got, err := f.run(t, name, inputs)
	check(t, err)
	testenv.Near(t, name, got, want, 1e-6)
}

func floats(values ...float32) *tensor.Tensor { return tensor.Of(values, len(values)) }

// The legacy format.

func number(field protowire.Number, values ...int) (encoded string) {
	for _, n := range values {
		encoded += string(protowire.AppendVarint(protowire.AppendTag(nil, field, protowire.VarintType), uint64(n)))
	}
	return encoded
}

func nested(field protowire.Number, parts ...string) string {
	return string(protowire.AppendString(protowire.AppendTag(nil, field, protowire.BytesType), strings.Join(parts, "")))
}

const boolType, intType, floatType = 0, 3, 5

func description(dtype int, dims []int) string { return number(1, dtype) + number(2, dims...) }

func variable(name string, dtype, persistable int, dims ...int) string {
	dense := nested(3, nested(1, description(dtype, dims)))
	return nested(3, nested(1, name), nested(2, number(1, 7), dense), number(3, persistable))
}

// operator reads slots such as "X=a Y=b,c -> Out=d".
func operator(kind, slots string, attrs ...string) string {
	parts, field := slices.Clone(attrs), protowire.Number(1)
	for slot := range strings.FieldsSeq(slots) {
		name, variables, ok := strings.Cut(slot, "=")
		if !ok {
			field = 2
			continue
		}
		encoded := nested(1, name)
		for v := range strings.SplitSeq(variables, ",") {
			encoded += nested(2, v)
		}
		parts = append(parts, nested(field, encoded))
	}
	return nested(4, append(parts, nested(3, kind))...)
}

func attribute(name string, kind int, value string) string {
	return nested(4, nested(1, name), number(2, kind), value)
}

func floatAttr(name string, x float32) string {
	tag := protowire.AppendTag(nil, 4, protowire.Fixed32Type)
	return attribute(name, 1, string(protowire.AppendFixed32(tag, math.Float32bits(x))))
}

func subBlock(index int) string { return attribute("sub_block", 8, number(12, index)) }

func block(index int, parts ...string) string {
	return nested(1, number(1, index), number(2, min(index-1, 0)), strings.Join(parts, ""))
}

// legacy is a main block that takes x and gives y.
func legacy(dims []int, parts ...string) string {
	feed := variable("x", floatType, 0, dims...) + operator("feed", "-> Out=x")
	return block(0, feed, strings.Join(parts, ""), operator("fetch", "X=y"))
}

func record(dims []int, values ...float32) string {
	d := description(floatType, dims)
	head := binary.LittleEndian.AppendUint32(make([]byte, 16), uint32(len(d)))
	data, _ := binary.Append(append(head, d...), binary.LittleEndian, values)
	return string(data)
}

// PIR.

func typed(key string, id int, element, dims string) string {
	return fmt.Sprintf(`{%q:%d,"TT":{"#":"0.t_dtensor","D":[{"#":"0.t_%s"},[%s],"NCHW",[],0]}}`, key, id, element, dims)
}

func result(id int, element, dims string) string { return typed("%", id, element, dims) }

// step is an operator whose attributes are pairs of a name and JSON.
func step(kind string, operands []int, results, regions string, attrs ...string) string {
	var in, listed []string
	for _, id := range operands {
		in = append(in, fmt.Sprintf(`{"%%":%d}`, id))
	}
	for pair := range slices.Chunk(attrs, 2) {
		listed = append(listed, fmt.Sprintf(`{"N":%q,"AT":{"#":"0.a_any","D":%s}}`, pair[0], pair[1]))
	}
	return fmt.Sprintf(`{"#":%q,"I":[%s],"O":[%s],"A":[%s],"regions":[%s]}`,
		kind, strings.Join(in, ","), results, strings.Join(listed, ","), regions)
}

func parameter(id int, name, dims string) string {
	return fmt.Sprintf(`{"#":"p","A":[0,1,0,%q],"O":%s}`, name, result(id, "f32", dims))
}

func region(args string, steps ...string) string {
	return fmt.Sprintf(`{"blocks":[{"args":[%s],"ops":[%s]}]}`, args, strings.Join(steps, ","))
}

// pir is a program that takes x as the value 1, and gives the value 9 as y.
func pir(dims string, steps ...string) string {
	data := step("1.data", nil, result(1, "f32", dims), "", "name", `"x"`)
	fetch := step("1.fetch", []int{9}, "", "", "name", `"y"`)
	main := region("", slices.Concat([]string{data}, steps, []string{fetch})...)
	return `{"base_code":{"magic":"pir","version":1},"program":{"regions":[` + main + `]}}`
}
