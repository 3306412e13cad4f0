// Package onnxtest builds the bytes of ONNX models, for tests.
//
//	data := onnxtest.Model(17,
//		onnxtest.Input("x", tensor.Float32, "batch", 3),
//		onnxtest.Initializer("w", tensor.Of([]float32{1, 2, 3}, 3)),
//		onnxtest.Node("Mul", "x w", "scaled"),
//		onnxtest.Node("Softmax", "scaled", "y", onnxtest.Attr("axis", -1)),
//		onnxtest.Output("y", tensor.Float32, "batch", 3),
//	)
//
// Nothing is checked, so that tests can build faulty models too.
package onnxtest

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/skiff/skiff/internal/format/onnxpb"
	"github.com/skiff/skiff/tensor"
)

// Part is a piece of a model, a graph or a function, encoded for each that can hold it.
type Part struct{ model, graph, function []byte }

// Model returns a model that imports one version of ONNX's own operators.
func Model(opset int, parts ...Part) []byte {
	model := Join(Varint(1, 10), Field(7, Graph(parts...)), Field(8, Varint(2, int64(opset))))
	for _, part := range parts {
		model = append(model, part.model...)
	}
	return model
}

// Subgraph is the value of a graph attribute.
type Subgraph []byte

// Graph returns a subgraph.
func Graph(parts ...Part) Subgraph {
	graph := Text(2, "graph")
	for _, part := range parts {
		graph = append(graph, part.graph...)
	}
	return graph
}

// Opset imports another domain, into a model or a function.
func Opset(domain string, version int) Part {
	opset := Join(Text(1, domain), Varint(2, int64(version)))
	return Part{model: Field(8, opset), function: Field(9, opset)}
}

// Metadata gives a model a property.
func Metadata(key, value string) Part { return Part{model: entry(14, key, value)} }

// Function defines the operator "domain.Name" by nodes, [Default]s and [Opset]s.
// Its inputs and outputs are as for [Node].
func Function(op string, opset int, inputs, outputs string, parts ...Part) Part {
	domain, name := splitOp(op)
	fn := Join(Text(1, name), Text(10, domain), names(4, inputs), names(5, outputs), Opset("", opset).function)
	for _, part := range parts {
		fn = append(fn, part.function...)
	}
	return Part{model: Field(25, fn)}
}

// Default gives a function's attribute a default, which is as for [Attr].
func Default(name string, value any) Part { return Part{function: Field(11, attribute(name, value))} }

// Option is a piece of a node.
type Option []byte

// Node applies an operator, such as "Add" or "com.microsoft.Gelu". Spaces part
// the names of inputs and outputs, and "_" is one that is left out.
func Node(op, inputs, outputs string, options ...Option) Part {
	domain, name := splitOp(op)
	node := Join(names(1, inputs), names(2, outputs), Text(4, name), Text(7, domain))
	for _, option := range options {
		node = append(node, option...)
	}
	return Part{graph: Field(1, node), function: Field(7, node)}
}

// Name names a node.
func Name(name string) Option { return Text(3, name) }

// Attr is an attribute: an int, int64, float32, float64, string, *tensor.Tensor
// or [Subgraph], a slice of one of those, or a [Type].
func Attr(name string, value any) Option { return Field(5, attribute(name, value)) }

// Ref is an attribute that takes the value of one of the enclosing function's.
func Ref(name string, kind onnxpb.AttrKind, target string) Option {
	return Field(5, Text(1, name), Varint(20, int64(kind)), Text(21, target))
}

func attribute(name string, value any) []byte {
	kind, fields := attributeValue(value)
	return Join(Text(1, name), fields, Varint(20, int64(kind)))
}

func attributeValue(value any) (onnxpb.AttrKind, []byte) {
	switch v := value.(type) {
	case int:
		return onnxpb.AttrInt, Varint(3, int64(v))
	case int64:
		return onnxpb.AttrInt, Varint(3, v)
	case float32:
		return onnxpb.AttrFloat, Float(2, v)
	case float64:
		return onnxpb.AttrFloat, Float(2, float32(v))
	case string:
		return onnxpb.AttrString, Text(4, v)
	case *tensor.Tensor:
		return onnxpb.AttrTensor, Field(5, Tensor("", v))
	case Subgraph:
		return onnxpb.AttrGraph, Field(6, v)
	case Type:
		return onnxpb.AttrType, Field(14, v)
	case []int:
		return onnxpb.AttrInts, each(v, func(x int) []byte { return Varint(8, int64(x)) })
	case []int64:
		return onnxpb.AttrInts, each(v, func(x int64) []byte { return Varint(8, x) })
	case []float32:
		return onnxpb.AttrFloats, each(v, func(x float32) []byte { return Float(7, x) })
	case []float64:
		return onnxpb.AttrFloats, each(v, func(x float64) []byte { return Float(7, float32(x)) })
	case []string:
		return onnxpb.AttrStrings, each(v, func(x string) []byte { return Text(9, x) })
	case []*tensor.Tensor:
		return onnxpb.AttrTensors, each(v, func(x *tensor.Tensor) []byte { return Field(10, Tensor("", x)) })
	case []Subgraph:
		return onnxpb.AttrGraphs, each(v, func(x Subgraph) []byte { return Field(11, x) })
	}
	panic(fmt.Sprintf("onnxtest: an attribute cannot be a %T", value))
}

// Type is the type of a value. A nil Type is not stated.
type Type []byte

// TensorType is a tensor whose dimensions are each an int, a name, or nil for
// one that is unknown. With none, it is a scalar.
func TensorType(dtype tensor.DType, dims ...any) Type {
	shape := each(dims, func(dim any) []byte {
		switch dim := dim.(type) {
		case int:
			return Field(1, Varint(1, int64(dim)))
		case int64:
			return Field(1, Varint(1, dim))
		case string:
			return Field(1, Text(2, dim))
		case nil:
			return Field(1)
		}
		panic(fmt.Sprintf("onnxtest: a dimension cannot be a %T", dim))
	})
	return Field(1, Varint(1, onnxpb.ElemTypeOf(dtype)), Field(2, shape))
}

// Unranked is a tensor of unknown rank.
func Unranked(dtype tensor.DType) Type { return Field(1, Varint(1, onnxpb.ElemTypeOf(dtype))) }

// SequenceOf is a sequence of elem.
func SequenceOf(elem Type) Type { return Field(4, Field(1, elem)) }

// OptionalOf is an optional elem.
func OptionalOf(elem Type) Type { return Field(9, Field(1, elem)) }

// MapOf is a map from key to value.
func MapOf(key tensor.DType, value Type) Type {
	return Field(5, Varint(1, onnxpb.ElemTypeOf(key)), Field(2, value))
}

// Input is an input of a [TensorType].
func Input(name string, dtype tensor.DType, dims ...any) Part {
	return InputOf(name, TensorType(dtype, dims...))
}

// Output is an output of a [TensorType].
func Output(name string, dtype tensor.DType, dims ...any) Part {
	return OutputOf(name, TensorType(dtype, dims...))
}

// InputOf is an input of any type.
func InputOf(name string, t Type) Part { return valueInfo(11, name, t) }

// OutputOf is an output of any type.
func OutputOf(name string, t Type) Part { return valueInfo(12, name, t) }

func valueInfo(number protowire.Number, name string, t Type) Part {
	if t == nil {
		return Part{graph: Field(number, Text(1, name))}
	}
	return Part{graph: Field(number, Text(1, name), Field(2, t))}
}

// Tensor returns a TensorProto, as a test case's .pb file holds it.
func Tensor(name string, t *tensor.Tensor) []byte {
	var b bytes.Buffer
	_ = onnxpb.WriteTensor(&b, name, t) // a Buffer cannot fail
	return b.Bytes()
}

// Initializer is a weight inside the model.
func Initializer(name string, t *tensor.Tensor) Part { return Part{graph: Field(5, Tensor(name, t))} }

// RawInitializer is a weight whose bytes need not fit its dimensions.
func RawInitializer(name string, dtype tensor.DType, dims []int64, data []byte) Part {
	return Part{graph: Field(5, tensorHead(name, dtype, dims), Field(9, data))}
}

// External is a weight in another file. A negative length is not stated.
func External(name string, dtype tensor.DType, dims []int64, location string, offset, length int64) Part {
	keys := Join(entry(13, "location", location), entry(13, "offset", strconv.FormatInt(offset, 10)))
	if length >= 0 {
		keys = Join(keys, entry(13, "length", strconv.FormatInt(length, 10)))
	}
	return Part{graph: Field(5, tensorHead(name, dtype, dims), keys, Varint(14, 1))}
}

// Sparse is a sparse weight.
func Sparse(name string, values, indices *tensor.Tensor, dims ...int64) Part {
	shape := each(dims, func(dim int64) []byte { return Varint(3, dim) })
	return Part{graph: Field(15, Field(1, Tensor(name, values)), Field(2, Tensor("", indices)), shape)}
}

func tensorHead(name string, dtype tensor.DType, dims []int64) []byte {
	shape := each(dims, func(dim int64) []byte { return Varint(1, dim) })
	return Join(shape, Varint(2, onnxpb.ElemTypeOf(dtype)), Text(8, name))
}

// Field is a protobuf field of bytes, or of a message made of those fields.
func Field(number protowire.Number, contents ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), Join(contents...))
}

// Text is a protobuf string field.
func Text(number protowire.Number, text string) []byte { return Field(number, []byte(text)) }

// Varint is a protobuf integer field.
func Varint(number protowire.Number, value int64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), uint64(value))
}

// Float is a protobuf float field.
func Float(number protowire.Number, value float32) []byte {
	return protowire.AppendFixed32(protowire.AppendTag(nil, number, protowire.Fixed32Type), math.Float32bits(value))
}

// Join makes a message of fields.
func Join(fields ...[]byte) []byte { return bytes.Join(fields, nil) }

func each[T any](list []T, encode func(T) []byte) (fields []byte) {
	for _, item := range list {
		fields = append(fields, encode(item)...)
	}
	return fields
}

func entry(number protowire.Number, key, value string) []byte {
	return Field(number, Text(1, key), Text(2, value))
}

func names(number protowire.Number, list string) []byte {
	return each(strings.Fields(list), func(name string) []byte {
		if name == "_" {
			name = ""
		}
		return Text(number, name)
	})
}

func splitOp(op string) (domain, name string) {
	dot := strings.LastIndexByte(op, '.')
	return op[:max(dot, 0)], op[dot+1:]
}
