package models

import (
	"math"

	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/models/layers"
	"github.com/skiff/skiff/internal/ops"
)

func init() {
	heads := []string{conditionalGenerator, noHead, sequenceClassifier, answerFinder}
	add("bart", architecture{base: "model", heads: heads, generates: true, hasTwoHalves: true, build: buildBart})
}

// bart is Lewis et al., "BART: Denoising Sequence-to-Sequence Pre-training for Natural Language Generation,
// Translation, and Comprehension" (2019): learned positions, and a layer norm after each part of a layer.
type bart struct {
	Vocabulary       int       `setting:"vocab_size"`
	Positions        int       `setting:"max_position_embeddings"`
	Width            int       `setting:"hidden_size|d_model"`
	EncoderLayers    int       `setting:"num_hidden_layers|encoder_layers,layers"`
	EncoderHeads     int       `setting:"num_attention_heads|encoder_attention_heads"`
	EncoderInner     int       `setting:"encoder_ffn_dim"`
	DecoderLayers    int       `setting:"decoder_layers,layers"`
	DecoderHeads     int       `setting:"decoder_attention_heads"`
	DecoderInner     int       `setting:"decoder_ffn_dim"`
	Activation       ops.Unary `setting:"activation_function"`
	ScalesEmbeddings bool      `setting:"scale_embedding"`
	Tied             bool      `setting:"tie_word_embeddings"`
	Start            int       `setting:"decoder_start_token_id,id"`
	HeadDropout      float64   `setting:"classifier_dropout"`
	IsDecoder        bool      `setting:"is_decoder,fixed"`
	bartDropouts
}

// bartDropouts are the settings of dropout that BART and Whisper share.
type bartDropouts struct {
	Dropout          float64 `setting:"dropout"`
	AttentionDropout float64 `setting:"attention_dropout"`
	InnerDropout     float64 `setting:"activation_dropout"`
}

func (d bartDropouts) attention(depth int, causal bool) layers.Attention {
	return layers.Attention{Scale: layers.UsualScale(depth), Causal: causal, Dropout: d.AttentionDropout}
}

var bartDefaults = bart{
	Vocabulary: 50265, Positions: 1024, Width: 1024, Activation: activations["gelu"], Tied: true, Start: 2,
	EncoderLayers: 12, EncoderHeads: 16, EncoderInner: 4096, DecoderLayers: 12, DecoderHeads: 16, DecoderInner: 4096,
	bartDropouts: bartDropouts{Dropout: 0.1},
}

const (
	bartEpsilon = 1e-5
	// bartFirstPosition is the row of the table of positions that a text's first token has.
	bartFirstPosition = 2
	bartEndToken      = 2
	bartLabels        = 3
)

func buildBart(s settings, h head, build graphBuilder) *format.Model {
	c := bartDefaults
	s.read(&c)
	if s.has("is_causal") {
		s.refuse("is_causal")
	}
	for _, heads := range []int{c.EncoderHeads, c.DecoderHeads} {
		if c.Width%heads != 0 {
			graph.Failf("a d_model of %d does not divide into %d heads", c.Width, heads)
		}
	}
	within("decoder_layers", c.DecoderLayers, 1, maxLayers)
	if h.class == conditionalGenerator {
		return buildEncoderDecoder(c, build)
	}
	if !s.has("id2label") && !s.has("num_labels") {
		h.labels = bartLabels
	}
	return buildForWholeTexts(build, func(m module, b layers.WholeTexts) {
		// The decoder reads the encoder's own text, one token behind.
		states := c.decode(m, m.Shifted(b, c.Start), layers.Encoded{Texts: b, States: c.encode(m, b)})
		if h.class != sequenceClassifier {
			h.addTokenOutputs(m, b, states)
			return
		}
		last := m.In("the last eos_token_id of each text").AtLast(b, states, lookUp(s, "eos_token_id", bartEndToken))
		m.Output("logits", c.classify(m.In("classification_head"), last, h.labels))
	})
}

func (c bart) context() int { return c.Positions }

func (c bart) encode(m module, b layers.Batch) value {
	x := c.embed(m, "encoder", b)
	for i := range c.EncoderLayers {
		layer := m.In("encoder.layers", i)
		x = c.selfAttention(layer, b, x, c.EncoderHeads, false)
		x = c.feedForward(layer, x, c.EncoderInner)
	}
	return x
}

func (c bart) decode(m module, b layers.Batch, source layers.Source) value {
	x := c.embed(m, "decoder", b)
	for i, project := range c.crossAttentions(m) {
		layer := m.In("decoder.layers", i)
		x = c.selfAttention(layer, b, x, c.DecoderHeads, true)
		x = c.crossAttention(layer, source, project, x)
		x = c.feedForward(layer, x, c.DecoderInner)
	}
	return x
}

func (c bart) embed(root module, half string, b layers.Batch) value {
	m := root.In(half)
	x := m.In("embed_tokens").TiedTo(sharedEmbeddings(root)).Embedding(b.IDs(), c.Vocabulary, c.Width)
	if c.ScalesEmbeddings {
		x = m.Scale(x, math.Sqrt(float64(c.Width)))
	}
	rows := m.Add(b.Positions(), ops.Int(bartFirstPosition))
	learned := m.In("embed_positions").Embedding(rows, c.Positions+bartFirstPosition, c.Width)
	return m.Dropout(m.In("layernorm_embedding").LayerNorm(m.Add(x, learned), bartEpsilon), c.Dropout)
}

func (c bart) selfAttention(layer module, b layers.Batch, x value, heads int, causal bool) value {
	m := layer.In("self_attn")
	depth := c.Width / heads
	qkv := projectHeads(m, x, true, heads, depth, "q_proj", "k_proj", "v_proj")
	attended := b.Attend(m, c.attention(depth, causal), qkv[0], qkv[1], qkv[2])
	y := m.In("out_proj").Linear(attended, c.Width)
	return layer.In("self_attn_layer_norm").LayerNorm(m.Add(m.Dropout(y, c.Dropout), x), bartEpsilon)
}

func (c bart) crossAttentions(m module) (projectors []layers.Projector) {
	for i := range c.DecoderLayers {
		attention := m.In("decoder.layers", i, "encoder_attn")
		projectors = append(projectors, func(states value) (k, v value) {
			kv := projectHeads(attention, states, true, c.DecoderHeads, c.Width/c.DecoderHeads, "k_proj", "v_proj")
			return kv[0], kv[1]
		})
	}
	return projectors
}

func (c bart) crossAttention(layer module, source layers.Source, project layers.Projector, x value) value {
	m := layer.In("encoder_attn")
	q := m.SplitHeads(m.In("q_proj").Linear(x, c.Width), c.DecoderHeads)
	attended := source.CrossAttend(m, c.attention(c.Width/c.DecoderHeads, false), q, project)
	y := m.In("out_proj").Linear(attended, c.Width)
	return layer.In("encoder_attn_layer_norm").LayerNorm(m.Add(m.Dropout(y, c.Dropout), x), bartEpsilon)
}

func (c bart) feedForward(m module, x value, width int) value {
	inner := m.Op(c.Activation, m.In("fc1").Linear(x, width))
	y := m.In("fc2").Linear(m.Dropout(inner, c.InnerDropout), c.Width)
	return m.In("final_layer_norm").LayerNorm(m.Add(m.Dropout(y, c.Dropout), x), bartEpsilon)
}

func (c bart) logits(m module, states value) value {
	vocabulary := layers.NewVocabulary(sharedEmbeddings(m), m.In("lm_head"), c.Vocabulary, c.Width, c.Tied)
	logits := vocabulary.Logits(states)
	if !m.Has("final_logits_bias") {
		return logits
	}
	return m.Add(logits, m.Squeeze(m.Weight("final_logits_bias", 1, c.Vocabulary), 0))
}

func (c bart) classify(m module, x value, labels int) value {
	pooled := m.Apply(ops.Tanh, m.In("dense").Linear(m.Dropout(x, c.HeadDropout), c.Width))
	return m.In("out_proj").Linear(m.Dropout(pooled, c.HeadDropout), labels)
}
