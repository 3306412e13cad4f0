// Package onnx turns ONNX models into graphs. Opset versions and the format's
// quirks end here.
//
// A survey first orders the nodes and finds every unsupported operator. Each
// node is then handed to its converter, which a table holds, one file for each
// family. Converters don't optimise: they leave that to the compiler's passes.
package onnx

import (
	"fmt"
	"maps"
	"slices"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/format/onnxpb"
	"github.com/skiff/skiff/internal/graph"
)

type value = *graph.Value

// importer is what all the graphs and functions of one model share.
type importer struct {
	*survey
	weights
	// credit is how many more nodes may be converted. A loop's body is converted
	// again until its types settle, which nesting would make exponential.
	credit int
}

// Import reads the model in file, whose external data is in folder. Large
// weights stay in their files until they are needed.
func Import(file *format.File, folder *format.Folder, budget memory.Budget) (_ *format.Model, err error) {
	defer graph.Catch(&err)
	source, err := onnxpb.ReadModel(file, file.Size())
	if err != nil {
		return nil, err
	}
	versions := opsetsOf(source.Opsets, nil)
	if len(versions) == 0 && source.IRVersion < 3 {
		versions[""] = 1 // the only one that there was
	}
	im := &importer{survey: newSurvey(source.Functions), weights: newWeights(file, folder, budget)}
	main := im.outline(source.Graph, versions, 0)
	if len(main.free) > 0 {
		graph.Failf("nothing defines the value %q", main.free[0])
	}
	m := &format.Model{
		Format:      "ONNX",
		Operators:   im.counts,
		Metadata:    map[string]string{},
		Unsupported: slices.Sorted(maps.Keys(im.unsupported)),
	}
	if version, ok := versions[""]; ok {
		m.Format = fmt.Sprintf("ONNX, opset %d", version)
	}
	for _, entry := range source.Metadata {
		m.Metadata[entry.Key] = entry.Value
	}
	m.Inputs = im.inputPorts(source)
	m.Outputs = outputPorts(source.Graph)
	if len(m.Unsupported) == 0 {
		im.credit = 16*main.size + 1<<15
		top := &scope{importer: im, opsets: versions}
		m.Graph = top.build(source.Graph, m)
	}
	return m, nil
}

// build converts the main graph, and completes the outputs that have no type.
func (s *scope) build(g *onnxpb.Graph, m *format.Model) *graph.Graph {
	var symbols graph.Scope
	inputs := make([]value, len(m.Inputs))
	bound := map[string]value{}
	for i, port := range m.Inputs {
		inputs[i] = symbols.Input(port.Name, port.Type)
		bound[port.Name] = inputs[i]
	}
	outputs := make([]graph.Output, len(m.Outputs))
	for i, v := range s.convert(g, bound) {
		port := &m.Outputs[i]
		outputs[i] = graph.Output{Name: port.Name, Value: v}
		if isUnstated(port.Type) {
			port.Type = format.RankOnly(v.Type)
		}
	}
	return graph.New(inputs, outputs)
}
