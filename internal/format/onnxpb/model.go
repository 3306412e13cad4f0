// Package onnxpb decodes the protobuf messages of ONNX into plain structs.
//
// It knows the wire format and how tensors are stored, and nothing of what
// operators mean. Large weights stay in the file until [Tensor.ReadInto] or
// [Tensor.Load] asks for them. Doc strings, training information and device
// configurations are skipped.
package onnxpb

import (
	"errors"
	"io"
)

// Model is a ModelProto.
type Model struct {
	IRVersion       int64
	Opsets          []Opset
	ProducerName    string
	ProducerVersion string
	Domain          string
	Version         int64
	Graph           *Graph // never nil
	Metadata        []Entry
	Functions       []*Function
}

// Opset is the version of a domain's operators. ONNX's own domain is spelled
// "" or "ai.onnx".
type Opset struct {
	Domain  string
	Version int64
}

// Entry is a key and its value.
type Entry struct{ Key, Value string }

// Graph is a GraphProto.
type Graph struct {
	Name               string
	Nodes              []*Node
	Initializers       []*Tensor
	SparseInitializers []*SparseTensor
	Inputs             []ValueInfo
	Outputs            []ValueInfo
	ValueInfos         []ValueInfo
}

// Node is a NodeProto. An input or output that is left out has the name "".
type Node struct {
	Name       string
	OpType     string
	Domain     string
	Overload   string
	Inputs     []string
	Outputs    []string
	Attributes []*Attribute
}

// Function is a FunctionProto.
type Function struct {
	Name           string
	Domain         string
	Overload       string
	Inputs         []string
	Outputs        []string
	AttributeNames []string     // those with no default
	Defaults       []*Attribute // the rest
	Nodes          []*Node
	Opsets         []Opset
	ValueInfos     []ValueInfo
}

// ReadModel decodes a model of size bytes, leaving large weights in the file.
func ReadModel(file io.ReaderAt, size int64) (*Model, error) {
	m, err := decode(file, size, (*decoder).model)
	switch {
	case err != nil:
		return nil, err
	// A file that is cut between two fields is still a valid message.
	case m.Graph == nil:
		return nil, errors.New("no graph: the file is truncated, or is not an ONNX model")
	case len(m.Opsets) == 0 && m.IRVersion >= 3:
		return nil, errors.New("no opset import: the file is truncated, or is not a valid ONNX model")
	}
	return m, nil
}

func (d *decoder) model(message field) *Model {
	m := &Model{}
	d.fields(message, func(f field) {
		switch f.number {
		case 1:
			m.IRVersion = d.int(f)
		case 2:
			m.ProducerName = d.string(f)
		case 3:
			m.ProducerVersion = d.string(f)
		case 4:
			m.Domain = d.string(f)
		case 5:
			m.Version = d.int(f)
		case 7:
			m.Graph = d.graph(f)
		case 8:
			m.Opsets = append(m.Opsets, d.opset(f))
		case 14:
			m.Metadata = append(m.Metadata, d.entry(f))
		case 25:
			m.Functions = append(m.Functions, d.function(f))
		}
	})
	return m
}

func (d *decoder) opset(message field) (o Opset) {
	d.fields(message, func(f field) {
		switch f.number {
		case 1:
			o.Domain = d.string(f)
		case 2:
			o.Version = d.int(f)
		}
	})
	return o
}

func (d *decoder) entry(message field) (e Entry) {
	d.fields(message, func(f field) {
		switch f.number {
		case 1:
			e.Key = d.string(f)
		case 2:
			e.Value = d.string(f)
		}
	})
	return e
}

func (d *decoder) graph(message field) *Graph {
	g := &Graph{}
	d.fields(message, func(f field) {
		switch f.number {
		case 1:
			g.Nodes = append(g.Nodes, d.node(f))
		case 2:
			g.Name = d.string(f)
		case 5:
			g.Initializers = append(g.Initializers, d.tensor(f))
		case 11:
			g.Inputs = append(g.Inputs, d.valueInfo(f))
		case 12:
			g.Outputs = append(g.Outputs, d.valueInfo(f))
		case 13:
			g.ValueInfos = append(g.ValueInfos, d.valueInfo(f))
		case 15:
			g.SparseInitializers = append(g.SparseInitializers, d.sparseTensor(f))
		}
	})
	return g
}

func (d *decoder) node(message field) *Node {
	n := &d.nodes.clone(Node{})[0]
	inputs := make([]string, 0, 8)
	outputs := make([]string, 0, 4)
	attributes := make([]*Attribute, 0, 8)
	d.fields(message, func(f field) {
		switch f.number {
		case 1:
			inputs = append(inputs, d.string(f))
		case 2:
			outputs = append(outputs, d.string(f))
		case 3:
			n.Name = d.string(f)
		case 4:
			n.OpType = d.string(f)
		case 5:
			attributes = append(attributes, d.attribute(f))
		case 7:
			n.Domain = d.string(f)
		case 8:
			n.Overload = d.string(f)
		}
	})
	n.Inputs = d.names.clone(inputs...)
	n.Outputs = d.names.clone(outputs...)
	n.Attributes = d.attributeLists.clone(attributes...)
	return n
}

func (d *decoder) function(message field) *Function {
	fn := &Function{}
	d.fields(message, func(f field) {
		switch f.number {
		case 1:
			fn.Name = d.string(f)
		case 4:
			fn.Inputs = append(fn.Inputs, d.string(f))
		case 5:
			fn.Outputs = append(fn.Outputs, d.string(f))
		case 6:
			fn.AttributeNames = append(fn.AttributeNames, d.string(f))
		case 7:
			fn.Nodes = append(fn.Nodes, d.node(f))
		case 9:
			fn.Opsets = append(fn.Opsets, d.opset(f))
		case 10:
			fn.Domain = d.string(f)
		case 11:
			fn.Defaults = append(fn.Defaults, d.attribute(f))
		case 12:
			fn.ValueInfos = append(fn.ValueInfos, d.valueInfo(f))
		case 13:
			fn.Overload = d.string(f)
		}
	})
	return fn
}
