// Package mnn turns MNN models into graphs.
//
// Each operator is handed to its converter, which a table holds, one file for
// each family. MNN's own converter spells some operators in ways that suit its
// kernels, such as a linear layer as a convolution between reshapes. Those are
// undone here, so that the compiler's passes meet the graph that ONNX gives.
package mnn

import (
	"encoding/binary"
	"errors"
	"maps"
	"slices"

	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/format/mnn/flat"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/memory"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

type value = *graph.Value

// importer is what all the graphs of one model share.
type importer struct {
	store
	subgraphs   map[string]*network
	counts      map[string]int
	unsupported map[string]bool
	nodes       int
	// credit is how many more nodes may be converted. A loop's body is converted
	// again until its types settle, which nesting would make exponential.
	credit int
	// convolutions has what each result of a convolution was made of.
	convolutions map[value]convolution
}

// Is reports whether a file of some size that starts with head is an MNN model.
// The format has no mark, so this looks for a root table with a list of operators.
func Is(head []byte, size int64) bool {
	const oplists = 4 + 2*3 // its entry in the root's list of fields
	le := binary.LittleEndian
	if len(head) < 16 || size < 16 {
		return false
	}
	root := int64(le.Uint32(head))
	if root < 4 || root%4 != 0 || root > int64(len(head))-4 {
		return false
	}
	vtable := root - int64(int32(le.Uint32(head[root:])))
	if vtable < 4 || vtable%2 != 0 || vtable > int64(len(head))-oplists-2 {
		return false
	}
	entries, length, operators := le.Uint16(head[vtable:]), le.Uint16(head[vtable+2:]), le.Uint16(head[vtable+oplists:])
	tflite := string(head[4:8]) == "TFL3"
	return entries > oplists && entries < 128 && entries%2 == 0 && operators >= 4 && operators < length && !tflite
}

// Import reads the model in file, which has a name in folder. Large weights stay
// in their files until they are needed.
func Import(file *format.File, name string, folder *format.Folder, budget memory.Budget) (_ *format.Model, err error) {
	defer graph.Catch(&err)
	im := &importer{
		store: newStore(file, name, folder, budget), subgraphs: map[string]*network{},
		counts: map[string]int{}, unsupported: map[string]bool{}, convolutions: map[value]convolution{},
	}
	net := record{flat.Root(file, file.Size()), netFields}
	m := &format.Model{Format: "MNN", Operators: im.counts, Metadata: map[string]string{}}
	if code := net.text("bizCode"); code != "" {
		m.Metadata["bizCode"] = code
	}
	if version := net.child("extraInfo", fields("buffer name version")).text("version"); version != "" {
		m.Format += " " + version
	}
	main := im.readMain(net)
	for _, r := range net.children("subgraphs", subgraphFields) {
		g := im.readNetwork(r, "tensors", "nodes")
		g.inputs, g.outputs = r.ints("inputs"), r.ints("outputs")
		im.subgraphs[r.text("name")] = g
	}
	m.Inputs, m.Outputs = main.ports()
	if m.Unsupported = slices.Sorted(maps.Keys(im.unsupported)); len(m.Unsupported) == 0 {
		im.checkWeightFile()
		if net.byte("usage") == fixedShapes || !im.buildForAnyBatch(main, m) {
			m.Graph = im.build(main, m)
		}
	}
	return m, nil
}

// fixedShapes is the usage of a model that was lowered for the shapes that it declares.
const fixedShapes = 2

// buildForAnyBatch opens each input's first dimension that is 1, which is what MNN's
// converter writes for an open one. It reports whether the graph allows that.
func (im *importer) buildForAnyBatch(g *network, m *format.Model) bool {
	open := format.Model{Inputs: slices.Clone(m.Inputs), Outputs: m.Outputs}
	for i, port := range open.Inputs {
		if dims := port.Type.Dims; len(dims) > 0 && dims[0] == graph.Int(1) {
			open.Inputs[i].Type.Dims = append([]graph.Dim{graph.Unknown}, dims[1:]...)
		}
	}
	var err error
	func() {
		defer graph.Catch(&err)
		open.Graph = im.build(g, &open)
	}()
	if errors.As(err, new(*graph.PanicError)) {
		graph.Check(err)
	}
	if err == nil {
		m.Inputs, m.Graph = open.Inputs, open.Graph
	}
	return err == nil
}

// ports returns the main graph's. The file does not give the outputs' types.
func (g *network) ports() (inputs, outputs []format.Port) {
	seen := map[string]bool{}
	for _, o := range g.ops {
		if o.kind != "Input" {
			continue
		}
		if len(o.outputs) != 1 {
			graph.Failf("%s has %d outputs, want 1", o.origin(), len(o.outputs))
		}
		name, dims := g.name(o.outputs[0]), o.parameters.ints("dims")
		if seen[name] {
			graph.Failf("input %q is declared twice", name)
		}
		seen[name] = true
		if len(dims) > tensor.MaxRank {
			graph.Failf("input %q has %d dimensions, but the limit is %d", name, len(dims), tensor.MaxRank)
		}
		t := graph.TensorType(o.parameters.dtype("dtype"))
		for _, d := range dims {
			t.Dims = append(t.Dims, pick(d > 0, graph.Int(d), graph.Unknown))
		}
		inputs = append(inputs, format.Port{Name: name, Type: t})
	}
	if len(g.outputs) == 0 {
		graph.Failf("the model has no outputs")
	}
	for _, i := range g.outputs {
		outputs = append(outputs, format.Port{Name: g.name(i)})
	}
	return inputs, outputs
}

// build converts the main graph, and gives the outputs their types.
func (im *importer) build(g *network, m *format.Model) *graph.Graph {
	var symbols graph.Scope
	var b ops.Builder
	im.credit = 16*im.nodes + 1<<15
	inputs, arguments := make([]value, len(m.Inputs)), map[int]tagged{}
	for i, port := range m.Inputs {
		inputs[i] = symbols.Input(port.Name, port.Type)
		arguments[g.inputs[i]] = tagged{value: b.Cast(inputs[i], working(port.Type.DType)), layout: declared}
	}
	s := im.convert(g, arguments, 0)
	outputs := make([]graph.Output, len(m.Outputs))
	for i, index := range g.outputs {
		v := s.find(index).value
		if v.DType == tensor.Int64 {
			v = b.Cast(v, tensor.Int32)
		}
		outputs[i] = graph.Output{Name: m.Outputs[i].Name, Value: v}
		m.Outputs[i].Type = graph.Type{DType: v.DType, Ranked: v.Ranked}
		for _, d := range v.Dims {
			m.Outputs[i].Type.Dims = append(m.Outputs[i].Type.Dims, pick(d.IsConst(), d, graph.Unknown))
		}
	}
	return graph.New(inputs, outputs)
}
