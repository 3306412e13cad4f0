package models

import (
	"github.com/skiff/skiff/internal/models/layers"
	"github.com/skiff/skiff/internal/ops"
)

func init() {
	addEncoder("mpnet", "mpnet", func(s settings) mpnet {
		c := mpnet{roberta: readRoberta(s, 30527), Buckets: mpnetBuckets}
		s.read(&c)
		c.Padding = 1 // whatever pad_token_id says, as in transformers
		if c.Buckets < mpnetBuckets {
			s.refuse("relative_attention_num_buckets")
		}
		return c
	})
}

// mpnet is Song et al., "MPNet: Masked and Permuted Pre-training for Language Understanding" (2020).
// It is RoBERTa with no token types, and with one bias by distance that all layers share.
type mpnet struct {
	roberta
	Buckets int `setting:"relative_attention_num_buckets"`
}

// Transformers uses so many buckets, over so many positions, however many were saved.
const (
	mpnetBuckets = 32
	mpnetReach   = 128
)

func (c mpnet) forward(m module, b layers.WholeTexts, h head) {
	c.addOutputs(m, b, h, c.states(m, b))
}

func (c mpnet) states(m module, b layers.WholeTexts) value {
	attention := c.selfAttention()
	attention.Bias = c.bias(m.In("encoder.relative_attention_bias"))
	x := c.embed(m.In("embeddings"), b)
	for i := range c.Layers {
		layer := m.In("encoder.layer", i)
		attended := c.attention(layer.In("attention.attn"), b, attention, x)
		x = layer.In("attention.LayerNorm").LayerNorm(layer.Add(attended, x), c.Epsilon)
		x = c.feedForward(layer, x)
	}
	return x
}

func (c mpnet) embed(m module, b layers.WholeTexts) value {
	words := m.In("word_embeddings").Embedding(b.IDs(), c.Vocabulary, c.Width)
	learned := m.In("position_embeddings").Embedding(c.positions(m, b), c.Positions, c.Width)
	return m.Dropout(m.In("LayerNorm").LayerNorm(m.Add(words, learned), c.Epsilon), c.Dropout)
}

func (c mpnet) attention(m module, b layers.Batch, a layers.Attention, x value) value {
	heads := func(name string) value { return m.SplitHeads(m.In(name).Linear(x, c.Width), c.Heads) }
	attended := b.Attend(m, a, heads("q"), heads("k"), heads("v"))
	return m.Dropout(m.In("o").Linear(attended, c.Width), c.Dropout)
}

// bias returns each head's for each distance from a query to a key.
func (c mpnet) bias(m module) value {
	asInT5 := t5{Buckets: mpnetBuckets, MaxDistance: mpnetReach}
	var buckets []int
	for distance := -mpnetReach; distance <= mpnetReach; distance++ {
		buckets = append(buckets, asInT5.bucket(distance, false))
	}
	return m.Transpose(m.Embedding(ops.Ints(buckets...), c.Buckets, c.Heads), 1, 0)
}
