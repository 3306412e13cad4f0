package models

import (
	"cmp"
	"math"

	"github.com/skiff/skiff/internal/models/layers"
	"github.com/skiff/skiff/internal/ops"
)

func init() {
	addDecoder("gpt2", "transformer", "LMHeadModel", func(s settings) gpt2 {
		c := gpt2{
			Vocabulary: 50257, Context: 1024, Width: 768, Layers: 12, Heads: 12,
			Activation: activations["gelu_new"], Epsilon: 1e-5, Tied: true, ScalesByDepth: true,
			EmbeddingDropout: 0.1, AttentionDropout: 0.1, Dropout: 0.1,
		}
		s.read(&c)
		s.requireFullAttention(c.Context, "attention_chunk_size", "sliding_window")
		c.Inner = cmp.Or(c.Inner, 4*c.Width)
		return c
	})
}

// gpt2 is from "Language Models are Unsupervised Multitask Learners" (Radford et
// al., 2019): learned positions, and a layer norm before each half of a layer.
type gpt2 struct {
	Vocabulary     int       `setting:"vocab_size"`
	Context        int       `setting:"n_positions|max_position_embeddings"`
	Width          int       `setting:"hidden_size|n_embd"`
	Inner          int       `setting:"n_inner"`
	Layers         int       `setting:"num_hidden_layers|n_layer,layers"`
	Heads          int       `setting:"num_attention_heads|n_head"`
	Activation     ops.Unary `setting:"activation_function"`
	Epsilon        float64   `setting:"layer_norm_epsilon"`
	Tied           bool      `setting:"tie_word_embeddings"`
	ScalesByDepth  bool      `setting:"scale_attn_weights"`
	ScalesByLayer  bool      `setting:"scale_attn_by_inverse_layer_idx"`
	CrossAttention bool      `setting:"add_cross_attention,fixed"`

	EmbeddingDropout float64 `setting:"embd_pdrop"`
	AttentionDropout float64 `setting:"attn_pdrop"`
	Dropout          float64 `setting:"resid_pdrop"`
}

func (c gpt2) context() int { return c.Context }

func (c gpt2) forward(m module, b layers.Batch) value {
	return c.vocabulary(m).Logits(c.states(m, b))
}

func (c gpt2) states(m module, b layers.Batch) value {
	x := m.Add(c.vocabulary(m).Embed(b.IDs()), m.In("wpe").Embedding(b.Positions(), c.Context, c.Width))
	x = decoderLayers(m.In("h"), b, m.Dropout(x, c.EmbeddingDropout), c.Layers, c)
	return m.In("ln_f").LayerNorm(x, c.Epsilon)
}

func (c gpt2) vocabulary(m module) layers.Vocabulary {
	return layers.NewVocabulary(m.In("wte"), m.In("lm_head"), c.Vocabulary, c.Width, c.Tied)
}

func (c gpt2) attention(layer module, b layers.Batch, x value, index int) value {
	m := layer.In("attn")
	x = layer.In("ln_1").LayerNorm(x, c.Epsilon)
	qkv := m.Split(m.In("c_attn").Conv1D(x, 3*c.Width), c.Width, c.Width, c.Width)
	q := m.SplitHeads(qkv[0], c.Heads)
	k := m.SplitHeads(qkv[1], c.Heads)
	v := m.SplitHeads(qkv[2], c.Heads)
	attended := b.Attend(m, layers.Attention{Scale: c.scale(index), Causal: true, Dropout: c.AttentionDropout}, q, k, v)
	return m.Dropout(m.In("c_proj").Conv1D(attended, c.Width), c.Dropout)
}

func (c gpt2) scale(layer int) float64 {
	scale := 1.0
	if c.ScalesByDepth {
		scale /= math.Sqrt(float64(c.Width / c.Heads))
	}
	if c.ScalesByLayer {
		scale /= float64(layer + 1)
	}
	return scale
}

func (c gpt2) feedForward(layer module, x value) value {
	m := layer.In("mlp")
	x = layer.In("ln_2").LayerNorm(x, c.Epsilon)
	inner := m.Op(c.Activation, m.In("c_fc").Conv1D(x, c.Inner))
	return m.Dropout(m.In("c_proj").Conv1D(inner, c.Width), c.Dropout)
}
