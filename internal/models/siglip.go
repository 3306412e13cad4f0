package models

import (
	"github.com/skiff/skiff/internal/models/layers"
	"github.com/skiff/skiff/internal/ops"
)

func init() { addTowers("siglip", sigLIP{}, noHead) }

// sigLIP is Zhai et al., "Sigmoid Loss for Language Image Pre-Training" (2023), and those models
// of SigLIP 2 that take one size of image.
type sigLIP struct{}

var sigLIPDefaults = tower{
	Width: 768, Inner: 3072, Layers: 12, Heads: 12, Activation: activations["gelu_pytorch_tanh"], Epsilon: 1e-6,
	Vocabulary: 32000, Positions: 64, Channels: 3, Image: [2]int{224, 224}, Patch: [2]int{16, 16},
}

// textTower pools the last position, even if that is padding: the model was trained on texts of one length.
func (sigLIP) textTower(m module, s settings, b layers.Padded) (states, pooled value) {
	c := sigLIPDefaults.read(s)
	x := c.encode(m, b, c.embedTokens(m.In("embeddings"), b))
	states = m.In("final_layer_norm").LayerNorm(x, c.Epsilon)
	projection := m.In("head")
	size := within("projection_size", lookUp(s, "projection_size", c.Width), 1, maxSize)
	return states, projection.Linear(projection.At(states, 1, -1), size)
}

func (f sigLIP) imageTower(m module, s settings, batchName string) (states, pooled value) {
	c := sigLIPDefaults.read(s)
	embeddings := m.In("embeddings")
	x := c.embedPatches(embeddings.In("patch_embedding"), batchName, true)
	x = c.encode(m, patches, c.addPatchPositions(embeddings, x))
	states = m.In("post_layernorm").LayerNorm(x, c.Epsilon)
	if !lookUp(s, "vision_use_head", true) {
		return states, nil
	}
	return states, f.poolByAttention(m.In("head"), c, states)
}

// poolByAttention has one learned query attend to the patches.
func (sigLIP) poolByAttention(m module, c tower, states value) value {
	attention := m.In("attention")
	// PyTorch's MultiheadAttention stacks the projections of the query, the key and the value.
	weights := attention.Weight("in_proj_weight", 3*c.Width, c.Width)
	biases := attention.Weight("in_proj_bias", 3*c.Width)
	project := func(x value, part int) value {
		from, to := part*c.Width, (part+1)*c.Width
		y := attention.Op(ops.MatMul{TransposeB: true}, x, attention.Slice(weights, 0, from, to))
		return attention.Add(y, attention.Slice(biases, 0, from, to))
	}
	query := forEachImage(m, project(m.Weight("probe", 1, 1, c.Width), 0), states)
	heads := func(x value) value { return attention.SplitHeads(x, c.Heads) }
	keys, values := heads(project(states, 1)), heads(project(states, 2))
	x := patches.Attend(attention, layers.Bidirectional(c.Width, c.Heads), heads(query), keys, values)
	x = attention.In("out_proj").Linear(patches.First(attention, x), c.Width)
	return m.Add(c.feedForward(m.In("mlp"), m.In("layernorm").LayerNorm(x, c.Epsilon)), x)
}

// project changes nothing, since each tower ends in the shared space.
func (sigLIP) project(_ module, _ settings, pooled value) value { return pooled }

func (sigLIP) calibration(m module) (scale, bias value) {
	return m.Apply(ops.Exp, m.Weight("logit_scale", 1)), m.Weight("logit_bias", 1)
}

func (sigLIP) classTokens() int { return 0 }
