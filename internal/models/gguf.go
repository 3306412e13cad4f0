package models

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/format/gguf"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/models/layers"
)

// ImportGGUF builds the model of a header that [gguf.Open] gave. It presents the metadata as a checkpoint's
// settings and the tensors as its weights, so that the architecture's own file serves both.
func ImportGGUF(header *gguf.Header, use format.Use) (_ *format.Model, err error) {
	defer graph.Catch(&err)
	file := newGGUFModel(header)
	file.check()
	if len(header.Tensors) == 0 {
		graph.Failf("the file has no tensors: it may be a vocabulary alone")
	}
	s, h := file.settings()
	h = h.usedFor(use, architectures[file.modelType])
	if h.class == noHead || h.class == sequenceClassifier {
		file.used["output.weight"] = true // the states come before it
	}
	name := fmt.Sprintf("GGUF %d, %s", header.Version, header.Metadata.Architecture())
	blueprint := layers.Blueprint{Name: name, Weights: newGGUFWeights(file)}
	model := assembly{architectures[file.modelType], s, h, blueprint}.assemble(use)
	if model.Contents != nil {
		model.Contents.Config = nil // these settings are not all that transformers needs
	}
	file.refuse(file.unusedTensors())
	model.Metadata = map[string]string{}
	for key := range header.Metadata {
		model.Metadata[key] = header.Metadata.Describe(key)
	}
	model.WeightTypes = map[string]int{}
	for _, t := range header.Tensors {
		model.WeightTypes[t.Type.String()]++
	}
	return model, nil
}

// CheckGGUF returns the error for what a header shows to be unsupported. It may be that of a model's first part.
func CheckGGUF(header *gguf.Header) error { return graph.Try(func() { newGGUFModel(header).check() }) }

// CheckGGUFDecoder is [CheckGGUF] for a model that is to generate text.
func CheckGGUFDecoder(header *gguf.Header) (err error) {
	defer graph.Catch(&err)
	file := newGGUFModel(header)
	file.check()
	if !architectures[file.modelType].generates || file.pools() || file.bidirectional {
		return fmt.Errorf("%w: this %s model embeds or scores texts, and does not generate them",
			errors.ErrUnsupported, header.Metadata.Architecture())
	}
	return nil
}

// ggufModel is a file, with the spelling of its architecture.
type ggufModel struct {
	ggufSpelling
	header  *gguf.Header
	tensors map[string]*gguf.Tensor
	used    map[string]bool
}

func newGGUFModel(header *gguf.Header) *ggufModel {
	m := &ggufModel{header: header, tensors: map[string]*gguf.Tensor{}, used: map[string]bool{}}
	for _, t := range header.Tensors {
		m.tensors[t.Name] = t
	}
	name := header.Metadata.Architecture()
	spell, known := ggufArchitectures[name]
	switch kind := header.Metadata["general.type"]; {
	case kind == "adapter":
		m.refuse("the file is a LoRA adapter, not a model: merge it into its model with llama-export-lora")
	case kind == "mmproj" || name == "clip":
		m.refuse("the file is a multimodal projector (mmproj), not a model: name the language model beside it")
	case kind == "imatrix":
		m.refuse("the file is an importance matrix (imatrix), not a model")
	case name == "":
		graph.Failf("the file has no general.architecture")
	case !known:
		names := strings.Join(slices.Sorted(maps.Keys(ggufArchitectures)), ", ")
		m.refuse(fmt.Sprintf("the architecture %.60q is not one of %s", name, names), m.unsupportedTypes())
	}
	m.ggufSpelling = spell(m)
	return m
}

// check refuses, all at once, whatever would change the result and is not applied.
func (m *ggufModel) check() { m.refuse(m.unsupportedTypes(), m.unappliedKeys(), m.unknownTensors()) }

// refuse fails with those of some reasons that are not "".
func (m *ggufModel) refuse(reasons ...string) {
	reasons = slices.DeleteFunc(reasons, func(reason string) bool { return reason == "" })
	if len(reasons) > 0 {
		graph.Check(refusal{reason: strings.Join(reasons, "; ")})
	}
}

// listUnsupported returns a reason that names some things once each, or "" if there are none.
func listUnsupported(things string, names []string) string {
	const mostShown = 32
	if len(names) == 0 {
		return ""
	}
	slices.Sort(names)
	names = slices.Compact(names)
	if len(names) > mostShown {
		names = append(names[:mostShown], fmt.Sprintf("and %d more", len(names)-mostShown))
	}
	return fmt.Sprintf("unsupported %s: %s", things, strings.Join(names, ", "))
}

func (m *ggufModel) unsupportedTypes() string {
	var names []string
	for _, t := range m.header.Tensors {
		if !t.Type.Supported() {
			names = append(names, t.Type.String())
		}
	}
	return listUnsupported("tensor types", names)
}

// unknownTensors names those that the architecture has no place for in any layer.
func (m *ggufModel) unknownTensors() string {
	known := slices.Collect(maps.Values(m.modules))
	var names []string
	parameters := slices.Collect(maps.Values(m.parameters))
	for _, t := range m.tensors {
		name := splitName(t.Name)
		isWeight := slices.Contains(known, name.module) && (name.kind == "weight" || name.kind == "bias")
		if !isWeight && !slices.Contains(parameters, name.inAnyLayer()) && !slices.Contains(m.otherTensors, t.Name) {
			names = append(names, fmt.Sprintf("%.80q", name.inAnyLayer()))
		}
	}
	return listUnsupported("tensors", names)
}

// unusedTensors names those that the graphs were built without, such as a layer's past the last.
func (m *ggufModel) unusedTensors() string {
	var names []string
	for name := range m.tensors {
		if !m.used[name] {
			names = append(names, fmt.Sprintf("%.80q", name))
		}
	}
	return listUnsupported("tensors, which the metadata gives no use", names)
}

// has reports whether a tensor is there.
func (m *ggufModel) has(name string) bool { return m.tensors[name] != nil }

// use returns a tensor that must be there.
func (m *ggufModel) use(name string) *gguf.Tensor {
	if !m.has(name) {
		graph.Failf("the file has no tensor %q", name)
	}
	m.used[name] = true
	return m.tensors[name]
}

// rows returns those of a matrix, which is saved as a list if it has only one.
func (m *ggufModel) rows(name string) int {
	dims := m.use(name).Dims
	if len(dims) < 2 {
		return 1
	}
	return dims[len(dims)-2]
}
