package models

import (
	"cmp"
	"strings"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/models/layers"
	"github.com/skiff/skiff/internal/ops"
)

func init() { addEncoder("nomic_bert", "nomic_bert", readNomicBERT) }

// nomicBERT is Nussbaum et al., "Nomic Embed: Training a Reproducible Long Context Text Embedder" (2024):
// BERT with rotary positions, gated feed-forward layers and no biases in its products.
//
// It was published with code of its own, before transformers had it. So a setting has two names, of
// which transformers' comes first, and so has a weight.
type nomicBERT struct {
	Vocabulary int       `setting:"vocab_size"`
	Types      int       `setting:"type_vocab_size,id"`
	Positions  int       `setting:"max_position_embeddings|n_positions"`
	Width      int       `setting:"hidden_size|n_embd"`
	Inner      int       `setting:"intermediate_size|n_inner"`
	Layers     int       `setting:"num_hidden_layers|n_layer,layers"`
	Heads      int       `setting:"num_attention_heads|n_head"`
	Depth      int       `setting:"head_dim"`
	Activation ops.Unary `setting:"hidden_act"`
	Epsilon    float64   `setting:"layer_norm_eps|layer_norm_epsilon"`
	Theta      float64   `setting:"rope_theta|rotary_emb_base"`

	Dropout          float64  `setting:"hidden_dropout_prob|resid_pdrop"`
	AttentionDropout float64  `setting:"attention_probs_dropout_prob|attn_pdrop"`
	HeadDropout      *float64 `setting:"classifier_dropout"` // Dropout, by default

	rope    rope
	stretch layers.Stretch
}

// nomicFixed are the settings with which the published code is another network than transformers'.
type nomicFixed struct {
	IsCausal       bool    `setting:"is_causal,fixed"`
	Causal         bool    `setting:"causal,fixed"`
	NormsFirst     bool    `setting:"prenorm,fixed"`
	Parallel       bool    `setting:"parallel_block,fixed"`
	RMS            bool    `setting:"use_rms_norm,fixed"`
	InnerNorm      bool    `setting:"norm_mlp,fixed"`
	AttentionBias  bool    `setting:"qkv_proj_bias,fixed"`
	UpBias         bool    `setting:"mlp_fc1_bias,fixed"`
	DownBias       bool    `setting:"mlp_fc2_bias,fixed"`
	RotatedShare   float64 `setting:"rotary_emb_fraction,fixed"`
	Interleaved    bool    `setting:"rotary_emb_interleaved,fixed"`
	RotatesByHead  bool    `setting:"rotary_head_dim,fixed"`
	Decay          float64 `setting:"rotary_emb_scale_base,fixed"`
	ExpertInterval float64 `setting:"moe_every_n_layers,fixed"`
}

// nomicGates are the activations by the published code's names for the gated layers that have them.
var nomicGates = map[string]string{"swiglu": "silu", "geglu": "gelu"}

func readNomicBERT(s settings) nomicBERT {
	c := nomicBERT{
		Vocabulary: 30528, Types: 2, Positions: 2048, Width: 768, Inner: 3072, Layers: 12, Heads: 12,
		Activation: activations["silu"], Epsilon: 1e-12, Theta: 1000,
	}
	s.read(&nomicFixed{RotatedShare: 1})
	if s.has("n_embd") && !s.has("hidden_size") {
		c.Epsilon, c.Theta = 1e-5, 10000
		for _, key := range []string{
			"activation_function", "rotary_emb_fraction", "qkv_proj_bias", "mlp_fc1_bias", "mlp_fc2_bias",
		} {
			if !s.has(key) {
				s.refusef("the setting %s is left out, and its default is not supported", key)
			}
		}
	}
	if s.has("activation_function") {
		gate, known := nomicGates[lookUp(s, "activation_function", "")]
		if !known {
			s.refuse("activation_function")
		}
		c.Activation = activations[gate]
	}
	s.read(&c)
	if lookUp(s, "num_heads_kv", c.Heads) != c.Heads {
		s.refuse("num_heads_kv")
	}
	c.Depth = cmp.Or(c.Depth, c.Width/c.Heads)
	c.readRope(s)
	return c
}

func (c *nomicBERT) readRope(s settings) {
	parameters := lookUp(s, "rope_scaling", lookUp[settings](s, "rope_parameters", nil))
	switch {
	case parameters == nil:
		c.stretch.Factor = lookUp(s, "rotary_scaling_factor", 0.0)
		c.stretch.Context = within("max_trained_positions", lookUp(s, "max_trained_positions", 2048), 1, maxSize)
	case lookUp(parameters, "rope_type", lookUp(parameters, "type", "")) == "dynamic":
		c.stretch = layers.Stretch{Factor: lookUp(parameters, "factor", 1.0), Context: c.Positions}
		parameters.set("rope_type", "default")
	}
	c.rope = readEncoderRope(parameters, c.Theta, c.Positions)
	if c.stretch.Factor < 0 || c.stretch.Factor > 0 && c.Depth <= 2 {
		graph.Failf("rotary positions cannot be scaled by %v for a head_dim of %d", c.stretch.Factor, c.Depth)
	}
}

// hasNomicCode reports whether all the code that auto_map names is that which [nomicBERT] stands for.
func (s settings) hasNomicCode() bool {
	if s.modelType() != "nomic_bert" {
		return false
	}
	for _, class := range lookUp[map[string]string](s, "auto_map", nil) {
		if !strings.Contains(class, "_hf_nomic_bert.NomicBert") {
			return false
		}
	}
	return true
}

// nomicNames are the paths of modules, those after the first two within a layer.
type nomicNames struct {
	embeddingNorm, layers string
	// joined is the one module for the queries, the keys and the values, or "" if each has its own.
	joined, output, attentionNorm   string
	gate, up, down, feedForwardNorm string
}

var (
	nomicPublishedNames = nomicNames{
		embeddingNorm: "emb_ln", layers: "encoder.layers",
		joined: "attn.Wqkv", output: "attn.out_proj", attentionNorm: "norm1",
		gate: "mlp.fc12", up: "mlp.fc11", down: "mlp.fc2", feedForwardNorm: "norm2",
	}
	nomicTransformersNames = nomicNames{
		embeddingNorm: "embeddings.LayerNorm", layers: "layers",
		output: "self_attn.o_proj", attentionNorm: "post_attention_layernorm",
		gate: "mlp.gate_proj", up: "mlp.up_proj", down: "mlp.down_proj", feedForwardNorm: "post_mlp_layernorm",
	}
)

// base returns the module of the encoder, which has a prefix of its own under the published code's heads.
func (nomicBERT) base(m module) module {
	if m.Has("bert.emb_ln.weight") {
		return m.In("bert")
	}
	return m
}

func (c nomicBERT) forward(m module, b layers.WholeTexts, h head) {
	states := c.states(m, b)
	if h.class != sequenceClassifier {
		h.addTokenOutputs(m, b, states)
		return
	}
	pooled := pool(c.base(m).In("pooler"), b, states)
	m.Output("logits", m.In("classifier").Linear(m.Dropout(pooled, *cmp.Or(c.HeadDropout, &c.Dropout)), h.labels))
}

func (c nomicBERT) predictor(m module) predictor {
	isBiased := m.Has("cls.predictions.transform.dense.bias") // by transformers, and not by the published code
	return predictor{
		dense: "cls.predictions.transform.dense", norm: "cls.predictions.transform.layer_norm",
		decoder: "cls.predictions.decoder", biasOwner: "cls.predictions",
		embeddings: c.base(m).In("embeddings.word_embeddings").Origin,
		vocabulary: c.Vocabulary, width: c.Width, activation: c.Activation, epsilon: c.Epsilon,
		noDenseBias: !isBiased, noDecoderBias: !isBiased,
	}
}

func (c nomicBERT) states(m module, b layers.WholeTexts) value {
	m = c.base(m)
	names := nomicTransformersNames
	if m.Has("emb_ln.weight") {
		names = nomicPublishedNames
	}
	rotation := c.rotation(m.In("rotary_emb"), b)
	x := m.In(names.embeddingNorm).LayerNorm(c.embed(m.In("embeddings"), b), c.Epsilon)
	x = m.Dropout(x, c.Dropout)
	for i := range c.Layers {
		layer := m.In(names.layers, i)
		attended := layer.Dropout(c.attention(layer, names, b, rotation, x), c.Dropout)
		x = layer.In(names.attentionNorm).LayerNorm(layer.Add(attended, x), c.Epsilon)
		fed := layer.Dropout(c.feedForward(layer, names, x), c.Dropout)
		x = layer.In(names.feedForwardNorm).LayerNorm(layer.Add(fed, x), c.Epsilon)
	}
	return x
}

func (c nomicBERT) rotation(m module, b layers.WholeTexts) layers.Rotation {
	if c.stretch.Factor == 0 {
		return c.rope.rotation(m, b, c.Depth)
	}
	points := len(c.rope.frequencies(c.Depth))
	return m.StretchedRotation(b, c.stretch, c.rope.Theta, points)
}

func (c nomicBERT) embed(m module, b layers.Batch) value {
	words := m.In("word_embeddings").Embedding(b.IDs(), c.Vocabulary, c.Width)
	if c.Types == 0 {
		return words
	}
	return m.Add(words, m.In("token_type_embeddings").Embedding(b.TypeIDs(), c.Types, c.Width))
}

func (c nomicBERT) attention(m module, names nomicNames, b layers.Batch, r layers.Rotation, x value) value {
	width := c.Heads * c.Depth
	var projections []value
	if names.joined != "" {
		projections = m.Split(m.In(names.joined).Project(x, 3*width, false), width, width, width)
	} else {
		of := func(name string) layers.Projection { return layers.Projection{Name: name, Outputs: width} }
		projections = m.In("self_attn").ProjectAll(x, false, of("q_proj"), of("k_proj"), of("v_proj"))
	}
	attention := layers.Bidirectional(width, c.Heads).WithDropout(c.AttentionDropout)
	attended := attendWithRotation(m, b, attention, r, projections, c.Heads)
	return m.In(names.output).Project(attended, c.Width, false)
}

func (c nomicBERT) feedForward(m module, names nomicNames, x value) value {
	gate := m.Op(c.Activation, m.In(names.gate).Project(x, c.Inner, false))
	gated := m.Mul(gate, m.In(names.up).Project(x, c.Inner, false))
	return m.In(names.down).Project(gated, c.Width, false)
}
