package onnxout

import (
	"bytes"
	"cmp"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/format/onnxpb"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// message is the fields of a protobuf message. Their numbers are those of onnx.proto.
type message []byte

func (m message) int(field protowire.Number, x int64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(x))
}

func (m message) float(field protowire.Number, x float32) message {
	return protowire.AppendFixed32(protowire.AppendTag(m, field, protowire.Fixed32Type), math.Float32bits(x))
}

// open starts a field whose size bytes are to follow.
func (m message) open(field protowire.Number, size int64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.BytesType), uint64(size))
}

func (m message) text(field protowire.Number, s string) message {
	return append(m.open(field, int64(len(s))), s...)
}

func (m message) nest(field protowire.Number, part message) message {
	return append(m.open(field, int64(len(part))), part...)
}

func (m message) entry(field protowire.Number, key, text string) message {
	return m.nest(field, message{}.text(1, key).text(2, text))
}

// irVersions has the oldest version of the format for each opset from baseOpset on.
var irVersions = []int64{8, 8, 9, 9, 10, 10, 11, 12, 13, 13}

// header returns all of a ModelProto but its graph.
func (e *exporter) header() message {
	opsetImport := func(domain string, version int) message { return message{}.text(1, domain).int(2, int64(version)) }
	m := message{}.int(1, irVersions[e.opset-baseOpset]).text(2, "skiff")
	m = m.nest(8, opsetImport("", e.opset))
	for _, domain := range slices.Sorted(maps.Keys(e.domains)) {
		m = m.nest(8, opsetImport(domain, 1))
	}
	for _, key := range slices.Sorted(maps.Keys(e.metadata)) {
		m = m.entry(14, key, e.metadata[key])
	}
	return m
}

// encode returns all of a GraphProto but its initializers.
func (s *scope) encode(name string) (m message) {
	for _, step := range s.steps {
		m = m.nest(1, step.encode())
	}
	m = m.text(2, name)
	for _, p := range s.inputs {
		m = m.nest(11, p.encode())
	}
	for _, p := range s.outputs {
		m = m.nest(12, p.encode())
	}
	return m
}

// encode returns a ValueInfoProto.
func (p port) encode() message { return message{}.text(1, p.name).nest(2, encodeType(p.Type)) }

func (s step) encode() (m message) {
	for _, w := range s.in {
		m = m.text(1, cmp.Or(w, &wire{}).name)
	}
	for _, w := range s.out {
		m = m.text(2, w.name)
	}
	m = m.text(3, s.out[0].name).text(4, s.op)
	for _, name := range slices.Sorted(maps.Keys(s.attrs)) {
		kind, contents := encodeAttribute(name, s.attrs[name])
		attribute := append(message{}.text(1, name), contents...)
		m = m.nest(5, attribute.int(20, int64(kind)))
	}
	if s.domain != "" {
		m = m.text(7, s.domain)
	}
	return m
}

func encodeAttribute(name string, attribute any) (_ onnxpb.AttrKind, m message) {
	switch a := attribute.(type) {
	case tensor.DType:
		return onnxpb.AttrInt, m.int(3, onnxpb.ElemTypeOf(a))
	case *scope:
		return onnxpb.AttrGraph, m.nest(6, a.encode(name))
	case graph.Type:
		return onnxpb.AttrType, m.nest(14, encodeType(a))
	case *tensor.Tensor:
		var buffer bytes.Buffer
		graph.Check(onnxpb.WriteTensor(&buffer, "", a))
		return onnxpb.AttrTensor, m.nest(5, buffer.Bytes())
	}
	v := reflect.ValueOf(attribute)
	if v.Kind() != reflect.Slice {
		return encodeElement(name, v, 2)
	}
	kind, _ := encodeElement(name, reflect.Zero(v.Type().Elem()), 7)
	for i := range v.Len() {
		_, element := encodeElement(name, v.Index(i), 7)
		m = append(m, element...)
	}
	return kind + onnxpb.AttrFloats - onnxpb.AttrFloat, m
}

// encodeElement takes the number of the field for floats, which those for
// integers and strings follow.
func encodeElement(name string, v reflect.Value, floats protowire.Number) (_ onnxpb.AttrKind, m message) {
	switch {
	case v.CanFloat():
		return onnxpb.AttrFloat, m.float(floats, float32(v.Float()))
	case v.CanInt():
		return onnxpb.AttrInt, m.int(floats+1, v.Int())
	case v.Kind() == reflect.Bool:
		return onnxpb.AttrInt, m.int(floats+1, generic.Pick[int64](v.Bool(), 1, 0))
	case v.Kind() != reflect.String:
		graph.Failf("ONNX has no type for the attribute %q", name)
	}
	return onnxpb.AttrString, m.text(floats+2, v.String())
}

func encodeType(t graph.Type) (m message) {
	if t.Kind != graph.Tensor && t.Item == nil {
		graph.Failf("the type of what a %v holds is not known", t.Kind)
	}
	switch t.Kind {
	case graph.Sequence:
		return m.nest(4, m.nest(1, encodeType(*t.Item)))
	case graph.Optional:
		return m.nest(9, m.nest(1, encodeType(*t.Item)))
	case graph.Map:
		return m.nest(5, m.int(1, onnxpb.ElemTypeOf(t.DType)).nest(2, encodeType(*t.Item)))
	}
	var shape message
	for _, d := range t.Dims {
		var dim message
		if d.IsConst() {
			dim = dim.int(1, d.Int64())
		} else if name := dimName(d); name != "" {
			dim = dim.text(2, name)
		}
		shape = shape.nest(1, dim)
	}
	m = m.int(1, onnxpb.ElemTypeOf(t.DType))
	if t.Ranked {
		m = m.nest(2, shape)
	}
	return message{}.nest(1, m)
}

// dimName returns what a dimension that is not a number is known by, or "".
func dimName(d graph.Dim) string {
	return generic.Pick(d.IsConst() || strings.Contains(d.String(), "?"), "", d.String())
}
