package models

import (
	"maps"
	"math"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/models/layers"
	"github.com/skiff/skiff/internal/ops"
)

func init() {
	addDecoder("gemma3_text", "model", "ForCausalLM", readGemma3)
	// The sizes from 4B up also see images. This is their language model alone.
	addDecoder("gemma3", "language_model.model", "ForConditionalGeneration", func(s settings) gemma3 {
		c := readGemma3(lookUp(s, "text_config", settings{}))
		c.Tied = lookUp(s, "tie_word_embeddings", true)
		c.LogitCap = 0 // this class of transformers does not apply it
		return c
	})
}

// gemma3 is from the "Gemma 3 Technical Report" (2025). It has a norm after each half of a layer as well as before,
// and most of its layers see only a window, with a rope of their own. EmbeddingGemma is the same, but bidirectional.
//
// Its config has an attn_logit_softcapping, which transformers does not apply.
type gemma3 struct {
	llama
	Gate         ops.Unary `setting:"hidden_activation"`
	ScoreDivisor float64   `setting:"query_pre_attn_scalar"` // its square root divides the scores
	LogitCap     float64   `setting:"final_logit_softcapping"`
	// Period is how often a layer sees the whole text, unless there are layer_types.
	Period        int  `setting:"sliding_window_pattern"`
	Bidirectional bool `setting:"use_bidirectional_attention"`

	localRope rope
}

var gemma3Defaults = gemma3{
	llama: llama{
		Vocabulary: 262208, Context: 131072, Width: 2304, Inner: 9216, Layers: 26, Heads: 8, Groups: 4, Depth: 256,
		Epsilon: 1e-6, Theta: 1e6, Tied: true, normsHeads: true, centresNorms: true,
	},
	Gate: activations["gelu_pytorch_tanh"], ScoreDivisor: 256, Period: 6,
}

func readGemma3(s settings) gemma3 {
	c := gemma3Defaults
	c.llama = c.read(withRopeOf(s, fullAttention))
	s.read(&c)
	if c.ScoreDivisor == 0 {
		graph.Failf("query_pre_attn_scalar is 0, want more")
	}
	c.Activation = c.Gate
	c.MLPBias = false
	c.scale = 1 / math.Sqrt(c.ScoreDivisor)
	c.bidirectional = c.Bidirectional
	c.localRope = readRope(withRopeOf(s, slidingAttention), lookUp(s, "rope_local_base_freq", 1e4), c.Context)

	window := s.slidingWindow(4096)
	if window == 0 {
		s.refuse("sliding_window")
	}
	if c.Bidirectional { // half of the window lies on each side of a token
		window = window/2 + 1
	}
	c.windows = s.layerWindows(c.Layers, window, func(i int) bool { return (i+1)%c.Period != 0 })
	return c
}

// withRopeOf returns settings whose one rope is that of a type of layer. The older rope_scaling is for full attention.
func withRopeOf(s settings, layerType string) settings {
	byType := lookUp[settings](s, "rope_parameters", nil)
	parameters := lookUp(byType, layerType, settings{})
	if layerType == fullAttention {
		maps.Copy(parameters, lookUp[settings](s, "rope_scaling", nil))
	}
	s = maps.Clone(s)
	s.set("rope_parameters", parameters)
	delete(s, "rope_scaling")
	delete(s, "original_max_position_embeddings") // transformers reads it for no type of layer
	if lookUp(parameters, "rope_type", lookUp(parameters, "type", "")) == "longrope" {
		s.refusef("the rope_type longrope is not supported for one type of layer")
	}
	return s
}

func (c gemma3) forward(m module, b layers.Batch) value {
	logits := c.vocabulary(m).Logits(c.states(m, b))
	if c.LogitCap == 0 {
		return logits
	}
	return m.Op(ops.Unary{Fn: ops.ScaledTanh, Alpha: c.LogitCap, Beta: 1 / c.LogitCap}, logits)
}

func (c gemma3) states(m module, b layers.Batch) value {
	x := m.Scale(c.vocabulary(m).Embed(b.IDs()), math.Sqrt(float64(c.Width)))
	halves := gemma3Layer{c.layer(m, b), c.localRope.rotation(m.In("rotary_emb_local"), b, c.Depth)}
	x = decoderLayers(m.In("layers"), b, x, c.Layers, halves)
	return c.norm(m.In("norm"), x)
}

type gemma3Layer struct {
	llamaLayer
	localRotation layers.Rotation
}

func (c gemma3Layer) attention(layer module, b layers.Batch, x value, index int) value {
	if c.windows[index] > 0 {
		c.rotation = c.localRotation
	}
	return c.norm(layer.In("post_attention_layernorm"), c.llamaLayer.attention(layer, b, x, index))
}

func (c gemma3Layer) feedForward(layer module, x value) value {
	x = c.norm(layer.In("pre_feedforward_layernorm"), x)
	x = c.gatedMLP(layer.In("mlp"), x)
	return c.norm(layer.In("post_feedforward_layernorm"), x)
}
