package models

import (
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/models/layers"
	"github.com/skiff/skiff/internal/ops"
)

func init() {
	addVision("dinov2", "dinov2", func(s settings) dinoV2 { return dinoV2Defaults.read(s.without(registersSetting)) })
	addVision("dinov2_with_registers", "dinov2_with_registers", func(s settings) dinoV2 {
		c := dinoV2Defaults
		c.Patch = [2]int{16, 16}
		c.Registers = 4
		c.antialiased = true
		return c.read(s)
	})
}

const registersSetting = "num_register_tokens"

// dinoV2 is Oquab et al., "DINOv2: Learning Robust Visual Features without Supervision" (2023), with the
// registers of Darcet et al., "Vision Transformers Need Registers" (2023).
type dinoV2 struct {
	Channels   int       `setting:"num_channels"`
	Image      [2]int    `setting:"image_size"` // that the positions were learned for
	Patch      [2]int    `setting:"patch_size"`
	Width      int       `setting:"hidden_size"`
	InnerRatio float64   `setting:"mlp_ratio"`
	Layers     int       `setting:"num_hidden_layers,layers"`
	Heads      int       `setting:"num_attention_heads"`
	QKVBias    bool      `setting:"qkv_bias"`
	Activation ops.Unary `setting:"hidden_act"`
	Epsilon    float64   `setting:"layer_norm_eps"`
	SwiGLU     bool      `setting:"use_swiglu_ffn"`
	Registers  int       `setting:"num_register_tokens,id"`
	IsCausal   bool      `setting:"is_causal,fixed"`

	antialiased bool // whether the positions are resized as Pillow would
}

var dinoV2Defaults = dinoV2{
	Channels: 3, Image: [2]int{224, 224}, Patch: [2]int{14, 14}, Width: 768, InnerRatio: 4, Layers: 12, Heads: 12,
	QKVBias: true, Activation: activations["gelu"], Epsilon: 1e-6,
}

func (c dinoV2) read(s settings) dinoV2 {
	s.read(&c)
	if lookUp(s, "head_dim", c.Width/c.Heads) != c.Width/c.Heads {
		s.refuse("head_dim")
	}
	if c.Image[0]/c.Patch[0] != c.Image[1]/c.Patch[1] {
		s.refusef("image_size and patch_size must give a square of patches")
	}
	return c
}

func (c dinoV2) forward(m module, h head) {
	x := c.embed(m.In("embeddings"))
	for i := range c.Layers {
		layer := m.In("encoder.layer", i)
		x = c.addScaled(layer.In("layer_scale1"), c.attention(layer, x), x)
		x = c.addScaled(layer.In("layer_scale2"), c.feedForward(layer, x), x)
	}
	norm := m.In("layernorm")
	x = norm.LayerNorm(x, c.Epsilon)
	class := patches.First(norm, x)

	if h.class == imageClassifier {
		classifier := m.In("classifier")
		both := classifier.Concat(1, class, meanOfTokens(classifier, x, 1+c.Registers))
		m.Output("logits", classifier.Linear(both, h.labels))
		return
	}
	m.Output("last_hidden_state", x)
	m.Output("pooler_output", class)
}

// embed returns the class token, the registers and then the patches. Registers have no position.
func (c dinoV2) embed(m module) value {
	projection := m.In("patch_embeddings.projection")
	pixels := projection.Images(c.Channels, graph.Named("height"), graph.Named("width"))
	grid := projection.Conv2D(pixels, c.Width, c.Patch, ops.Window{Strides: c.Patch[:]})
	grid = projection.Add(grid, projection.Weight("bias", c.Width))

	side := within("the number of patches along a side", c.Image[0]/c.Patch[0], 1, 1<<12)
	positions := m.Weight("position_embeddings", 1, 1+side*side, c.Width)
	learnedGrid := m.Reshape(m.Slice(positions, 1, 1, 1+side*side), 1, side, side, c.Width)
	grid = m.Add(grid, m.Op(c.interpolation(), learnedGrid, m.Dims(grid, 1, 3)))

	leading := m.Add(m.Weight("cls_token", 1, 1, c.Width), m.Slice(positions, 1, 0, 1))
	if c.Registers > 0 {
		leading = m.Concat(1, leading, m.Weight("register_tokens", 1, c.Registers, c.Width))
	}
	return m.Concat(1, forEachImage(m, leading, grid), gridToTokens(m, grid))
}

// interpolation is PyTorch's bicubic, which changes its coefficient and its edges when it antialiases.
func (c dinoV2) interpolation() ops.Resize {
	resize := ops.Resize{Axes: []int{1, 2}, Interpolation: ops.Cubic, CubicA: -0.75}
	if c.antialiased {
		resize.CubicA = -0.5
		resize.Antialias = true
		resize.ExcludeOutside = true
	}
	return resize
}

// addScaled adds a branch to the residual, after the layer scale.
func (c dinoV2) addScaled(m module, branch, residual value) value {
	return m.Add(m.Mul(branch, m.Weight("lambda1", c.Width)), residual)
}

func (c dinoV2) attention(layer module, x value) value {
	m := layer.In("attention.attention")
	x = layer.In("norm1").LayerNorm(x, c.Epsilon)
	heads := func(name string) value { return m.SplitHeads(m.In(name).Project(x, c.Width, c.QKVBias), c.Heads) }
	attended := patches.Attend(m, layers.Bidirectional(c.Width, c.Heads), heads("query"), heads("key"), heads("value"))
	return layer.In("attention.output.dense").Linear(attended, c.Width)
}

func (c dinoV2) feedForward(layer module, x value) value {
	m := layer.In("mlp")
	x = layer.In("norm2").LayerNorm(x, c.Epsilon)
	inner := within("hidden_size times mlp_ratio", int(min(float64(c.Width)*c.InnerRatio, maxSize+1)), 1, maxSize)
	if !c.SwiGLU {
		return m.In("fc2").Linear(m.Op(c.Activation, m.In("fc1").Linear(x, inner)), c.Width)
	}
	gated := (inner*2/3 + 7) / 8 * 8 // so that the three matrices have as many weights as two
	halves := m.Split(m.In("weights_in").Linear(x, 2*gated), gated, gated)
	return m.In("weights_out").Linear(m.Mul(m.Apply(ops.Silu, halves[0]), halves[1]), c.Width)
}
