package models

import (
	"github.com/skiff/skiff/internal/models/layers"
	"github.com/skiff/skiff/internal/ops"
)

func init() {
	addEncoder("distilbert", "distilbert", func(s settings) distilBERT {
		c := distilBERT{
			Vocabulary: 30522, Positions: 512, Width: 768, Inner: 3072, Layers: 6, Heads: 12,
			Activation: activations["gelu"], Dropout: 0.1, AttentionDropout: 0.1, HeadDropout: 0.2,
		}
		s.read(&c)
		return c
	})
}

// distilBERT is Sanh et al., "DistilBERT, a distilled version of BERT" (2019): BERT
// with no token types and no pooler.
type distilBERT struct {
	Vocabulary int       `setting:"vocab_size"`
	Positions  int       `setting:"max_position_embeddings"`
	Width      int       `setting:"hidden_size|dim"`
	Inner      int       `setting:"hidden_dim"`
	Layers     int       `setting:"num_hidden_layers|n_layers,layers"`
	Heads      int       `setting:"num_attention_heads|n_heads"`
	Activation ops.Unary `setting:"activation"`
	IsCausal   bool      `setting:"is_causal,fixed"`

	Dropout          float64 `setting:"dropout"`
	AttentionDropout float64 `setting:"attention_dropout"`
	HeadDropout      float64 `setting:"seq_classif_dropout"`
}

const distilBERTEpsilon = 1e-12

func (c distilBERT) forward(m module, b layers.WholeTexts, h head) {
	x := c.states(m, b)
	if h.class != sequenceClassifier {
		h.addTokenOutputs(m, b, x)
		return
	}
	pooler := m.In("pre_classifier")
	pooled := pooler.Op(ops.Relu, pooler.Linear(b.First(pooler, x), c.Width))
	m.Output("logits", m.In("classifier").Linear(pooler.Dropout(pooled, c.HeadDropout), h.labels))
}

func (c distilBERT) predictor(module) predictor {
	return predictor{
		dense: "vocab_transform", norm: "vocab_layer_norm",
		decoder: "vocab_projector", embeddings: "embeddings.word_embeddings",
		vocabulary: c.Vocabulary, width: c.Width, activation: c.Activation, epsilon: distilBERTEpsilon,
	}
}

func (c distilBERT) states(m module, b layers.WholeTexts) value {
	x := c.embed(m.In("embeddings"), b)
	for i := range c.Layers {
		layer := m.In("transformer.layer", i)
		attended := c.attention(layer.In("attention"), b, x)
		x = layer.In("sa_layer_norm").LayerNorm(layer.Add(attended, x), distilBERTEpsilon)
		fed := c.feedForward(layer.In("ffn"), x)
		x = layer.In("output_layer_norm").LayerNorm(layer.Add(fed, x), distilBERTEpsilon)
	}
	return x
}

func (c distilBERT) embed(m module, b layers.Batch) value {
	words := m.In("word_embeddings").Embedding(b.IDs(), c.Vocabulary, c.Width)
	learned := m.In("position_embeddings").Embedding(b.Positions(), c.Positions, c.Width)
	return m.Dropout(m.In("LayerNorm").LayerNorm(m.Add(words, learned), distilBERTEpsilon), c.Dropout)
}

func (c distilBERT) attention(m module, b layers.Batch, x value) value {
	heads := func(name string) value { return m.SplitHeads(m.In(name).Linear(x, c.Width), c.Heads) }
	attention := layers.Bidirectional(c.Width, c.Heads).WithDropout(c.AttentionDropout)
	attended := b.Attend(m, attention, heads("q_lin"), heads("k_lin"), heads("v_lin"))
	return m.In("out_lin").Linear(attended, c.Width)
}

func (c distilBERT) feedForward(m module, x value) value {
	inner := m.Op(c.Activation, m.In("lin1").Linear(x, c.Inner))
	return m.Dropout(m.In("lin2").Linear(inner, c.Width), c.Dropout)
}
