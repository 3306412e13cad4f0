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
	Dropout    float64   `setting:"attention_dropout"`

	// normsHeads gives the queries and the keys an RMS norm of their own.
	normsHeads bool
	// scale multiplies the scores of attention. It is 1/√Depth unless a relative changes it.
	scale float64
	// centresNorms adds 1 to the weights of each norm.
	centresNorms bool
	// bidirectional lets a token see those that follow it too.
	bidirectional bool
	// windows, if there are any, are those of each layer, and 0 in one that has none.
	windows []int
	// unrotated, if there are any, mark the layers that have no positions.
	unrotated []bool
	// rotaryShare is the default partial_rotary_factor, or 0 for a relative that has no such setting.
	rotaryShare float64
	rope        rope
}

var llamaDefaults = llama{
	Vocabulary: 32000, Context: 2048, Width: 4096, Inner: 11008, Layers: 32, Heads: 32,
	Activation: activations["silu"], Epsilon: 1e-6, Theta: 10000,
}

// read returns the config that some settings make of these defaults.
func (c llama) read(s settings) llama {
	s.read(&c)
	if s.isNull("num_key_value_heads") {
		c.Groups = c.Heads
	}
	c.Groups = cmp.Or(c.Groups, c.Heads)
	c.Depth = cmp.Or(c.Depth, c.Width/c.Heads)
	if c.Heads%c.Groups != 0 {
		graph.Failf("%d heads do not divide among %d num_key_value_heads", c.Heads, c.Groups)
	}
	c.scale = layers.UsualScale(c.Depth)
	if c.rotaryShare == 0 {
		c.rope = readRope(s, c.Theta, c.Context)
	} else {
		c.rope = readPartialRope(s, c.Theta, c.Context, c.rotaryShare)
	}
	return c
}

// withoutBiases is for a relative that has none, whatever its settings say.
func (c llama) withoutBiases() llama {
	c.InputBias = false
	c.OutputBias = false
	c.MLPBias = false
	return c
}

func (c llama) shortContext() int { return c.rope.shortContext() }

func (c llama) isBidirectional() bool { return c.bidirectional }

func (c llama) context() int { return c.Context }

func (c llama) forward(m module, b layers.Batch) value {
	return c.vocabulary(m).Logits(c.states(m, b))
}

func (c llama) states(m module, b layers.Batch) value {
	x := c.vocabulary(m).Embed(b.IDs())
	x = decoderLayers(m.In("layers"), b, x, c.Layers, c.layer(m, b))
	return c.norm(m.In("norm"), x)
}

func (c llama) norm(m module, x value) value {
	if c.centresNorms {
		return m.CentredRMSNorm(x, c.Epsilon)
	}
	return m.RMSNorm(x, c.Epsilon)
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
	return llamaLayer{c, c.rope.rotation(m.In("rotary_emb"), b, c.Depth)}
}

func (c llamaLayer) attention(layer module, b layers.Batch, x value, index int) value {
	m := layer.In("self_attn")
	x = c.norm(layer.In("input_layernorm"), x)
	qkv := m.ProjectAll(x, c.InputBias,
		layers.Projection{Name: "q_proj", Outputs: c.Heads * c.Depth},
		layers.Projection{Name: "k_proj", Outputs: c.Groups * c.Depth},
		layers.Projection{Name: "v_proj", Outputs: c.Groups * c.Depth})
	return m.In("o_proj").Project(c.attend(m, b, qkv, index), c.Width, c.OutputBias)
}

// attend takes the queries, the keys and the values of the layer with some index.
func (c llamaLayer) attend(m module, b layers.Batch, qkv []value, index int) value {
	q := m.SplitHeads(qkv[0], c.Heads)
	k := m.SplitHeads(qkv[1], c.Groups)
	v := m.SplitHeads(qkv[2], c.Groups)
	if c.normsHeads {
		q = c.norm(m.In("q_norm"), q)
		k = c.norm(m.In("k_norm"), k)
	}
	if c.unrotated == nil || !c.unrotated[index] {
		q = m.Rotate(q, c.rotation)
		k = m.Rotate(k, c.rotation)
	}
	attention := layers.Attention{Scale: c.scale, Causal: !c.bidirectional, Dropout: c.Dropout}
	if c.windows != nil {
		attention.Window = c.windows[index]
	}
	return b.Attend(m, attention, q, k, v)
}

func (c llamaLayer) feedForward(layer module, x value) value {
	return c.gatedMLP(layer.In("mlp"), c.norm(layer.In("post_attention_layernorm"), x))
}

func (c llamaLayer) gatedMLP(m module, x value) value {
	both := m.ProjectAll(x, c.MLPBias,
		layers.Projection{Name: "gate_proj", Outputs: c.Inner},
		layers.Projection{Name: "up_proj", Outputs: c.Inner})
	gated := m.Mul(m.Op(c.Activation, both[0]), both[1])
	return m.In("down_proj").Project(gated, c.Width, c.MLPBias)
}
