package models

import (
	"maps"
	"slices"

	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/format/gguf"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/models/layers"
)

// Entry describes an architecture to the generator of docs/models.md.
type Entry struct {
	ModelType string
	// Classes are the ends of the names of transformers' classes that it has.
	Classes []string
	// GGUF are the values of general.architecture that load as it.
	GGUF []string
}

// Catalogue lists the architectures, in order of model_type.
func Catalogue() []Entry {
	ggufNames := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(ggufArchitectures)) {
		// Some spellings look at the file, and need it to have a layer.
		metadata := gguf.Metadata{"general.architecture": name, name + ".block_count": int64(1)}
		modelType := newGGUFModel(&gguf.Header{Metadata: metadata}).modelType
		ggufNames[modelType] = append(ggufNames[modelType], name)
	}
	var entries []Entry
	for _, modelType := range modelTypes() {
		entries = append(entries, Entry{modelType, architectures[modelType].heads, ggufNames[modelType]})
	}
	return entries
}

// Imagine builds the graphs of a config for some use, with weights that cannot be read.
func Imagine(config []byte, use format.Use) (_ *format.Model, err error) {
	defer graph.Catch(&err)
	return build(parseSettings(config), use, func(string) layers.Weights { return imagined{} }), nil
}
