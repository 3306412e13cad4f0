package models

import (
	"github.com/skiff/skiff/internal/models/layers"
	"github.com/skiff/skiff/internal/ops"
)

func init() { addTowers("clip", clip{}, noHead, projectedTower) }

// clip is Radford et al., "Learning Transferable Visual Models From Natural Language Supervision" (2021).
type clip struct{}

func (clip) textTower(m module, s settings, b layers.Padded) (states, pooled value) {
	c := tower{
		Vocabulary: 49408, Positions: 77, Width: 512, Inner: 2048, Layers: 12, Heads: 8, Epsilon: 1e-5,
		quickGELU: true, causal: true,
	}.read(s)
	x := c.encode(m, b, c.embedTokens(m.In("embeddings"), b))
	norm := m.In("final_layer_norm")
	states = norm.LayerNorm(x, c.Epsilon)

	// The first configs state 2 by mistake. Their end token is the one with the highest id.
	end := norm.Reduce(ops.Maximum, b.IDs(), 1)
	if id := lookUp(s, "eos_token_id", 49407); id != 2 {
		end = ops.Int(id)
	}
	return states, stateAtFirst(norm, b, states, norm.Op(ops.Equal, b.IDs(), end))
}

// stateAtFirst returns the state of each text's first marked token, or of its first token if none is marked.
func stateAtFirst(m module, b layers.Padded, states, marked value) value {
	length := m.Dim(states, 1)
	first := m.Squeeze(m.Reduce(ops.Minimum, m.Where(marked, b.Positions(), length), 1), 1)
	first = m.Where(m.Op(ops.Less, first, length), first, ops.Int(0))
	starts := m.Mul(m.UpTo(m.Dim(states, 0)), length)
	return m.Op(ops.Gather{}, m.Reshape(states, -1, layers.Width(states)), m.Add(starts, first))
}

func (clip) imageTower(m module, s settings, batchName string) (states, pooled value) {
	c := tower{
		Channels: 3, Image: [2]int{224, 224}, Patch: [2]int{32, 32},
		Width: 768, Inner: 3072, Layers: 12, Heads: 12, Epsilon: 1e-5, quickGELU: true,
	}.read(s)
	embeddings := m.In("embeddings")
	x := c.embedPatches(embeddings.In("patch_embedding"), batchName, false)
	class := embeddings.Reshape(embeddings.Weight("class_embedding", c.Width), 1, 1, c.Width)
	x = embeddings.Concat(1, forEachImage(embeddings, class, x), x)
	x = c.addPatchPositions(embeddings, x)
	x = m.In("pre_layrnorm").LayerNorm(x, c.Epsilon) // as transformers spells it
	states = c.encode(m, patches, x)
	norm := m.In("post_layernorm")
	return states, norm.LayerNorm(patches.First(norm, states), c.Epsilon)
}

func (clip) project(m module, s settings, pooled value) value {
	return m.Project(pooled, within("projection_dim", lookUp(s, "projection_dim", 512), 1, maxSize), false)
}

func (clip) calibration(m module) (scale, bias value) {
	return m.Apply(ops.Exp, m.Reshape(m.Weight("logit_scale"), 1)), nil
}

func (clip) classTokens() int { return 1 }
