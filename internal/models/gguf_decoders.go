package models

import (
	"maps"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/models/layers"
)

// This file has the spellings of Llama's relatives. Mistral has none, since the converter saves it as Llama.

// interleavedSpelling is that of the relatives whose queries and keys the converter reorders.
func interleavedSpelling(modelType string) ggufSpelling {
	g := llamaSpelling(modelType)
	g.otherTensors = []string{ropeDivisors}
	g.interleaved = []string{"blk.N.attn_q", "blk.N.attn_k"}
	return g
}

// normedHeadsSpelling is that of the relatives with a norm on each head of the queries and the keys.
func normedHeadsSpelling(modelType string) ggufSpelling {
	g := llamaSpelling(modelType)
	g.modules["layers.N.self_attn.q_norm"] = "blk.N.attn_q_norm"
	g.modules["layers.N.self_attn.k_norm"] = "blk.N.attn_k_norm"
	return g
}

func qwen3Spelling(*ggufModel) ggufSpelling {
	g := normedHeadsSpelling("qwen3")
	g.modules["score"] = "cls.output" // a reranker's rows of the vocabulary for "yes" and "no"
	return g
}

func graniteSpelling(*ggufModel) ggufSpelling {
	g := interleavedSpelling("granite")
	g.keys["logit_scale"] = "logits_scaling"
	g.optionalKeys["attention.scale"] = "attention_multiplier"
	g.optionalKeys["embedding_scale"] = "embedding_multiplier"
	g.optionalKeys["residual_scale"] = "residual_multiplier"
	g.complete = func(m *ggufModel, s settings) {
		completeLlama(m, s)
		if !m.states("attention.scale") {
			s.set("attention_multiplier", layers.UsualScale(m.depth()))
		}
		if m.header.Metadata[m.key("rope.scaling.finetuned")] == false { // here it means that there are no positions
			m.refuse("granite.rope.scaling.finetuned = false is not supported")
		}
	}
	return g
}

func phi3Spelling(*ggufModel) ggufSpelling {
	g := llamaSpelling("phi3")
	for _, name := range []string{"self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj", "mlp.gate_proj"} {
		delete(g.modules, "layers.N."+name)
	}
	g.modules["layers.N.self_attn.qkv_proj"] = "blk.N.attn_qkv"
	g.modules["layers.N.mlp.gate_up_proj"] = "blk.N.ffn_up"
	g.otherKeys = []string{"attention.sliding_window", "rope.dimension_count", "rope.scaling.attn_factor"}
	g.otherTensors = []string{ropeShortFactors, ropeLongFactors}
	g.complete = func(m *ggufModel, s settings) {
		completeLlama(m, s)
		m.setRotaryShare(s)
		if m.hasWindow() {
			s.set("sliding_window", m.size("attention.sliding_window"))
		}
		switch {
		case m.has(ropeShortFactors) || m.has(ropeLongFactors):
			m.setLongRope(s)
		case m.states("rope.scaling.attn_factor") && m.number("rope.scaling.attn_factor") != 1:
			m.refuse("phi3.rope.scaling.attn_factor is not supported without LongRoPE's factors")
		}
	}
	return g
}

func (m *ggufModel) hasWindow() bool {
	return m.states("attention.sliding_window") && m.number("attention.sliding_window") != 0
}

func gemma3Spelling(*ggufModel) ggufSpelling {
	g := normedHeadsSpelling("gemma3_text")
	g.optionalKeys["rope.freq_base_swa"] = "rope_local_base_freq"
	g.optionalKeys["final_logit_softcapping"] = "final_logit_softcapping"
	g.otherKeys = []string{"attention.sliding_window", "attention.sliding_window_pattern"}
	maps.Copy(g.modules, map[string]string{
		"layers.N.post_attention_layernorm":   "blk.N.post_attention_norm",
		"layers.N.pre_feedforward_layernorm":  "blk.N.ffn_norm",
		"layers.N.post_feedforward_layernorm": "blk.N.post_ffw_norm",
	})
	g.uncentred = []string{
		"blk.N.attn_norm", "blk.N.attn_q_norm", "blk.N.attn_k_norm", "blk.N.post_attention_norm", "blk.N.ffn_norm",
		"blk.N.post_ffw_norm", "output_norm",
	}
	g.complete = completeGemma3
	return g
}

// gemma27BLayers tell the one size whose scores are not scaled by the depth of a head. The file does not say.
const gemma27BLayers = 62

func completeGemma3(m *ggufModel, s settings) {
	completeLlama(m, s)
	s.set("query_pre_attn_scalar", m.depth())
	if m.size("block_count") == gemma27BLayers {
		s.set("query_pre_attn_scalar", m.size("embedding_length")/m.size("attention.head_count"))
	}
	if !m.hasWindow() {
		s.set("sliding_window_pattern", 1)
		return
	}
	s.set("sliding_window", m.size("attention.sliding_window"))
	const pattern = "attention.sliding_window_pattern"
	if slides, isList := m.header.Metadata[m.key(pattern)].([]bool); isList {
		s.set("layer_types", layerTypes(slides, slidingAttention))
	} else if m.states(pattern) {
		s.set("sliding_window_pattern", m.size(pattern))
	}
}

// layerTypes returns the setting in which the marked layers have some type, and the others full attention.
func layerTypes(marked []bool, kind string) []string {
	return generic.Map(marked, func(is bool) string { return generic.Pick(is, kind, fullAttention) })
}

func gemmaEmbeddingSpelling(m *ggufModel) ggufSpelling {
	g := gemma3Spelling(m)
	g.bidirectional = true
	for _, name := range denseModules {
		g.modules[name] = name
		g.otherKeys = append(g.otherKeys, name+"_feat_in", name+"_feat_out") // the tensors show these
	}
	g.complete = func(m *ggufModel, s settings) {
		completeGemma3(m, s)
		s.set("use_bidirectional_attention", true)
	}
	return g
}

// denseModules are those of sentence-transformers, which the converter adds if it is asked to.
var denseModules = []string{"dense_2", "dense_3"}

func (m *ggufModel) denseProjections() (projections []layers.Projection) {
	for _, name := range denseModules {
		if !m.has(name + ".weight") {
			continue
		}
		outputs := m.rows(name + ".weight")
		if outputs > maxSize {
			graph.Failf("the tensor %q has %d rows, want at most %d", name+".weight", outputs, maxSize)
		}
		projections = append(projections, layers.Projection{Name: name, Outputs: outputs})
	}
	return projections
}
