package locate

import (
	"maps"
	"os"
	"slices"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/format/onnxpb"
	"github.com/skiff/skiff/internal/format/paddlefile"
	"github.com/skiff/skiff/internal/format/sniff"
)

// locations is a set of paths, relative to a model's folder.
type locations map[string]bool

// externalFiles lists the files that an ONNX model keeps weights in, or those of a
// Paddle program that has one for each parameter. A model that cannot be read has
// none, and loading it says what is wrong.
func externalFiles(path string) []string {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil
	}
	head := make([]byte, sniff.HeadSize)
	if n, _ := file.ReadAt(head, 0); paddlefile.IsProgram(head[:n]) {
		return parameterFiles(file, info.Size())
	}
	model, err := onnxpb.ReadModel(file, info.Size())
	if err != nil {
		return nil
	}
	found := locations{}
	found.addGraphs(model.Graph)
	for _, function := range model.Functions {
		found.addAttributes(function.Defaults)
		found.addGraphs(&onnxpb.Graph{Nodes: function.Nodes})
	}
	return slices.Sorted(maps.Keys(found))
}

func parameterFiles(file *os.File, size int64) (names []string) {
	if program, err := paddlefile.ReadProgram(file, size, memory.DefaultBudget()); err == nil {
		for _, p := range program.Parameters {
			names = append(names, p.Label)
		}
	}
	return names
}

func (l locations) addGraphs(graphs ...*onnxpb.Graph) {
	for _, g := range graphs {
		if g == nil {
			continue
		}
		l.addTensors(g.Initializers...)
		l.addSparse(g.SparseInitializers...)
		for _, node := range g.Nodes {
			l.addAttributes(node.Attributes)
		}
	}
}

func (l locations) addAttributes(attributes []*onnxpb.Attribute) {
	for _, a := range attributes {
		l.addTensors(append(a.Tensors, a.Tensor)...)
		l.addSparse(append(a.SparseTensors, a.SparseTensor)...)
		l.addGraphs(append(a.Graphs, a.Graph)...)
	}
}

func (l locations) addSparse(tensors ...*onnxpb.SparseTensor) {
	for _, t := range tensors {
		if t != nil {
			l.addTensors(t.Values, t.Indices)
		}
	}
}

func (l locations) addTensors(tensors ...*onnxpb.Tensor) {
	for _, t := range tensors {
		if t != nil && t.Storage == onnxpb.External {
			l[t.Location] = true
		}
	}
}
