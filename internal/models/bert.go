package models

import (
	"cmp"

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

	Dropout          float64  `setting:"hidden_dropout_prob"`
	AttentionDropout float64  `setting:"attention_probs_dropout_prob"`
	HeadDropout      *float64 `setting:"classifier_dropout"` // Dropout, by default

	PositionType   string `setting:"position_embedding_type,fixed"`
	IsDecoder      bool   `setting:"is_decoder,fixed"`
	IsCausal       bool   `setting:"is_causal,fixed"`
	CrossAttention bool   `setting:"add_cross_attention,fixed"`
}

var bertDefaults = bert{
	Vocabulary: 30522, Types: 2, Positions: 512, Width: 768, Inner: 3072, Layers: 12, Heads: 12,
	Activation: activations["gelu"], Epsilon: 1e-12, PositionType: "absolute", Dropout: 0.1, AttentionDropout: 0.1,
}

func (c bert) forward(m module, b layers.WholeTexts, h head) {
	states := c.states(m, b)
	if h.class != sequenceClassifier {
		h.addTokenOutputs(m, b, states)
		return
	}
	pooled := pool(m.In("pooler"), b, states)
	m.Output("logits", m.In("classifier").Linear(m.Dropout(pooled, c.headDropout()), h.labels))
}

func (c bert) headDropout() float64 { return *cmp.Or(c.HeadDropout, &c.Dropout) }

func (c bert) selfAttention() layers.Attention {
	return layers.Bidirectional(c.Width, c.Heads).WithDropout(c.AttentionDropout)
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
	return m.Dropout(m.In("LayerNorm").LayerNorm(m.Add(m.Add(words, types), learned), c.Epsilon), c.Dropout)
}

func (c bert) attention(m module, b layers.Batch, x value) value {
	self := m.In("self")
	heads := func(name string) value { return self.SplitHeads(self.In(name).Linear(x, c.Width), c.Heads) }
	attended := b.Attend(self, c.selfAttention(), heads("query"), heads("key"), heads("value"))
	return c.addAndNorm(m.In("output"), attended, x)
}

func (c bert) feedForward(m module, x value) value {
	inner := m.Op(c.Activation, m.In("intermediate.dense").Linear(x, c.Inner))
	return c.addAndNorm(m.In("output"), inner, x)
}

// addAndNorm ends each half of a layer.
func (c bert) addAndNorm(m module, y, residual value) value {
	projected := m.Dropout(m.In("dense").Linear(y, c.Width), c.Dropout)
	return m.In("LayerNorm").LayerNorm(m.Add(projected, residual), c.Epsilon)
}

// classify is the head of two layers that BERT's relatives have in place of its pooler.
func (c bert) classify(m module, first value, activation ops.Unary, labels int) value {
	pooled := m.Op(activation, m.In("dense").Linear(m.Dropout(first, c.headDropout()), c.Width))
	return m.In("out_proj").Linear(m.Dropout(pooled, c.headDropout()), labels)
}
