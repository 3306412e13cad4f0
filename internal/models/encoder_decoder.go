package models

import (
	"slices"

	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/models/layers"
	"github.com/skiff/skiff/internal/ops"
)

// conditionalGenerator is the head of an encoder-decoder that writes text.
const conditionalGenerator = "ForConditionalGeneration"

// A sourceDecoder gives the logits of the tokens of a text, which attends to an encoded source.
type sourceDecoder interface {
	// crossAttentions returns the projector of each of the decoder's layers.
	crossAttentions(m module) []layers.Projector
	decode(m module, b layers.Batch, source layers.Source) (states value)
	logits(m module, states value) value
	// context returns the most positions that a text may have.
	context() int
}

// An encoderDecoder has a text for its source.
type encoderDecoder interface {
	sourceDecoder
	encode(m module, b layers.Batch) (states value)
}

// IsEncoderDecoder reports whether a model_type is that of one.
func IsEncoderDecoder(modelType string) bool { return architectures[modelType].hasTwoHalves }

// buildEncoderDecoder gives the model as transformers runs it, with the two graphs that generate as its variants.
func buildEncoderDecoder(c encoderDecoder, graph graphBuilder) *format.Model {
	model := graph(func(m module) { m.Output("logits", c.logits(m, decodePadded(m, c))) })
	encoder := graph(func(m module) {
		b := layers.NewSources(m)
		keepForDecoder(m, c, b, c.encode(m, b))
	})
	return withGeneration(model, encoder, c, graph)
}

// sourcePages are where an encoder leaves its keys and values.
type sourcePages interface{ Keep(m module, k, v value) }

// keepForDecoder writes what each of the decoder's layers makes of the encoder's states, [positions, width].
func keepForDecoder(m module, c sourceDecoder, pages sourcePages, states value) {
	for i, project := range c.crossAttentions(m) {
		k, v := project(states)
		pages.Keep(m.In("cache", i), k, v)
	}
}

// withGeneration gives a model the graph of its encoder, and that of its decoder's step.
func withGeneration(model, encoder *format.Model, c sourceDecoder, graph graphBuilder) *format.Model {
	decoder := graph(func(m module) {
		b := layers.NewBeams(m)
		logits := c.logits(m, b.Wanted(m, c.decode(m, b, b)))
		m.Output("normalisers", logSumExp(m.In("lm_head"), logits))
		m.Output("logits", logits)
	})
	model.Variants = map[string]*format.Model{format.SourceEncoder: encoder, format.BeamDecoder: decoder}
	model.Context = c.context()
	return model
}

// decodePadded adds the inputs of both texts, and returns the decoder's states.
func decodePadded(m module, c encoderDecoder) value {
	texts := layers.NewPadded(m)
	source := layers.Encoded{Texts: texts, States: c.encode(m, texts)}
	return c.decode(m, layers.NewPaddedTargets(m), source)
}

// logSumExp gives what to take from each row of logits to make them log-probabilities, as beam search needs.
func logSumExp(m module, logits value) value {
	top := m.Reduce(ops.Maximum, logits, 1)
	total := m.Reduce(ops.Sum, m.Apply(ops.Exp, m.Sub(logits, top)), 1)
	return m.Add(top, m.Apply(ops.Log, total))
}

// sharedEmbeddings returns the module of the table that both halves and the head may share.
// A checkpoint may have saved it under any of their names.
func sharedEmbeddings(m module) module {
	names := []string{"shared", "encoder.embed_tokens", "decoder.embed_tokens", "lm_head"}
	saved := slices.IndexFunc(names, func(name string) bool { return m.In(name).Has("weight") })
	return m.In(names[max(saved, 0)])
}

// projectHeads applies Linear modules within m to one input, and splits each result into heads.
func projectHeads(m module, x value, biased bool, heads, depth int, names ...string) []value {
	var projections []layers.Projection
	for _, name := range names {
		projections = append(projections, layers.Projection{Name: name, Outputs: heads * depth})
	}
	results := m.ProjectAll(x, biased, projections...)
	for i := range results {
		results[i] = m.SplitHeads(results[i], heads)
	}
	return results
}
