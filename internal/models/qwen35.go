package models

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/models/layers"
	"github.com/skiff/skiff/internal/ops"
)

func init() {
	addDecoder("qwen3_5_text", "model", "ForCausalLM", readQwen35)
	// The published checkpoints also see images. This is their language model alone.
	addDecoder("qwen3_5", "model.language_model", "ForConditionalGeneration", func(s settings) qwen35 {
		c := readQwen35(lookUp[settings](s, "text_config", nil))
		c.Tied = lookUp(s, "tie_word_embeddings", c.Tied)
		return c
	})
}

// qwen35 is Qwen3 with a gate on its attention, and in most layers the linear attention of
// "Gated Delta Networks" (Yang et al., 2024) in place of that.
type qwen35 struct {
	llama
	Taps       int `setting:"linear_conv_kernel_dim"`
	KeyHeads   int `setting:"linear_num_key_heads"`
	KeyDepth   int `setting:"linear_key_head_dim"`
	ValueHeads int `setting:"linear_num_value_heads"`
	ValueDepth int `setting:"linear_value_head_dim"`
	Interval   int `setting:"full_attention_interval"`

	attends []bool // for each layer
	// tiles says that the value heads take the key heads in turn, and not in groups.
	tiles bool
}

// tiledValueHeads is no setting of transformers. It stands for the order in which a GGUF file has those heads.
const tiledValueHeads = "gguf.tiled_value_heads"

func readQwen35(s settings) qwen35 {
	c := qwen35{
		llama: llamaDefaults, Taps: 4, KeyHeads: 16, KeyDepth: 128, ValueHeads: 32, ValueDepth: 128, Interval: 4,
	}
	c.Vocabulary, c.Context = 248320, 32768
	c.Inner, c.Heads, c.Groups, c.Depth = 12288, 16, 4, 256
	c.rotaryShare = 0.25
	c.llama = c.read(s)
	s.read(&c)
	c.MLPBias = false
	c.normsHeads = true
	c.centresNorms = true
	c.tiles = lookUp(s, tiledValueHeads, false)
	c.attends = s.attendingLayers(c.Layers, "linear_attention", func(i int) bool { return (i+1)%c.Interval == 0 })
	if c.ValueHeads%c.KeyHeads != 0 {
		graph.Failf("%d linear_num_value_heads do not divide among %d key heads", c.ValueHeads, c.KeyHeads)
	}
	return c
}

func (c qwen35) forward(m module, b layers.Batch) value {
	return c.vocabulary(m).Logits(c.states(m, b))
}

func (c qwen35) states(m module, b layers.Batch) value {
	x := c.vocabulary(m).Embed(b.IDs())
	x = decoderLayers(m.In("layers"), b, x, c.Layers, qwen35Layer{c.layer(m, b), c})
	return c.norm(m.In("norm"), x)
}

type qwen35Layer struct {
	llamaLayer
	hybrid qwen35
}

func (c qwen35Layer) attention(layer module, b layers.Batch, x value, index int) value {
	x = c.norm(layer.In("input_layernorm"), x)
	if !c.hybrid.attends[index] {
		return c.hybrid.deltaNet(layer.In("linear_attn"), b, x)
	}
	m := layer.In("self_attn")
	qkv := m.ProjectAll(x, c.InputBias,
		layers.Projection{Name: "q_proj", Outputs: 2 * c.Heads * c.Depth},
		layers.Projection{Name: "k_proj", Outputs: c.Groups * c.Depth},
		layers.Projection{Name: "v_proj", Outputs: c.Groups * c.Depth})
	// Each head has its query, and then its gate.
	halves := m.Split(m.SplitHeads(qkv[0], c.Heads), c.Depth, c.Depth)
	qkv[0] = m.JoinHeads(halves[0])
	gate := m.Apply(ops.Sigmoid, m.JoinHeads(halves[1]))
	return m.In("o_proj").Project(m.Mul(c.attend(m, b, qkv, index), gate), c.Width, c.OutputBias)
}

func (c qwen35) deltaNet(m module, b layers.Batch, x value) value {
	keys, values := c.KeyHeads*c.KeyDepth, c.ValueHeads*c.ValueDepth
	projected := m.ProjectAll(m.ZeroPadding(b, x), false,
		layers.Projection{Name: "in_proj_qkv", Outputs: 2*keys + values},
		layers.Projection{Name: "in_proj_z", Outputs: values},
		layers.Projection{Name: "in_proj_b", Outputs: c.ValueHeads},
		layers.Projection{Name: "in_proj_a", Outputs: c.ValueHeads})
	convolved := m.Op(c.Activation, m.In("conv1d").CausalConv(b, projected[0], c.Taps, false))
	qkv := m.Split(convolved, keys, keys, values)
	q := withLength(m, m.SplitHeads(qkv[0], c.KeyHeads), layers.UsualScale(c.KeyDepth))
	k := withLength(m, m.SplitHeads(qkv[1], c.KeyHeads), 1)
	v := m.SplitHeads(qkv[2], c.ValueHeads)
	if c.tiles {
		repeats := slices.Repeat([]int{1}, q.Rank())
		repeats[q.Rank()-2] = c.ValueHeads / c.KeyHeads
		q = m.Op(ops.Tile{}, q, ops.Ints(repeats...))
		k = m.Op(ops.Tile{}, k, ops.Ints(repeats...))
	}

	rates := m.Apply(ops.Sigmoid, projected[2])
	steps := m.Apply(ops.Softplus, m.Add(projected[3], m.Weight("dt_bias", c.ValueHeads)))
	slopes := m.Apply(ops.Neg, m.Apply(ops.Exp, m.Weight("A_log", c.ValueHeads)))
	decays := m.Apply(ops.Exp, m.Mul(steps, slopes))

	recalled := m.In("norm").RMSNorm(m.DeltaRule(b, q, k, v, decays, rates), c.Epsilon)
	gated := m.Mul(m.JoinHeads(recalled), m.Apply(ops.Silu, projected[1]))
	return m.In("out_proj").Project(gated, c.Width, false)
}

// withLength gives each head some Euclidean length, which is an RMS norm but for the root of its depth.
func withLength(m module, heads value, length float64) value {
	const epsilon = 1e-6
	depth := float64(layers.Width(heads))
	return m.Scale(m.Op(ops.Norm{Axes: 1, Epsilon: epsilon / depth, RMS: true}, heads), length/math.Sqrt(depth))
}
