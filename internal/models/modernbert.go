package models

import (
	"maps"
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/models/layers"
	"github.com/skiff/skiff/internal/ops"
)

func init() { addEncoder("modernbert", "model", readModernBERT) }

// modernBERT is Warner et al., "Smarter, Better, Faster, Longer" (2024). Its norms come first, its positions
// are rotary, its feed-forward layers are gated, and most of its layers attend only to nearby tokens.
type modernBERT struct {
	Vocabulary int       `setting:"vocab_size"`
	Positions  int       `setting:"max_position_embeddings"`
	Width      int       `setting:"hidden_size"`
	Inner      int       `setting:"intermediate_size"`
	Layers     int       `setting:"num_hidden_layers,layers"`
	Heads      int       `setting:"num_attention_heads"`
	Activation ops.Unary `setting:"hidden_activation"`
	Epsilon    float64   `setting:"norm_eps"`
	IsCausal   bool      `setting:"is_causal,fixed"`

	NormBias      bool `setting:"norm_bias"`
	AttentionBias bool `setting:"attention_bias"`
	InnerBias     bool `setting:"mlp_bias"`

	// Span is how many other tokens a local layer sees, half on each side.
	Span        int      `setting:"local_attention,id"`
	GlobalEvery int      `setting:"global_attn_every_n_layers"`
	LayerTypes  []string `setting:"layer_types"`

	Pooling        string    `setting:"classifier_pooling"`
	HeadActivation ops.Unary `setting:"classifier_activation"`
	HeadBias       bool      `setting:"classifier_bias"`
	DecoderBias    bool      `setting:"decoder_bias"`

	EmbeddingDropout float64 `setting:"embedding_dropout"`
	AttentionDropout float64 `setting:"attention_dropout"`
	InnerDropout     float64 `setting:"mlp_dropout"`
	HeadDropout      float64 `setting:"classifier_dropout"`

	globalRope, localRope rope
}

func readModernBERT(s settings) modernBERT {
	c := modernBERT{
		Vocabulary: 50368, Positions: 8192, Width: 768, Inner: 1152, Layers: 22, Heads: 12,
		Activation: activations["gelu"], Epsilon: 1e-5, Span: 128, GlobalEvery: 3,
		Pooling: "cls", HeadActivation: activations["gelu"], DecoderBias: true,
	}
	s.read(&c)
	if s.has("sliding_window") {
		c.Span = 2 * within("sliding_window", lookUp(s, "sliding_window", 0), 0, maxSize)
	}
	if c.Pooling != "cls" && c.Pooling != "mean" {
		s.refuse("classifier_pooling")
	}
	if lookUp(s, "head_dim", c.Width/c.Heads) != c.Width/c.Heads {
		s.refuse("head_dim")
	}
	if c.LayerTypes != nil && len(c.LayerTypes) != c.Layers {
		graph.Failf("layer_types has %d elements, want one for each of %d layers", len(c.LayerTypes), c.Layers)
	}
	isUnknown := func(kind string) bool { return kind != fullAttention && kind != slidingAttention }
	if slices.ContainsFunc(c.LayerTypes, isUnknown) {
		s.refuse("layer_types")
	}
	globalTheta := lookUp(s, "global_rope_theta", 160000.0)
	localTheta := lookUp(s, "local_rope_theta", 10000.0)
	if string(s["local_rope_theta"]) == "null" {
		localTheta = globalTheta
	}
	c.globalRope = c.readRope(s, fullAttention, globalTheta)
	c.localRope = c.readRope(s, slidingAttention, localTheta)
	return c
}

// readRope returns that of one type of layer.
func (c modernBERT) readRope(s settings, layerType string, theta float64) rope {
	parameters := settings{}
	maps.Copy(parameters, lookUp[settings](lookUp[settings](s, "rope_parameters", nil), layerType, nil))
	maps.Copy(parameters, lookUp[settings](s, "rope_scaling", nil))
	return readEncoderRope(parameters, theta, c.Positions)
}

func (c modernBERT) isLocal(layer int) bool {
	if c.LayerTypes != nil {
		return c.LayerTypes[layer] == slidingAttention
	}
	return layer%c.GlobalEvery != 0
}

func (c modernBERT) forward(m module, b layers.WholeTexts, h head) {
	x := c.states(m, b)
	switch {
	case slices.Contains(stateHeads, h.class):
		m.Output("last_hidden_state", x)
		return
	case h.class == sequenceClassifier && c.Pooling == "mean":
		x = b.Mean(m.In("head"), x)
	case h.class == sequenceClassifier:
		x = b.First(m.In("head"), x)
	}
	x = m.Dropout(c.predictor(m).transform(m, x), c.HeadDropout)
	if h.class == answerFinder {
		addAnswerOutputs(m.In("classifier"), x)
		return
	}
	m.Output("logits", m.In("classifier").Linear(x, h.labels))
}

func (c modernBERT) predictor(module) predictor {
	return predictor{
		dense: "head.dense", norm: "head.norm", decoder: "decoder", embeddings: "embeddings.tok_embeddings",
		vocabulary: c.Vocabulary, width: c.Width, activation: c.HeadActivation, epsilon: c.Epsilon,
		noDenseBias: !c.HeadBias, noNormBias: !c.NormBias, noDecoderBias: !c.DecoderBias,
	}
}

func (c modernBERT) states(m module, b layers.WholeTexts) value {
	global := layers.Bidirectional(c.Width, c.Heads).WithDropout(c.AttentionDropout)
	local := global
	local.Window = c.Span/2 + 1
	globalRotation := c.globalRope.rotation(m.In("rotary_emb"), b, c.Width/c.Heads)
	localRotation := c.localRope.rotation(m.In("rotary_emb"), b, c.Width/c.Heads)

	x := m.In("embeddings.tok_embeddings").Embedding(b.IDs(), c.Vocabulary, c.Width)
	x = m.Dropout(c.norm(m.In("embeddings.norm"), x), c.EmbeddingDropout)
	for i := range c.Layers {
		layer := m.In("layers", i)
		attention, rotation := global, globalRotation
		if c.isLocal(i) {
			attention, rotation = local, localRotation
		}
		normed := x // the first layer's input has just been through a norm
		if i > 0 {
			normed = c.norm(layer.In("attn_norm"), x)
		}
		x = layer.Add(c.attention(layer.In("attn"), b, attention, rotation, normed), x)
		x = layer.Add(c.feedForward(layer.In("mlp"), c.norm(layer.In("mlp_norm"), x)), x)
	}
	return c.norm(m.In("final_norm"), x)
}

func (c modernBERT) norm(m module, x value) value { return m.Normalize(x, c.Epsilon, c.NormBias) }

func (c modernBERT) attention(m module, b layers.Batch, a layers.Attention, r layers.Rotation, x value) value {
	joined := m.In("Wqkv").Project(x, 3*c.Width, c.AttentionBias)
	attended := attendWithRotation(m, b, a, r, m.Split(joined, c.Width, c.Width, c.Width), c.Heads)
	return m.Dropout(m.In("Wo").Project(attended, c.Width, c.AttentionBias), c.AttentionDropout)
}

func (c modernBERT) feedForward(m module, x value) value {
	halves := m.Split(m.In("Wi").Project(x, 2*c.Inner, c.InnerBias), c.Inner, c.Inner)
	gated := m.Mul(m.Op(c.Activation, halves[0]), halves[1])
	return m.In("Wo").Project(m.Dropout(gated, c.InnerDropout), c.Width, c.InnerBias)
}
