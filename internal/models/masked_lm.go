package models

import (
	"slices"

	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/models/layers"
	"github.com/skiff/skiff/internal/ops"
)

// A maskedLM is an encoder that was trained to guess hidden tokens.
type maskedLM interface {
	states(m module, b layers.WholeTexts) value
	predictor() predictor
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
}

func (p predictor) logits(m module, states value, tied bool) value {
	dense, decoder := m.In(p.dense), m.In(p.decoder)
	x := dense.Op(p.activation, dense.Project(states, p.width, !p.noDenseBias))
	x = m.In(p.norm).Normalize(x, p.epsilon, !p.noNormBias)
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

// offerMaskedLM adds the variants that give a masked LM's logits. Most who load such a checkpoint want its states,
// so these are built on demand, and a head that is broken stops nobody else.
func offerMaskedLM(model *format.Model, e encoder, s settings, h head, graph graphBuilder) {
	lm, ok := e.(maskedLM)
	if !ok || !slices.Contains(stateHeads, h.class) {
		return
	}
	tied := lookUp(s, "tie_word_embeddings", true)
	build := func(newBatch func(module) layers.WholeTexts) *format.Model {
		p, isSaved := lm.predictor(), false
		variant := graph(func(m module) {
			isSaved = m.In(p.dense).Has("weight")
			if isSaved {
				m.Output("logits", p.logits(m, lm.states(m, newBatch(m)), tied))
			}
		})
		if !isSaved {
			return nil
		}
		return variant
	}
	padded := func(m module) layers.WholeTexts { return layers.NewPadded(m) }
	packed := func(m module) layers.WholeTexts { return layers.NewPacked(m) }
	model.OnDemand = map[string]func() *format.Model{
		format.MaskedLM:       func() *format.Model { return build(padded) },
		format.PackedMaskedLM: func() *format.Model { return build(packed) },
	}
}
