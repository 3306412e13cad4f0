package onnxpb_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/format/onnxpb"
	o "github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/tensor"
)

func same(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want one with %q", err, want)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func readModel(data []byte) (*onnxpb.Model, error) {
	return onnxpb.ReadModel(bytes.NewReader(data), int64(len(data)))
}

func sampleModel() []byte {
	one := tensor.Scalar[float32](1)
	branch := o.Graph(o.Node("Identity", "x", "z"), o.OutputOf("z", nil))
	return o.Model(17,
		o.Opset("local", 1), o.Metadata("author", "é"),
		o.Input("x", tensor.Float32, "batch", 3, nil, -7),
		o.InputOf("m", o.OptionalOf(o.SequenceOf(o.MapOf(tensor.String, o.Unranked(tensor.Int64))))),
		o.Output("y", tensor.Bool),
		o.Initializer("w", one),
		o.Sparse("s", tensor.Of([]int32{7}, 1), tensor.Of([]int64{1}, 1), 2),
		o.Node("local.F", "x _ w", "y", o.Name("call"),
			o.Attr("i", -2), o.Attr("f", 0.5), o.Attr("s", "text"), o.Attr("is", []int{1, -1}),
			o.Attr("fs", []float32{1, 2}), o.Attr("ss", []string{"", "b"}), o.Attr("empty", []int{}),
			o.Attr("t", one), o.Attr("ts", []*tensor.Tensor{one, one}),
			o.Attr("g", branch), o.Attr("gs", []o.Subgraph{branch}), o.Attr("tp", o.Unranked(tensor.Int8))),
		o.Function("local.F", 18, "a b c", "d",
			o.Default("k", 3), o.Node("Softmax", "a", "d", o.Ref("axis", onnxpb.AttrInt, "k"))),
	)
}

func TestModel(t *testing.T) {
	m := must(readModel(sampleModel()))
	same(t, m.Opsets, []onnxpb.Opset{{Version: 17}, {Domain: "local", Version: 1}})
	same(t, m.Metadata, []onnxpb.Entry{{Key: "author", Value: "é"}})
	g := m.Graph
	same(t, g.Inputs[0].Type.Dims, []onnxpb.Dim{{Value: -1, Param: "batch"}, {Value: 3}, {Value: -1}, {Value: -1}})
	same(t, g.Inputs[1].Type, &onnxpb.Type{Kind: onnxpb.KindOptional, Elem: &onnxpb.Type{
		Kind: onnxpb.KindSequence, Elem: &onnxpb.Type{
			Kind: onnxpb.KindMap, ElemType: 8, Elem: &onnxpb.Type{Kind: onnxpb.KindTensor, ElemType: 7},
		},
	}})
	same(t, g.Outputs[0].Type, &onnxpb.Type{Kind: onnxpb.KindTensor, ElemType: 9, HasShape: true})

	n := g.Nodes[0]
	same(t, []any{n.Name, n.Domain, n.OpType, n.Inputs}, []any{"call", "local", "F", []string{"x", "", "w"}})
	same(t, n.Attributes[:7], []*onnxpb.Attribute{
		{Name: "i", Kind: onnxpb.AttrInt, Int: -2},
		{Name: "f", Kind: onnxpb.AttrFloat, Float: 0.5},
		{Name: "s", Kind: onnxpb.AttrString, String: "text"},
		{Name: "is", Kind: onnxpb.AttrInts, Ints: []int64{1, -1}},
		{Name: "fs", Kind: onnxpb.AttrFloats, Floats: []float32{1, 2}},
		{Name: "ss", Kind: onnxpb.AttrStrings, Strings: []string{"", "b"}},
		{Name: "empty", Kind: onnxpb.AttrInts},
	})
	same(t, n.Attributes[7].Tensor.Data, []byte{0, 0, 0x80, 0x3f})
	same(t, len(n.Attributes[8].Tensors), 2)
	same(t, n.Attributes[9].Graph.Nodes[0].OpType, "Identity")
	same(t, n.Attributes[10].Graphs[0].Outputs, []onnxpb.ValueInfo{{Name: "z"}})
	same(t, n.Attributes[11].Type.ElemType, int64(3))

	fn := m.Functions[0]
	same(t, []any{fn.Domain, fn.Name, fn.Outputs, fn.Opsets[0].Version}, []any{"local", "F", []string{"d"}, int64(18)})
	same(t, fn.Defaults[0].Int, int64(3))
	same(t, fn.Nodes[0].Attributes[0], &onnxpb.Attribute{Name: "axis", RefName: "k", Kind: onnxpb.AttrInt})
}

func TestAttributeWithoutAKind(t *testing.T) {
	m := must(readModel(o.Model(1, o.Node("A", "", "", o.Field(5, o.Field(8, []byte{1, 2}))))))
	same(t, m.Graph.Nodes[0].Attributes[0], &onnxpb.Attribute{Kind: onnxpb.AttrInts, Ints: []int64{1, 2}})
}

type countingReader struct {
	io.ReaderAt
	bytes int
}

func (r *countingReader) ReadAt(p []byte, offset int64) (int, error) {
	r.bytes += len(p)
	return r.ReaderAt.ReadAt(p, offset)
}

func TestLargeWeightsStayInTheFile(t *testing.T) {
	values := make([]float32, 1<<18)
	for i := range values {
		values[i] = float32(i)
	}
	weight := tensor.Of(values, -1)
	data := o.Model(17, o.Initializer("w", weight),
		o.Node("If", "c", "y", o.Attr("then_branch", o.Graph(o.Node("Constant", "", "k", o.Attr("value", weight))))))
	file := &countingReader{ReaderAt: bytes.NewReader(data)}
	g := must(onnxpb.ReadModel(file, int64(len(data)))).Graph
	if file.bytes > 16<<10 {
		t.Errorf("read %d bytes of %d", file.bytes, len(data))
	}
	inBranch := g.Nodes[0].Attributes[0].Graph.Nodes[0].Attributes[0].Tensor
	for _, w := range []*onnxpb.Tensor{g.Initializers[0], inBranch} {
		same(t, w.Storage, onnxpb.InFile)
		same(t, tensor.Data[float32](must(w.Load(file))), values)
		refused(t, w.ReadInto(make([]byte, w.Length), bytes.NewReader(data[:1000])), "truncated")
		refused(t, w.ReadInto(make([]byte, 4), file), "cannot fill")
	}
}

func TestEveryTruncationIsReported(t *testing.T) {
	data := o.Model(17, o.Input("x", tensor.Float32, 300), o.Initializer("w", tensor.Zeros(tensor.Float32, 300)))
	for size := range data {
		_, err := readModel(data[:size])
		refused(t, err, "truncated")
	}
	if _, err := readModel(data[:100]); !errors.Is(err, onnxpb.ErrTruncated) {
		t.Errorf("got %v", err)
	}
}

func TestMalformedModels(t *testing.T) {
	deep := o.Graph()
	for range onnxpb.MaxDepth {
		deep = o.Graph(o.Node("If", "", "", o.Attr("then_branch", deep)))
	}
	for want, data := range map[string][]byte{
		"nest more than":    o.Field(7, deep),
		"wire type 0":       o.Varint(7, 1),
		"unknown wire type": {0x0f},
		"runs past":         o.Field(7, []byte{0x0a, 0x7f}),
		"malformed tag":     {0},
		"lacks its graph":   o.Model(17, o.Node("If", "", "", o.Field(5, o.Varint(20, 5)))),
		"4-byte numbers":    o.Model(17, o.Node("A", "", "", o.Field(5, o.Text(7, "abc")))),
	} {
		_, err := readModel(data)
		refused(t, err, want)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(sampleModel())
	f.Add(o.Tensor("t", tensor.Of([]string{"a", "b"}, 2)))
	f.Add(o.Field(3, o.Tensor("t", tensor.Scalar(true))))
	f.Fuzz(func(t *testing.T, data []byte) {
		file, size := bytes.NewReader(data), int64(len(data))
		load := func(stored *onnxpb.Tensor) (*tensor.Tensor, error) {
			loaded, err := stored.Load(file)
			if _, metaErr := stored.Meta(); stored.Storage != onnxpb.External && (err == nil) != (metaErr == nil) {
				t.Errorf("Meta gave %v, but Load gave %v", metaErr, err)
			}
			return loaded, err
		}
		if m, err := readModel(data); err == nil {
			for _, stored := range m.Graph.Initializers {
				_, _ = load(stored)
			}
			for _, sparse := range m.Graph.SparseInitializers {
				if meta, _ := sparse.Meta(); meta.Shape.Size() < 1<<16 {
					_, _ = sparse.Dense(load)
				}
			}
		}
		for kind := onnxpb.KindTensor; kind <= onnxpb.KindOptional; kind++ {
			if v, err := onnxpb.ReadValue(file, size, kind); err == nil && kind == onnxpb.KindTensor {
				_, _ = load(v.Tensor)
			}
		}
	})
}

func BenchmarkReadModel50000Nodes(b *testing.B) {
	parts := make([]o.Part, 50_000)
	for i := range parts {
		parts[i] = o.Node("Gather", fmt.Sprint("/layer/value_", i, " index"), fmt.Sprint("/layer/value_", i+1),
			o.Name(fmt.Sprint("/layer/Gather_", i)), o.Attr("axis", 1))
	}
	data := o.Model(17, parts...)
	b.ReportAllocs()
	for b.Loop() {
		must(readModel(data))
	}
}
