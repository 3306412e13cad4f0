package models

import (
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/models/layers"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// This file has what CLIP and SigLIP share: a text tower and an image tower, whose vectors lie in one space.

// These are further classes of heads. Tasks ask for the last two, which transformers lacks.
const (
	projectedTower = "ModelWithProjection"
	// textVectors gives text_embeds alone.
	textVectors = "text vectors"
	// imageVectors gives image_embeds, and whatever turns their cosines with texts into logits.
	imageVectors = "image vectors"
)

// towerFamily is how CLIP and SigLIP differ.
type towerFamily interface {
	textTower(m module, s settings, b layers.Padded) (states, pooled value)
	// imageTower may give nil for pooled. It calls the number of images batchName.
	imageTower(m module, s settings, batchName string) (states, pooled value)
	// project takes a pooled state into the shared space.
	project(m module, s settings, pooled value) value
	// calibration gives the scale and the bias of the logits, as lists of one.
	calibration(m module) (scale, bias value)
	// classTokens is how many of an image's tokens are not patches.
	classTokens() int
}

// addTowers adds the model_type of the pair, and those of each tower alone.
func addTowers(name string, family towerFamily, loneHeads ...string) {
	addGraph := func(modelType string, a architecture, forward func(towers, module)) {
		a.build = func(s settings, h head, graph graphBuilder) *format.Model {
			return graph(func(m module) { forward(towers{family, s, h}, m) })
		}
		add(modelType, a)
	}
	pair := architecture{base: name, heads: imageHeads, imageHead: imageVectors, textHead: textVectors}
	addGraph(name, pair, towers.pair)
	addGraph(name+"_text_model", architecture{base: "text_model", heads: loneHeads}, towers.textAlone)
	addGraph(name+"_vision_model", architecture{base: "vision_model", heads: loneHeads}, towers.imageAlone)
}

// towers is one checkpoint of a family.
type towers struct {
	towerFamily
	settings settings
	head     head
}

func (t towers) textAlone(m module) {
	states, pooled := t.textTower(m, t.settings, layers.NewPadded(m))
	if t.head.class == projectedTower {
		m.Output("text_embeds", t.project(m.In("text_projection"), t.settings, pooled))
	}
	t.addTowerOutputs(m, states, pooled)
}

func (t towers) imageAlone(m module) {
	states, pooled := t.imageTower(m, t.settings, "batch")
	if t.head.class == projectedTower {
		m.Output("image_embeds", t.project(m.In("visual_projection"), t.settings, pooled))
	}
	t.addTowerOutputs(m, states, pooled)
}

func (t towers) addTowerOutputs(m module, states, pooled value) {
	m.Output("last_hidden_state", states)
	if t.head.class == noHead && pooled != nil {
		m.Output("pooler_output", pooled)
	}
}

func (t towers) pair(m module) {
	switch t.head.class {
	case imageClassifier:
		states, _ := t.imageTower(m.In("vision_model"), t.settingsOf("vision_config"), "batch")
		classifier := m.In("classifier")
		m.Output("logits", classifier.Linear(meanOfTokens(classifier, states, t.classTokens()), t.head.labels))
	case textVectors:
		m.Output("text_embeds", t.embedTexts(m))
	case imageVectors:
		m.Output("image_embeds", t.embedImages(m, "batch"))
		scale, bias := t.calibration(m)
		m.Output("logit_scale", scale)
		if bias != nil {
			m.Output("logit_bias", bias)
		}
	default:
		t.compare(m)
	}
}

// compare scores each text against each image. Their numbers need not be equal.
func (t towers) compare(m module) {
	texts := unitLength(m.In("text_model"), t.embedTexts(m))
	images := unitLength(m.In("vision_model"), t.embedImages(m, "images"))
	scale, bias := t.calibration(m)
	scoring := m.In("logit_scale")
	cosines := scoring.Op(ops.MatMul{TransposeB: true}, texts, images)
	logits := scoring.Plus(scoring.Mul(cosines, scale), bias)
	m.Output("logits_per_image", scoring.Transpose(logits, 1, 0))
	m.Output("logits_per_text", logits)
	m.Output("text_embeds", texts)
	m.Output("image_embeds", images)
}

func (t towers) embedTexts(m module) value {
	_, pooled := t.textTower(m.In("text_model"), t.settingsOf("text_config"), layers.NewPadded(m))
	return t.project(m.In("text_projection"), t.settings, pooled)
}

func (t towers) embedImages(m module, batchName string) value {
	_, pooled := t.imageTower(m.In("vision_model"), t.settingsOf("vision_config"), batchName)
	if pooled == nil {
		t.settings.refusef("with vision_use_head = false, the model gives no vector for an image")
	}
	return t.project(m.In("visual_projection"), t.settings, pooled)
}

// settingsOf returns a tower's. In an old config, they may be under a second name, which wins.
func (t towers) settingsOf(key string) settings {
	return lookUp(t.settings, key+"_dict", lookUp(t.settings, key, settings{}))
}

func unitLength(m module, x value) value {
	return m.Div(x, m.Apply(ops.Sqrt, m.Reduce(ops.Sum, m.Mul(x, x), 1)))
}

// tower is a transformer that normalises before each half of a layer, over tokens or over patches.
type tower struct {
	Width      int       `setting:"hidden_size"`
	Inner      int       `setting:"intermediate_size"`
	Layers     int       `setting:"num_hidden_layers,layers"`
	Heads      int       `setting:"num_attention_heads"`
	Activation ops.Unary `setting:"hidden_act"`
	Epsilon    float64   `setting:"layer_norm_eps"`

	Vocabulary int `setting:"vocab_size"`
	Positions  int `setting:"max_position_embeddings"`

	Channels int    `setting:"num_channels"`
	Image    [2]int `setting:"image_size"`
	Patch    [2]int `setting:"patch_size"`

	quickGELU bool // takes the place of Activation
	causal    bool
}

func (c tower) read(s settings) tower {
	if s.has("hidden_act") {
		c.quickGELU = lookUp(s, "hidden_act", "") == "quick_gelu"
	}
	if c.quickGELU {
		s = s.without("hidden_act")
	}
	s.read(&c)
	if lookUp(s, "is_causal", c.causal) != c.causal {
		s.refuse("is_causal")
	}
	return c
}

func (c tower) embedTokens(m module, b layers.Padded) value {
	words := m.In("token_embedding").Embedding(b.IDs(), c.Vocabulary, c.Width)
	return m.Add(words, m.In("position_embedding").Embedding(b.Positions(), c.Positions, c.Width))
}

// embedPatches adds the input pixel_values, and gives tokens that lack their positions.
func (c tower) embedPatches(m module, batchName string, biased bool) value {
	dims := []graph.Dim{graph.Named(batchName), graph.Int(c.Channels), graph.Int(c.Image[0]), graph.Int(c.Image[1])}
	pixels := m.Transpose(m.Input("pixel_values", tensor.Float32, dims...), 0, 2, 3, 1)
	grid := m.Conv2D(pixels, c.Width, c.Patch, ops.Window{Strides: c.Patch[:]})
	if biased {
		grid = m.Add(grid, m.Weight("bias", c.Width))
	}
	return gridToTokens(m, grid)
}

func (c tower) addPatchPositions(m module, tokens value) value {
	count := within("the number of patches", tokens.Dims[1].Int(), 1, maxSize)
	return m.Add(tokens, m.In("position_embedding").Weight("weight", count, c.Width))
}

func (c tower) encode(m module, b layers.Padded, x value) value {
	for i := range c.Layers {
		layer := m.In("encoder.layers", i)
		normalised := layer.In("layer_norm1").LayerNorm(x, c.Epsilon)
		x = layer.Add(c.attention(layer.In("self_attn"), b, normalised), x)
		normalised = layer.In("layer_norm2").LayerNorm(x, c.Epsilon)
		x = layer.Add(c.feedForward(layer.In("mlp"), normalised), x)
	}
	return x
}

func (c tower) attention(m module, b layers.Padded, x value) value {
	heads := func(name string) value { return m.SplitHeads(m.In(name).Linear(x, c.Width), c.Heads) }
	attention := layers.Bidirectional(c.Width, c.Heads)
	attention.Causal = c.causal
	attended := b.Attend(m, attention, heads("q_proj"), heads("k_proj"), heads("v_proj"))
	return m.In("out_proj").Linear(attended, c.Width)
}

func (c tower) feedForward(m module, x value) value {
	x = m.In("fc1").Linear(x, c.Inner)
	second := m.In("fc2")
	if !c.quickGELU {
		return second.Linear(m.Op(c.Activation, x), c.Width)
	}
	// Quick GELU is x·sigmoid(slope·x), or SiLU(slope·x)/slope. Spelled so, each factor folds into a product.
	const slope = 1.702
	x = second.Project(m.Apply(ops.Silu, m.Scale(x, slope)), c.Width, false)
	return second.Add(second.Scale(x, 1/slope), second.Weight("bias", c.Width))
}
