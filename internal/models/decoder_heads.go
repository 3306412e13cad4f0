package models

import (
	"slices"

	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/models/layers"
	"github.com/skiff/skiff/internal/ops"
)

// tokenScorer is no class of transformers. It is a language model of which a task wants only some last logits.
const tokenScorer = "token scorer"

// answerScorer is no class either. It is a language model that is tuned on some tokens of each text.
const answerScorer = "answer scorer"

// usedFor returns the head that a task takes from a model.
func (h head) usedFor(use format.Use, a architecture) head {
	switch {
	case use.Images && a.imageHead != "":
		return head{class: a.imageHead}
	case use.States && a.textHead != "":
		return head{class: a.textHead}
	case use.States && slices.Contains(a.heads, onlyEncoder): // as sentence-transformers loads a T5
		return head{class: onlyEncoder}
	case !a.generates || h.class != a.heads[0] || !slices.Contains(a.heads, noHead):
		return h
	case use.States:
		return head{class: noHead}
	case use.Tokens != nil:
		return head{class: tokenScorer, tokens: use.Tokens}
	}
	return h
}

// buildDecoder gives the graphs of a decoder with one of its heads.
func buildDecoder(s settings, d decoder, h head, graph graphBuilder) *format.Model {
	switch h.class {
	case noHead:
		return buildForWholeTexts(graph, func(m module, b layers.WholeTexts) { h.addStates(m, d.states(m, b)) })
	case sequenceClassifier:
		padding := lookUp(s, "pad_token_id", noPadding)
		return buildForWholeTexts(graph, func(m module, b layers.WholeTexts) {
			m.Output("logits", m.In("score").Project(d.states(m, b.WantingLast(padding)), h.labels, false))
		})
	case answerScorer:
		model := graph(func(m module) { m.Output("logits", d.forward(m, layers.NewAnswers(m))) })
		model.Context = d.context()
		return model
	case tokenScorer:
		return buildForWholeTexts(graph, func(m module, b layers.WholeTexts) {
			m.Output("logits", h.chosenLogits(m, d.forward(m, b.WantingLast(noPadding))))
		})
	}
	model := graph(func(m module) { m.Output("logits", d.forward(m, layers.NewPadded(m))) })
	model.Context = d.context()
	if long, ok := d.(interface{ shortContext() int }); ok {
		model.ShortContext = long.shortContext()
	}
	if both, ok := d.(interface{ isBidirectional() bool }); ok && both.isBidirectional() {
		return model // no cache could serve it, since a new token changes all the states
	}
	cached := graph(func(m module) { m.Output("logits", d.forward(m, layers.NewCached(m))) })
	model.Variants = map[string]*format.Model{format.Decoder: cached}
	return model
}

func buildForWholeTexts(graph graphBuilder, forward func(module, layers.WholeTexts)) *format.Model {
	model := graph(func(m module) { forward(m, layers.NewPadded(m)) })
	packed := graph(func(m module) { forward(m, layers.NewPacked(m)) })
	model.Variants = map[string]*format.Model{format.Packed: packed}
	return model
}

// addStates adds the output of a decoder that embeds texts.
func (h head) addStates(m module, states value) {
	if len(h.projections) == 0 {
		m.Output("last_hidden_state", states)
		return
	}
	// These are linear, so they may come before the pooling as well as after it.
	for _, p := range h.projections {
		states = m.In(p.Name).Project(states, p.Outputs, false)
	}
	m.Output("token_embeddings", states)
}

func (h head) chosenLogits(m module, logits value) value {
	vocabulary := int64(layers.Width(logits))
	var columns []int
	for _, id := range h.tokens {
		if id < 0 || id >= vocabulary {
			graph.Failf("the token to score: %s", ops.UnknownID(id, vocabulary))
		}
		columns = append(columns, int(id))
	}
	return m.Op(ops.Gather{Axis: 1}, logits, ops.Ints(columns...))
}

// noPadding is an id that no token has.
const noPadding = -1
