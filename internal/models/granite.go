package models

import (
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/models/layers"
)

func init() {
	addDecoder("granite", "model", "ForCausalLM", func(s settings) granite {
		c := granite{llama: llamaDefaults.read(s), EmbeddingScale: 1, ScoreScale: 1, ResidualScale: 1, LogitDivisor: 1}
		s.read(&c)
		s.requireFullAttention(c.Context, "attention_chunk_size", "sliding_window")
		if c.LogitDivisor == 0 || c.ScoreScale == 0 {
			graph.Failf("logits_scaling is %v and attention_multiplier %v, want more than 0",
				c.LogitDivisor, c.ScoreScale)
		}
		c.scale = c.ScoreScale
		return c
	})
}

// granite is IBM's Granite 3: Llama with four constant scales, which let settings that were tuned on a small model
// serve a large one.
type granite struct {
	llama
	EmbeddingScale float64 `setting:"embedding_multiplier"`
	ScoreScale     float64 `setting:"attention_multiplier"`
	ResidualScale  float64 `setting:"residual_multiplier"`
	LogitDivisor   float64 `setting:"logits_scaling"`
}

func (c granite) forward(m module, b layers.Batch) value {
	// The head has no bias, and there are fewer states to divide than logits.
	return c.vocabulary(m).Logits(m.Scale(c.states(m, b), 1/c.LogitDivisor))
}

func (c granite) states(m module, b layers.Batch) value {
	x := m.Scale(c.vocabulary(m).Embed(b.IDs()), c.EmbeddingScale)
	x = decoderLayers(m.In("layers"), b, x, c.Layers, graniteLayer{c.layer(m, b), c.ResidualScale})
	return c.norm(m.In("norm"), x)
}

type graniteLayer struct {
	llamaLayer
	residualScale float64
}

func (c graniteLayer) attention(layer module, b layers.Batch, x value, index int) value {
	return layer.Scale(c.llamaLayer.attention(layer, b, x, index), c.residualScale)
}

func (c graniteLayer) feedForward(layer module, x value) value {
	return layer.Scale(c.llamaLayer.feedForward(layer, x), c.residualScale)
}
