package models

import (
	"maps"

	"github.com/skiff/skiff/internal/models/layers"
)

func init() { addDecoder("phi3", "model", "ForCausalLM", readPhi3) }

// phi3 is from the "Phi-3 Technical Report" (Abdin et al., 2024), and is Phi-4 too. It is Llama with the weights that
// share an input saved as one matrix, and may have a sliding window, LongRoPE, and heads that turn only in part.
type phi3 struct{ llama }

func readPhi3(s settings) phi3 {
	c := llamaDefaults
	c.Vocabulary = 32064
	c.Context = 4096
	c.Width = 3072
	c.Inner = 8192
	c.Epsilon = 1e-5
	c.rotaryShare = 1
	c = c.read(withPhi3Rope(s)).withoutBiases()
	if s.has("layer_types") { // transformers' cache would heed them, and its masks would not
		s.refuse("layer_types")
	}
	c.windows = s.layerWindows(c.Layers, s.slidingWindow(0), everyLayer)
	return phi3{c}
}

// withPhi3Rope returns settings that say in the usual way what Phi-3's say of its rope.
func withPhi3Rope(s settings) settings {
	s = maps.Clone(s)
	s.set("original_max_position_embeddings", lookUp(s, "original_max_position_embeddings", 4096))
	parameters := lookUp[settings](s, s.ropeKey(), nil)
	kind := lookUp(parameters, "rope_type", lookUp(parameters, "type", ""))
	if kind == "su" || kind == "yarn" { // the first releases called LongRoPE so
		parameters.set("rope_type", "longrope")
		s.set(s.ropeKey(), parameters)
	}
	return s
}

func (c phi3) forward(m module, b layers.Batch) value {
	return c.vocabulary(m).Logits(c.states(m, b))
}

func (c phi3) states(m module, b layers.Batch) value {
	x := c.vocabulary(m).Embed(b.IDs())
	x = decoderLayers(m.In("layers"), b, x, c.Layers, phi3Layer{c.layer(m, b)})
	return c.norm(m.In("norm"), x)
}

type phi3Layer struct{ llamaLayer }

func (c phi3Layer) attention(layer module, b layers.Batch, x value, index int) value {
	m := layer.In("self_attn")
	x = c.norm(layer.In("input_layernorm"), x)
	queries, keys := c.Heads*c.Depth, c.Groups*c.Depth
	qkv := m.Split(m.In("qkv_proj").Project(x, queries+2*keys, false), queries, keys, keys)
	return m.In("o_proj").Project(c.attend(m, b, qkv, index), c.Width, false)
}

func (c phi3Layer) feedForward(layer module, x value) value {
	m := layer.In("mlp")
	x = c.norm(layer.In("post_attention_layernorm"), x)
	both := m.Split(m.In("gate_up_proj").Project(x, 2*c.Inner, false), c.Inner, c.Inner)
	gated := m.Mul(m.Op(c.Activation, both[0]), both[1])
	return m.In("down_proj").Project(gated, c.Width, false)
}
