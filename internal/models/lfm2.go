package models

import (
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/models/layers"
	"github.com/skiff/skiff/internal/ops"
)

func init() { addDecoder("lfm2", "model", "ForCausalLM", readLFM2) }

// lfm2 is from the "LFM2 Technical Report" (Liquid AI, 2025): Llama, with a short
// gated convolution in place of attention in most layers.
type lfm2 struct {
	llama
	NormEpsilon   float64 `setting:"norm_eps"`
	Taps          int     `setting:"conv_L_cache"`
	ConvBias      bool    `setting:"conv_bias"`
	AdjustsInner  bool    `setting:"block_auto_adjust_ff_dim"`
	InnerFactor   float64 `setting:"block_ffn_dim_multiplier"`
	InnerMultiple int     `setting:"block_multiple_of"`

	attends []bool // for each layer
}

func readLFM2(s settings) lfm2 {
	c := lfm2{llama: llamaDefaults, NormEpsilon: 1e-5, Taps: 3, AdjustsInner: true, InnerFactor: 1, InnerMultiple: 256}
	c.Vocabulary, c.Context = 65536, 128000
	c.Width, c.Inner, c.Groups = 2560, 12288, 8
	c.Theta, c.Tied = 1e6, true
	c.llama = c.read(s)
	s.read(&c)
	c.Tied = lookUp(s, "tie_embedding", c.Tied)
	c.Inner = within("block_ff_dim", lookUp(s, "block_ff_dim", c.Inner), 1, maxSize)
	if c.AdjustsInner {
		c.Inner = 2 * c.Inner / 3
	}
	if c.AdjustsInner && !s.isNull("block_ffn_dim_multiplier") {
		scaled := within("the inner size", int(min(c.InnerFactor*float64(c.Inner), maxSize+1)), 1, maxSize)
		c.Inner = generic.RoundUp(scaled, c.InnerMultiple)
	}
	attending := lookUp(s, "full_attn_idxs", ops.Sequence(c.Layers))
	c.attends = s.attendingLayers(c.Layers, "conv", func(i int) bool { return slices.Contains(attending, i) })
	return c
}

func (c lfm2) forward(m module, b layers.Batch) value { return c.vocabulary(m).Logits(c.states(m, b)) }

func (c lfm2) states(m module, b layers.Batch) value {
	x := c.vocabulary(m).Embed(b.IDs())
	x = decoderLayers(m.In("layers"), b, x, c.Layers, lfm2Layer{c, c.layer(m, b).rotation})
	return m.In("embedding_norm").RMSNorm(x, c.NormEpsilon)
}

type lfm2Layer struct {
	lfm2
	rotation layers.Rotation
}

func (c lfm2Layer) attention(layer module, b layers.Batch, x value, index int) value {
	x = layer.In("operator_norm").RMSNorm(x, c.NormEpsilon)
	if !c.attends[index] {
		return c.shortConv(layer.In("conv"), b, x)
	}
	m := layer.In("self_attn")
	qkv := m.ProjectAll(x, false,
		layers.Projection{Name: "q_proj", Outputs: c.Heads * c.Depth},
		layers.Projection{Name: "k_proj", Outputs: c.Groups * c.Depth},
		layers.Projection{Name: "v_proj", Outputs: c.Groups * c.Depth})
	q := m.In("q_layernorm").RMSNorm(m.SplitHeads(qkv[0], c.Heads), c.NormEpsilon)
	k := m.In("k_layernorm").RMSNorm(m.SplitHeads(qkv[1], c.Groups), c.NormEpsilon)
	v := m.SplitHeads(qkv[2], c.Groups)
	q = m.Rotate(q, c.rotation)
	k = m.Rotate(k, c.rotation)
	attended := b.Attend(m, layers.Attention{Scale: c.scale, Causal: true}, q, k, v)
	return m.In("out_proj").Project(attended, c.Width, false)
}

func (c lfm2Layer) shortConv(m module, b layers.Batch, x value) value {
	projected := m.In("in_proj").Project(m.ZeroPadding(b, x), 3*c.Width, c.ConvBias)
	parts := m.Split(projected, c.Width, c.Width, c.Width)
	inputGate, outputGate, signal := parts[0], parts[1], parts[2]
	convolved := m.In("conv").CausalConv(b, m.Mul(inputGate, signal), c.Taps, c.ConvBias)
	return m.In("out_proj").Project(m.Mul(outputGate, convolved), c.Width, c.ConvBias)
}

func (c lfm2Layer) feedForward(layer module, x value) value {
	m := layer.In("feed_forward")
	x = layer.In("ffn_norm").RMSNorm(x, c.NormEpsilon)
	both := m.ProjectAll(x, false,
		layers.Projection{Name: "w1", Outputs: c.Inner},
		layers.Projection{Name: "w3", Outputs: c.Inner})
	return m.In("w2").Project(m.Mul(m.Apply(ops.Silu, both[0]), both[1]), c.Width, false)
}

// attendingLayers reports for each layer whether it has attention, and not the one other type that a hybrid has.
func (s settings) attendingLayers(count int, other string, usually func(layer int) bool) []bool {
	if !s.has("layer_types") {
		return generic.Map(ops.Sequence(count), usually)
	}
	types := lookUp[[]string](s, "layer_types", nil)
	isUnknown := func(kind string) bool { return kind != other && kind != "full_attention" }
	if len(types) != count || slices.ContainsFunc(types, isUnknown) {
		s.refuse("layer_types")
	}
	return generic.Map(types, func(kind string) bool { return kind != other })
}
