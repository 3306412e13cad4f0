package models

import (
	"github.com/skiff/skiff/internal/models/layers"
	"github.com/skiff/skiff/internal/ops"
)

func init() {
	addEncoder("bert", "bert", func(s settings) bert {
		c := bertDefaults
		s.read(&c)
		return c
	})
}

// bert is Devlin et al., "BERT: Pre-training of Deep Bidirectional Transformers
// for Language Understanding" (2018).
type bert struct {
	Vocabulary int       `setting:"vocab_size"`
	Types      int       `setting:"type_vocab_size"`
	Positions  int       `setting:"max_position_embeddings"`
	Width      int       `setting:"hidden_size"`
	Inner      int       `setting:"intermediate_size"`
	Layers     int       `setting:"num_hidden_layers,layers"`
	Heads      int       `setting:"num_attention_heads"`
	Activation ops.Unary `setting:"hidden_act"`
	Epsilon    float64   `setting:"layer_norm_eps"`

	PositionType   string `setting:"position_embedding_type,fixed"`
	IsDecoder      bool   `setting:"is_decoder,fixed"`
	IsCausal       bool   `setting:"is_causal,fixed"`
	CrossAttention bool   `setting:"add_cross_attention,fixed"`
}

var bertDefaults = bert{
	Vocabulary: 30522, Types: 2, Positions: 512, Width: 768, Inner: 3072, Layers: 12, Heads: 12,
	Activation: activations["gelu"], Epsilon: 1e-12, PositionType: "absolute",
}

func (c bert) forward(m module, b layers.WholeTexts, h head) {
	states := c.states(m, b)
	if h.class != sequenceClassifier {
		h.addTokenOutputs(m, b, states)
		return
	}
	pooled := pool(m.In("pooler"), b, states)
	m.Output("logits", m.In("classifier").Linear(pooled, h.labels))
}

func (c bert) predictor(module) predictor {
	return predictor{
		dense: "cls.predictions.transform.dense", norm: "cls.predictions.transform.LayerNorm",
		decoder: "cls.predictions.decoder", biasOwner: "cls.predictions", embeddings: "embeddings.word_embeddings",
		vocabulary: c.Vocabulary, width: c.Width, activation: c.Activation, epsilon: c.Epsilon,
	}
}

func (c bert) states(m module, b layers.WholeTexts) value {
	return c.encode(m, b, c.embed(m.In("embeddings"), b, b.Positions()))
}

func (c bert) encode(m module, b layers.Batch, x value) value {
	for i := range c.Layers {
		layer := m.In("encoder.layer", i)
		x = c.attention(layer.In("attention"), b, x)
		x = c.feedForward(layer, x)
	}
	return x
}

func (c bert) embed(m module, b layers.Batch, positions value) value {
	words := m.In("word_embeddings").Embedding(b.IDs(), c.Vocabulary, c.Width)
	types := m.In("token_type_embeddings").Embedding(b.TypeIDs(), c.Types, c.Width)
	learned := m.In("position_embeddings").Embedding(positions, c.Positions, c.Width)
	return m.In("LayerNorm").LayerNorm(m.Add(m.Add(words, types), learned), c.Epsilon)
}

func (c bert) attention(m module, b layers.Batch, x value) value {
	self := m.In("self")
	heads := func(name string) value { return self.SplitHeads(self.In(name).Linear(x, c.Width), c.Heads) }
	attended := b.Attend(self, layers.Bidirectional(c.Width, c.Heads), heads("query"), heads("key"), heads("value"))
	return c.addAndNorm(m.In("output"), attended, x)
}

func (c bert) feedForward(m module, x value) value {
	inner := m.Op(c.Activation, m.In("intermediate.dense").Linear(x, c.Inner))
	return c.addAndNorm(m.In("output"), inner, x)
}

// addAndNorm ends each half of a layer.
func (c bert) addAndNorm(m module, y, residual value) value {
	projected := m.In("dense").Linear(y, c.Width)
	return m.In("LayerNorm").LayerNorm(m.Add(projected, residual), c.Epsilon)
}
