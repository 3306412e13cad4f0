package models

import (
	"cmp"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/models/layers"
	"github.com/skiff/skiff/internal/ops"
)

func init() {
	addDecoder("llama", "model", "ForCausalLM", func(s settings) llama {
		c := llamaDefaults.read(s)
		s.requireFullAttention(c.Context, "attention_chunk_size", "sliding_window")
		return c
	})
}

// llama is from "LLaMA: Open and Efficient Foundation Language Models" (Touvron
// et al., 2023): RMS norms, rotary positions and a gated MLP, here with grouped queries.
type llama struct {
	Vocabulary int       `setting:"vocab_size"`
	Context    int       `setting:"max_position_embeddings"`
	Width      int       `setting:"hidden_size"`
	Inner      int       `setting:"intermediate_size"`
	Layers     int       `setting:"num_hidden_layers,layers"`
	Heads      int       `setting:"num_attention_heads"`
	Groups     int       `setting:"num_key_value_heads"` // as many as the heads, by default
	Depth      int       `setting:"head_dim"`            // the heads' share of the width, by default
	Activation ops.Unary `setting:"hidden_act"`
	Epsilon    float64   `setting:"rms_norm_eps"`
	Theta      float64   `setting:"rope_theta"`
	Tied       bool      `setting:"tie_word_embeddings"`
	InputBias  bool      `setting:"attention_bias"`
	OutputBias bool      `setting:"attention_bias"`
	MLPBias    bool      `setting:"mlp_bias"`
	Windowed   bool      `setting:"use_sliding_window,fixed"`

	// normsHeads gives the queries and the keys an RMS norm of their own.
	normsHeads bool
	// scale multiplies the scores of attention. It is 1/√Depth unless a relative changes it.
	scale       float64
	frequencies []float64
}

var llamaDefaults = llama{
	Vocabulary: 32000, Context: 2048, Width: 4096, Inner: 11008, Layers: 32, Heads: 32,
	Activation: activations["silu"], Epsilon: 1e-6, Theta: 10000,
}

// read returns the config that some settings make of these defaults.
func (c llama) read(s settings) llama {
	s.read(&c)
	c.Groups = cmp.Or(c.Groups, c.Heads)
	c.Depth = cmp.Or(c.Depth, c.Width/c.Heads)
	if c.Heads%c.Groups != 0 {
		graph.Failf("%d heads do not divide among %d num_key_value_heads", c.Heads, c.Groups)
	}
	c.scale = layers.UsualScale(c.Depth)
	c.frequencies = readRope(s, c.Theta, c.Context).frequencies(c.Depth)
	return c
}

func (c llama) context() int { return c.Context }

func (c llama) forward(m module, b layers.Batch) value {
	return c.vocabulary(m).Logits(c.states(m, b))
}

func (c llama) states(m module, b layers.Batch) value {
	x := c.vocabulary(m).Embed(b.IDs())
	x = decoderLayers(m.In("layers"), b, x, c.Layers, c.layer(m, b))
	return m.In("norm").RMSNorm(x, c.Epsilon)
}

func (c llama) vocabulary(m module) layers.Vocabulary {
	return layers.NewVocabulary(m.In("embed_tokens"), m.In("lm_head"), c.Vocabulary, c.Width, c.Tied)
}

// llamaLayer has what all the layers of one graph share.
type llamaLayer struct {
	llama
	rotation layers.Rotation
}

func (c llama) layer(m module, b layers.Batch) llamaLayer {
	return llamaLayer{c, m.In("rotary_emb").Rotation(b.Positions(), c.frequencies)}
}

func (c llamaLayer) attention(layer module, b layers.Batch, x value, _ int) value {
	m := layer.In("self_attn")
	x = layer.In("input_layernorm").RMSNorm(x, c.Epsilon)
	qkv := m.ProjectAll(x, c.InputBias,
		layers.Projection{Name: "q_proj", Outputs: c.Heads * c.Depth},
		layers.Projection{Name: "k_proj", Outputs: c.Groups * c.Depth},
		layers.Projection{Name: "v_proj", Outputs: c.Groups * c.Depth})
	q := m.SplitHeads(qkv[0], c.Heads)
	k := m.SplitHeads(qkv[1], c.Groups)
	v := m.SplitHeads(qkv[2], c.Groups)
	if c.normsHeads {
		q = m.In("q_norm").RMSNorm(q, c.Epsilon)
		k = m.In("k_norm").RMSNorm(k, c.Epsilon)
	}
	q = m.Rotate(q, c.rotation)
	k = m.Rotate(k, c.rotation)
	attended := b.Attend(m, layers.Attention{Scale: c.scale, Causal: true}, q, k, v)
	return m.In("o_proj").Project(attended, c.Width, c.OutputBias)
}

func (c llamaLayer) feedForward(layer module, x value) value {
	m := layer.In("mlp")
	x = layer.In("post_attention_layernorm").RMSNorm(x, c.Epsilon)
	both := m.ProjectAll(x, c.MLPBias,
		layers.Projection{Name: "gate_proj", Outputs: c.Inner},
		layers.Projection{Name: "up_proj", Outputs: c.Inner})
	gated := m.Mul(m.Op(c.Activation, both[0]), both[1])
	return m.In("down_proj").Project(gated, c.Width, c.MLPBias)
}
