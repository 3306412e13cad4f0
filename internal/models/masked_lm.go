package models

import (
	"slices"

	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/models/layers"
	"github.com/skiff/skiff/internal/ops"
)

// maskedLM is an encoder that was trained to guess hidden tokens, for one layout of them.
type maskedLM struct {
	states    func(module) value
	predictor func(module) predictor
}

// predictor is the masked-LM head. Every encoder's is a dense layer, an activation, a norm and a product by the
// vocabulary, so they differ only in these.
type predictor struct {
	// The paths of its modules, and of the embeddings that the decoder may be tied to.
	dense, norm, decoder, embeddings string
	// biasOwner is the module that holds the decoder's bias, where the decoder was saved without it.
	biasOwner string

	vocabulary, width int
	activation        ops.Unary
	epsilon           float64

	noDenseBias, noNormBias, noDecoderBias bool
	// alwaysTied says that the decoder has no weights of its own, whatever tie_word_embeddings says.
	alwaysTied bool
}

// transform is all that comes before the decoder.
func (p predictor) transform(m module, states value) value {
	dense := m.In(p.dense)
	x := dense.Op(p.activation, dense.Project(states, p.width, !p.noDenseBias))
	return m.In(p.norm).Normalize(x, p.epsilon, !p.noNormBias)
}

func (p predictor) logits(m module, states value, tied bool) value {
	decoder, x := m.In(p.decoder), p.transform(m, states)
	logits := layers.NewVocabulary(m.In(p.embeddings), decoder, p.vocabulary, p.width, tied).Logits(x)
	if p.noDecoderBias {
		return logits
	}
	owner := decoder
	if p.biasOwner != "" && !decoder.Has("bias") {
		owner = m.In(p.biasOwner)
	}
	return decoder.Add(logits, owner.Weight("bias", p.vocabulary))
}

// offerMaskedLM adds a variant that gives a masked LM's logits. Most who load such a checkpoint want its states,
// so it is built on demand, and a head that is broken stops nobody else.
func offerMaskedLM(model *format.Model, name string, lm maskedLM, s settings, h head, graph graphBuilder) {
	if !slices.Contains(stateHeads, h.class) {
		return
	}
	if model.OnDemand == nil {
		model.OnDemand = map[string]func() *format.Model{}
	}
	model.OnDemand[name] = func() *format.Model {
		variant := graph(func(m module) {
			if p := lm.predictor(m); m.In(p.dense).Has("weight") {
				tied := p.alwaysTied || lookUp(s, "tie_word_embeddings", true)
				m.Output("logits", p.logits(m, lm.states(m), tied))
			}
		})
		if len(variant.Outputs) == 0 {
			return nil
		}
		return variant
	}
}

// offerMaskedLMs adds both layouts, if the encoder has such a head.
func offerMaskedLMs(model *format.Model, e encoder, s settings, h head, graph graphBuilder) {
	lm, ok := e.(interface {
		states(m module, b layers.WholeTexts) value
		predictor(m module) predictor
	})
	if !ok {
		return
	}
	padded := func(m module) value { return lm.states(m, layers.NewPadded(m)) }
	packed := func(m module) value { return lm.states(m, layers.NewPacked(m)) }
	offerMaskedLM(model, format.MaskedLM, maskedLM{padded, lm.predictor}, s, h, graph)
	offerMaskedLM(model, format.PackedMaskedLM, maskedLM{packed, lm.predictor}, s, h, graph)
}
