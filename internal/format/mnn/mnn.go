// Package mnn turns MNN models into graphs.
//
// Each operator is handed to its converter, which a table holds, one file for
// each family. MNN's own converter spells some operators in ways that suit its
// kernels, such as a linear layer as a convolution between reshapes. Those are
// undone here, so that the compiler's passes meet the graph that ONNX gives.
package mnn

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/format/mnn/flat"
	"github.com/skiff/skiff/internal/graph"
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
	// decoded has the codes behind each value that int8 arithmetic gave.
	decoded map[value]decoding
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
	entries := le.Uint16(head[vtable:])
	length := le.Uint16(head[vtable+2:])
	operators := le.Uint16(head[vtable+oplists:])
	tflite := string(head[4:8]) == "TFL3"
	isFieldList := entries > oplists && entries < 128 && entries%2 == 0
	hasOperators := operators >= 4 && operators < length
	return isFieldList && hasOperators && !tflite
}

// Import reads the model in file, which has a name in folder. Large weights stay
// in their files until they are needed.
func Import(file *format.File, name string, folder *format.Folder, budget memory.Budget) (_ *format.Model, err error) {
	defer graph.Catch(&err)
	im := &importer{
		store: newStore(file, name, folder, budget), subgraphs: map[string]*network{},
		counts: map[string]int{}, unsupported: map[string]bool{}, convolutions: map[value]convolution{},
		decoded: map[value]decoding{},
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
		g.inputs = r.ints("inputs")
		g.outputs = r.ints("outputs")
		im.subgraphs[r.text("name")] = g
	}
	m.Inputs, m.Outputs = main.ports()
	m.Unsupported = slices.Sorted(maps.Keys(im.unsupported))
	if len(m.Unsupported) == 0 {
		im.checkWeightFile()
		if net.byte("usage") == fixedShapes || !im.buildForAnyBatch(main, m) {
			m.Graph = im.build(main, m)
		}
		tieInputs(m)
	}
	return m, nil
}
