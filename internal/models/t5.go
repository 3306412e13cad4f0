package models

import (
	"math"
	"strings"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/models/layers"
	"github.com/skiff/skiff/internal/ops"
)

const (
	onlyEncoder = "EncoderModel"
	// oldGenerator is what the first checkpoints call a conditionalGenerator.
	oldGenerator = "WithLMHeadModel"
)

func init() {
	heads := []string{conditionalGenerator, oldGenerator, onlyEncoder, noHead}
	add("t5", architecture{base: "transformer", heads: heads, generates: true, hasTwoHalves: true, build: buildT5})
}

// t5 is Raffel et al., "Exploring the Limits of Transfer Learning with a Unified Text-to-Text Transformer" (2019):
// RMS norms, no biases in its products, and positions that only bias attention. Version 1.1 and Flan-T5 have a
// gated feed-forward layer, and a head of their own.
type t5 struct {
	Vocabulary    int     `setting:"vocab_size"`
	Width         int     `setting:"hidden_size|d_model"`
	Inner         int     `setting:"d_ff"`
	Heads         int     `setting:"num_attention_heads|num_heads"`
	Depth         int     `setting:"head_dim|d_kv"`
	EncoderLayers int     `setting:"num_hidden_layers|num_layers,layers"`
	DecoderLayers int     `setting:"num_decoder_layers|num_layers,layers"`
	Buckets       int     `setting:"relative_attention_num_buckets"`
	MaxDistance   int     `setting:"relative_attention_max_distance"`
	Epsilon       float64 `setting:"layer_norm_epsilon"`
	Dropout       float64 `setting:"dropout_rate"`
	// The next two follow from feed_forward_proj, unless they are stated.
	Activation   ops.Unary `setting:"dense_act_fn"`
	Gated        bool      `setting:"is_gated_act"`
	ScalesOutput bool      `setting:"scale_decoder_outputs|tie_word_embeddings"`
	IsDecoder    bool      `setting:"is_decoder,fixed"`
}

var t5Defaults = t5{
	Vocabulary: 32128, Width: 512, Inner: 2048, Heads: 8, Depth: 64, EncoderLayers: 6, DecoderLayers: 6,
	Buckets: 32, MaxDistance: 128, Epsilon: 1e-6, ScalesOutput: true, Dropout: 0.1,
}

// t5Context is a limit of our own, since relative positions set none. Other texts wait while one is encoded.
const t5Context = 8192

func readT5(s settings) t5 {
	c := t5Defaults
	name, gated := strings.CutPrefix(lookUp(s, "feed_forward_proj", "relu"), "gated-")
	if gated && name == "gelu" {
		name = "gelu_new"
	}
	activation, known := activations[name]
	if !known {
		s.refuse("feed_forward_proj")
	}
	c.Activation, c.Gated = activation, gated
	s.read(&c)
	if s.has("is_causal") {
		s.refuse("is_causal")
	}
	within("num_layers", c.EncoderLayers, 1, maxLayers)
	within("relative_attention_num_buckets", c.Buckets, 4, t5Context)
	within("relative_attention_max_distance", c.MaxDistance, c.Buckets/2+1, 8*t5Context)
	return c
}

func buildT5(s settings, h head, graph graphBuilder) *format.Model {
	c := readT5(s)
	if h.class == onlyEncoder {
		return buildForWholeTexts(graph, func(m module, b layers.WholeTexts) {
			m.Output("last_hidden_state", c.encode(m, b))
		})
	}
	within("num_decoder_layers", c.DecoderLayers, 1, maxLayers)
	if h.class == noHead {
		return graph(func(m module) { m.Output("last_hidden_state", decodePadded(m, c)) })
	}
	return buildEncoderDecoder(c, graph)
}

func (t5) context() int { return t5Context }

func (c t5) encode(root module, b layers.Batch) value {
	m := root.In("encoder")
	x := m.In("embed_tokens").TiedTo(sharedEmbeddings(root)).Embedding(b.IDs(), c.Vocabulary, c.Width)
	x = m.Dropout(x, c.Dropout)
	attention := c.attention(m, false)
	for i := range c.EncoderLayers {
		parts := m.In("block", i, "layer")
		x = parts.Add(x, parts.Dropout(c.selfAttention(parts.In(0), b, attention, x), c.Dropout))
		x = parts.Add(x, parts.Dropout(c.feedForward(parts.In(1), x), c.Dropout))
	}
	return m.Dropout(m.In("final_layer_norm").RMSNorm(x, c.Epsilon), c.Dropout)
}

func (c t5) decode(root module, b layers.Batch, source layers.Source) value {
	m := root.In("decoder")
	x := m.In("embed_tokens").TiedTo(sharedEmbeddings(root)).Embedding(b.IDs(), c.Vocabulary, c.Width)
	x = m.Dropout(x, c.Dropout)
	attention := c.attention(m, true)
	for i, project := range c.crossAttentions(root) {
		parts := m.In("block", i, "layer")
		x = parts.Add(x, parts.Dropout(c.selfAttention(parts.In(0), b, attention, x), c.Dropout))
		x = parts.Add(x, parts.Dropout(c.crossAttention(parts.In(1), source, project, x), c.Dropout))
		x = parts.Add(x, parts.Dropout(c.feedForward(parts.In(2), x), c.Dropout))
	}
	return m.Dropout(m.In("final_layer_norm").RMSNorm(x, c.Epsilon), c.Dropout)
}

// attention returns that of all the layers of one half, which share the bias of its first.
func (c t5) attention(half module, causal bool) layers.Attention {
	var buckets []int
	for distance := -c.MaxDistance; distance <= c.MaxDistance; distance++ {
		buckets = append(buckets, c.bucket(distance, causal))
	}
	m := half.In("block.0.layer.0.SelfAttention.relative_attention_bias")
	bias := m.Transpose(m.Embedding(ops.Ints(buckets...), c.Buckets, c.Heads), 1, 0)
	return layers.Attention{Scale: 1, Causal: causal, Bias: bias, Dropout: c.Dropout}
}

// bucket returns that of a key at some distance after its query. Half of the buckets are
// for one short distance each, and the rest share the distances up to MaxDistance on a log scale.
func (c t5) bucket(distance int, causal bool) int {
	first, count, far := 0, c.Buckets, max(-distance, 0)
	if !causal { // each direction has its own
		count /= 2
		first = generic.Pick(distance > 0, count, 0)
		far = max(distance, -distance)
	}
	exact := count / 2
	if far < exact {
		return first + far
	}
	// In float32, as in transformers, since some distances lie on the edge of a bucket.
	logarithm := float32(math.Log(float64(float32(far) / float32(exact))))
	share := logarithm / float32(math.Log(float64(c.MaxDistance)/float64(exact)))
	return first + min(exact+int(share*float32(count-exact)), count-1)
}

func (c t5) selfAttention(part module, b layers.Batch, a layers.Attention, x value) value {
	m := part.In("SelfAttention")
	x = part.In("layer_norm").RMSNorm(x, c.Epsilon)
	qkv := projectHeads(m, x, false, c.Heads, c.Depth, "q", "k", "v")
	return m.In("o").Project(b.Attend(m, a, qkv[0], qkv[1], qkv[2]), c.Width, false)
}

func (c t5) crossAttentions(m module) (projectors []layers.Projector) {
	for i := range c.DecoderLayers {
		attention := m.In("decoder.block", i, "layer.1.EncDecAttention")
		projectors = append(projectors, func(states value) (k, v value) {
			kv := projectHeads(attention, states, false, c.Heads, c.Depth, "k", "v")
			return kv[0], kv[1]
		})
	}
	return projectors
}

func (c t5) crossAttention(part module, source layers.Source, project layers.Projector, x value) value {
	m := part.In("EncDecAttention")
	x = part.In("layer_norm").RMSNorm(x, c.Epsilon)
	q := m.SplitHeads(m.In("q").Project(x, c.Heads*c.Depth, false), c.Heads)
	attended := source.CrossAttend(m, layers.Attention{Scale: 1, Dropout: c.Dropout}, q, project)
	return m.In("o").Project(attended, c.Width, false)
}

func (c t5) feedForward(part module, x value) value {
	m := part.In("DenseReluDense")
	x = part.In("layer_norm").RMSNorm(x, c.Epsilon)
	if !c.Gated {
		inner := m.Op(c.Activation, m.In("wi").Project(x, c.Inner, false))
		return m.In("wo").Project(m.Dropout(inner, c.Dropout), c.Width, false)
	}
	both := m.ProjectAll(x, false,
		layers.Projection{Name: "wi_0", Outputs: c.Inner},
		layers.Projection{Name: "wi_1", Outputs: c.Inner})
	gated := m.Mul(m.Op(c.Activation, both[0]), both[1])
	return m.In("wo").Project(m.Dropout(gated, c.Dropout), c.Width, false)
}

// logits takes the head for tied unless the checkpoint has one of its own, whatever the config says.
func (c t5) logits(m module, states value) value {
	if c.ScalesOutput {
		states = m.In("lm_head").Scale(states, 1/math.Sqrt(float64(c.Width)))
	}
	return layers.NewVocabulary(sharedEmbeddings(m), m.In("lm_head"), c.Vocabulary, c.Width, true).Logits(states)
}
