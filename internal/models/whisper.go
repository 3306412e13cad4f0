package models

import (
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/models/layers"
	"github.com/skiff/skiff/internal/ops"
)

func init() {
	heads := []string{conditionalGenerator}
	add("whisper", architecture{base: "model", heads: heads, listens: true, build: buildWhisper})
}

// whisper is Radford et al., "Robust Speech Recognition via Large-Scale Weak Supervision" (2022): two
// convolutions over a log-mel spectrogram, and an encoder-decoder with a layer norm before each part of a layer.
type whisper struct {
	Vocabulary      int       `setting:"vocab_size"`
	Mels            int       `setting:"num_mel_bins"`
	SourcePositions int       `setting:"max_source_positions"`
	Positions       int       `setting:"max_target_positions"`
	Width           int       `setting:"hidden_size|d_model"`
	EncoderLayers   int       `setting:"encoder_layers,layers"`
	EncoderHeads    int       `setting:"encoder_attention_heads"`
	EncoderInner    int       `setting:"encoder_ffn_dim"`
	DecoderLayers   int       `setting:"decoder_layers,layers"`
	DecoderHeads    int       `setting:"decoder_attention_heads"`
	DecoderInner    int       `setting:"decoder_ffn_dim"`
	Activation      ops.Unary `setting:"activation_function"`
	Tied            bool      `setting:"tie_word_embeddings"`
	bartDropouts
}

var whisperDefaults = whisper{
	Vocabulary: 51865, Mels: 80, SourcePositions: 1500, Positions: 448, Width: 384,
	Activation: activations["gelu"], Tied: true,
	EncoderLayers: 4, EncoderHeads: 6, EncoderInner: 1536, DecoderLayers: 4, DecoderHeads: 6, DecoderInner: 1536,
}

const (
	whisperEpsilon = 1e-5
	// whisperStride is how many of the spectrogram's frames make one position.
	whisperStride = 2
)

func buildWhisper(s settings, _ head, build graphBuilder) *format.Model {
	c := whisperDefaults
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
	frames := whisperStride * c.SourcePositions

	model := build(func(m module) {
		source := layers.Encoded{Texts: layers.Padded{}, States: c.encode(m, m.Spectrograms(c.Mels, frames))}
		m.Output("logits", c.logits(m, c.decode(m, layers.NewPaddedTargets(m), source)))
	})
	encoder := build(func(m module) {
		b := layers.NewSounds(m, c.Mels, frames, c.SourcePositions)
		keepForDecoder(m, c, b, m.Reshape(c.encode(m, b.Spectrograms), -1, c.Width))
	})
	return withGeneration(model, encoder, c, build)
}

func (c whisper) context() int { return c.Positions }

// encode takes [windows, frames, mels].
func (c whisper) encode(root module, spectrograms value) value {
	m := root.In("encoder")
	x := c.convolve(m.In("conv1"), spectrograms, 1)
	x = c.convolve(m.In("conv2"), x, whisperStride)
	x = m.Add(x, m.In("embed_positions").Weight("weight", c.SourcePositions, c.Width))
	x = m.Dropout(x, c.Dropout)
	for i := range c.EncoderLayers {
		layer := m.In("layers", i)
		x = layer.Add(c.selfAttention(layer, layers.Padded{}, x, c.EncoderHeads, false), x)
		x = layer.Add(c.feedForward(layer, x, c.EncoderInner), x)
	}
	return m.In("layer_norm").LayerNorm(x, whisperEpsilon)
}

func (c whisper) convolve(m module, x value, stride int) value {
	const taps = 3
	window := ops.Window{Strides: []int{stride}, Pads: []int{taps / 2, taps / 2}}
	y := m.Op(ops.Conv{Window: window, Groups: 1}, x, m.Weight("weight", c.Width, layers.Width(x), taps))
	return m.Apply(ops.Gelu, m.Add(y, m.Weight("bias", c.Width)))
}

func (c whisper) decode(root module, b layers.Batch, source layers.Source) value {
	m := root.In("decoder")
	x := c.vocabulary(root).Embed(b.IDs())
	x = m.Add(x, m.In("embed_positions").Embedding(b.Positions(), c.Positions, c.Width))
	x = m.Dropout(x, c.Dropout)
	for i, project := range c.crossAttentions(root) {
		layer := m.In("layers", i)
		x = layer.Add(c.selfAttention(layer, b, x, c.DecoderHeads, true), x)
		x = layer.Add(c.crossAttention(layer, source, project, x), x)
		x = layer.Add(c.feedForward(layer, x, c.DecoderInner), x)
	}
	return m.In("layer_norm").LayerNorm(x, whisperEpsilon)
}

func (c whisper) selfAttention(layer module, b layers.Batch, x value, heads int, causal bool) value {
	m := layer.In("self_attn")
	x = layer.In("self_attn_layer_norm").LayerNorm(x, whisperEpsilon)
	q := m.SplitHeads(m.In("q_proj").Linear(x, c.Width), heads)
	k, v := c.keysAndValues(m, x, heads)
	attended := b.Attend(m, c.attention(c.Width/heads, causal), q, k, v)
	return m.Dropout(m.In("out_proj").Linear(attended, c.Width), c.Dropout)
}

// keysAndValues gives the keys no bias, since that would add the same to all of a query's scores.
func (c whisper) keysAndValues(m module, x value, heads int) (k, v value) {
	k = m.SplitHeads(m.In("k_proj").Project(x, c.Width, false), heads)
	v = m.SplitHeads(m.In("v_proj").Linear(x, c.Width), heads)
	return k, v
}

func (c whisper) crossAttentions(m module) (projectors []layers.Projector) {
	for i := range c.DecoderLayers {
		attention := m.In("decoder.layers", i, "encoder_attn")
		projectors = append(projectors, func(states value) (k, v value) {
			return c.keysAndValues(attention, states, c.DecoderHeads)
		})
	}
	return projectors
}

func (c whisper) crossAttention(layer module, source layers.Source, project layers.Projector, x value) value {
	m := layer.In("encoder_attn")
	x = layer.In("encoder_attn_layer_norm").LayerNorm(x, whisperEpsilon)
	q := m.SplitHeads(m.In("q_proj").Linear(x, c.Width), c.DecoderHeads)
	attended := source.CrossAttend(m, c.attention(c.Width/c.DecoderHeads, false), q, project)
	return m.Dropout(m.In("out_proj").Linear(attended, c.Width), c.Dropout)
}

func (c whisper) feedForward(m module, x value, width int) value {
	x = m.In("final_layer_norm").LayerNorm(x, whisperEpsilon)
	inner := m.Op(c.Activation, m.In("fc1").Linear(x, width))
	return m.Dropout(m.In("fc2").Linear(m.Dropout(inner, c.InnerDropout), c.Width), c.Dropout)
}

func (c whisper) vocabulary(m module) layers.Vocabulary {
	return layers.NewVocabulary(m.In("decoder.embed_tokens"), m.In("proj_out"), c.Vocabulary, c.Width, c.Tied)
}

func (c whisper) logits(m module, states value) value { return c.vocabulary(m).Logits(states) }
