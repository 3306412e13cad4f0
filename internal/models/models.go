// Package models holds the architectures that a checkpoint or a GGUF file may have, one file for each.
//
// An architecture is a typed config with its defaults, and a forward method in the steps of
// package layers. Its file adds it with [addEncoder], [addDecoder] or [addVision].
// An encoder-decoder gives its graphs with [buildEncoderDecoder].
// gguf_spellings.go gives the names that its settings and its weights have in GGUF.
package models

import (
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/models/layers"
)

type (
	value  = layers.Value
	module = layers.Module
)

// architecture is one of transformers' families of models.
type architecture struct {
	// base is the prefix of the weights that are not the head's.
	base string
	// heads are the ends of the names of the classes that it has. The first is that of a config that names none.
	heads []string
	// imageHead and textHead, if set, are those that embedders take, whichever the checkpoint has.
	imageHead, textHead string
	generates           bool
	// hasTwoHalves marks an encoder-decoder.
	hasTwoHalves bool
	// listens marks a model that writes down speech.
	listens bool
	build   func(s settings, head head, graph graphBuilder) *format.Model
}

// graphBuilder makes one of a model's graphs.
type graphBuilder func(forward func(module)) *format.Model

// architectures are keyed by model_type.
var architectures = map[string]architecture{}

func add(modelType string, a architecture) {
	if _, taken := architectures[modelType]; taken {
		panic("models: two architectures are called " + modelType)
	}
	architectures[modelType] = a
}

// An encoder gives the states of whole texts, or what a head makes of them.
type encoder interface {
	forward(m module, b layers.WholeTexts, h head)
}

func addEncoder[E encoder](modelType, base string, configure func(settings) E) {
	build := func(s settings, h head, graph graphBuilder) *format.Model {
		e := configure(s)
		model := buildForWholeTexts(graph, func(m module, b layers.WholeTexts) { e.forward(m, b, h) })
		offerMaskedLMs(model, e, s, h, graph)
		return model
	}
	add(modelType, architecture{base: base, heads: textHeads, build: build})
}

// A decoder gives the logits of the tokens that could follow.
type decoder interface {
	forward(m module, b layers.Batch) (logits value)
	// states returns what the logits are made of. Embedders and classifiers take those.
	states(m module, b layers.Batch) value
	// context returns the most positions that it takes.
	context() int
}

func addDecoder[D decoder](modelType, base, class string, configure func(settings) D) {
	build := func(s settings, h head, graph graphBuilder) *format.Model {
		return buildDecoder(s, configure(s), h, graph)
	}
	heads := []string{class, noHead, sequenceClassifier}
	add(modelType, architecture{base: base, heads: heads, generates: true, build: build})
}

// A vision model gives the states of images, or what a head makes of them.
type vision interface {
	forward(m module, h head)
}

func addVision[V vision](modelType, base string, configure func(settings) V) {
	build := func(s settings, h head, graph graphBuilder) *format.Model {
		v := configure(s)
		return graph(func(m module) { v.forward(m, h) })
	}
	add(modelType, architecture{base: base, heads: imageHeads, imageHead: noHead, build: build})
}
