package models

import (
	"cmp"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/models/layers"
	"github.com/skiff/skiff/internal/ops"
)

func init() {
	addVision("vit", "vit", func(s settings) vit {
		c := vit{
			Channels: 3, Image: [2]int{224, 224}, Patch: [2]int{16, 16},
			Width: 768, Inner: 3072, Layers: 12, Heads: 12, QKVBias: true,
			Activation: activations["gelu"], Epsilon: 1e-12, PoolerActivation: activations["tanh"],
		}
		s.read(&c)
		return c
	})
}

// vit is Dosovitskiy et al., "An Image is Worth 16x16 Words" (2020).
type vit struct {
	Channels         int       `setting:"num_channels"`
	Image            [2]int    `setting:"image_size"`
	Patch            [2]int    `setting:"patch_size"`
	Width            int       `setting:"hidden_size"`
	Inner            int       `setting:"intermediate_size"`
	Layers           int       `setting:"num_hidden_layers,layers"`
	Heads            int       `setting:"num_attention_heads"`
	QKVBias          bool      `setting:"qkv_bias"`
	Activation       ops.Unary `setting:"hidden_act"`
	Epsilon          float64   `setting:"layer_norm_eps"`
	PoolerWidth      int       `setting:"pooler_output_size"` // the width, by default
	PoolerActivation ops.Unary `setting:"pooler_act"`
	IsCausal         bool      `setting:"is_causal,fixed"`
	Dropout          float64   `setting:"hidden_dropout_prob"`
	AttentionDropout float64   `setting:"attention_probs_dropout_prob"`
}

// patches is how an image's patches are laid out: all have as many, so none is hidden.
var patches layers.Padded

func (c vit) forward(m module, h head) {
	x := m.Dropout(c.embed(m.In("embeddings")), c.Dropout)
	for i := range c.Layers {
		layer := m.In("encoder.layer", i)
		x = layer.Add(layer.Dropout(c.attention(layer, x), c.Dropout), x)
		x = layer.Add(layer.Dropout(c.feedForward(layer, x), c.Dropout), x)
	}
	x = m.In("layernorm").LayerNorm(x, c.Epsilon)

	if h.class == imageClassifier {
		classifier := m.In("classifier")
		m.Output("logits", classifier.Linear(patches.First(classifier, x), h.labels))
		return
	}
	m.Output("last_hidden_state", x)
	if pooler := m.In("pooler"); pooler.Has("dense.weight") {
		pooled := pooler.In("dense").Linear(patches.First(pooler, x), cmp.Or(c.PoolerWidth, c.Width))
		m.Output("pooler_output", pooler.Op(c.PoolerActivation, pooled))
	}
}

// embed returns the class token and then the patches, each plus its learned position.
func (c vit) embed(m module) value {
	rows := min(c.Image[0]/c.Patch[0], 1<<15)
	columns := min(c.Image[1]/c.Patch[1], 1<<15)
	count := within("the number of patches", rows*columns, 1, maxSize)

	projection := m.In("patch_embeddings.projection")
	pixels := projection.Images(c.Channels, graph.Int(c.Image[0]), graph.Int(c.Image[1]))
	batch := m.Dim(pixels, 0)
	grid := projection.Conv2D(pixels, c.Width, c.Patch, ops.Window{Strides: c.Patch[:]})
	grid = projection.Add(grid, projection.Weight("bias", c.Width))
	tokens := projection.ReshapeTo(grid, batch, ops.Ints(count, c.Width))

	class := forEachImage(m, m.Weight("cls_token", 1, 1, c.Width), pixels)
	return m.Add(m.Concat(1, class, tokens), m.Weight("position_embeddings", 1, 1+count, c.Width))
}

func (c vit) attention(layer module, x value) value {
	m := layer.In("attention.attention")
	x = layer.In("layernorm_before").LayerNorm(x, c.Epsilon)
	heads := func(name string) value { return m.SplitHeads(m.In(name).Project(x, c.Width, c.QKVBias), c.Heads) }
	attention := layers.Bidirectional(c.Width, c.Heads).WithDropout(c.AttentionDropout)
	attended := patches.Attend(m, attention, heads("query"), heads("key"), heads("value"))
	return layer.In("attention.output.dense").Linear(attended, c.Width)
}

func (c vit) feedForward(layer module, x value) value {
	x = layer.In("layernorm_after").LayerNorm(x, c.Epsilon)
	inner := layer.Op(c.Activation, layer.In("intermediate.dense").Linear(x, c.Inner))
	return layer.In("output.dense").Linear(inner, c.Width)
}
