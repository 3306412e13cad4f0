package checkpoint

import (
	"maps"
	"slices"

	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/format/safetensors"
	"github.com/skiff/skiff/internal/graph"
)

// StaticTables are the names of a static embedder's table, in model2vec and in sentence-transformers.
var StaticTables = []string{"embeddings", "embedding.weight"}

// IsStatic reports whether a file is the weights of a static embedder, or the config beside them.
// Such a config may name no model_type, or be missing, so only the weights tell.
func IsStatic(name string, folder *format.Folder) bool {
	if name != Config && name != Weights {
		return false
	}
	_, header, err := openHeader(folder, Weights)
	if err != nil {
		return false // importing it as a checkpoint says why
	}
	isTable := func(e *safetensors.Entry) bool { return slices.Contains(StaticTables, e.Name) }
	const mostTensors = 3 // the table, the tokens' weights and their rows
	return len(header.Entries) <= mostTensors && slices.ContainsFunc(header.Entries, isTable)
}

// Names returns those of the weights, sorted.
func (w *Tensors) Names() []string { return slices.Sorted(maps.Keys(w.stored)) }

// AsStored returns a weight that is there, whose type and dimensions no config states.
func (w *Tensors) AsStored(name string) *graph.Value {
	v := w.stored[name].constant()
	v.Name = name
	return v
}
