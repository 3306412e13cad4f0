package models

import (
	"maps"
	"slices"
	"strconv"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/format/gguf"
	"github.com/skiff/skiff/internal/graph"
)

// This file has the spellings of the decoders that have recurrent layers or experts.

func lfm2Spelling(*ggufModel) ggufSpelling {
	g := llamaSpelling("lfm2")
	g.keys["attention.layer_norm_rms_epsilon"] = "norm_eps"
	g.keys["shortconv.l_cache"] = "conv_L_cache"
	delete(g.optionalKeys, "attention.head_count_kv")
	g.otherKeys = []string{"attention.head_count_kv"}
	g.modules = map[string]string{
		"embed_tokens":                   "token_embd",
		"layers.N.operator_norm":         "blk.N.attn_norm",
		"layers.N.conv.in_proj":          "blk.N.shortconv.in_proj",
		"layers.N.conv.conv":             "blk.N.shortconv.conv",
		"layers.N.conv.out_proj":         "blk.N.shortconv.out_proj",
		"layers.N.self_attn.q_proj":      "blk.N.attn_q",
		"layers.N.self_attn.k_proj":      "blk.N.attn_k",
		"layers.N.self_attn.v_proj":      "blk.N.attn_v",
		"layers.N.self_attn.q_layernorm": "blk.N.attn_q_norm",
		"layers.N.self_attn.k_layernorm": "blk.N.attn_k_norm",
		"layers.N.self_attn.out_proj":    "blk.N.attn_output",
		"layers.N.ffn_norm":              "blk.N.ffn_norm",
		"layers.N.feed_forward.w1":       "blk.N.ffn_gate",
		"layers.N.feed_forward.w3":       "blk.N.ffn_up",
		"layers.N.feed_forward.w2":       "blk.N.ffn_down",
		"embedding_norm":                 "token_embd_norm",
		"lm_head":                        "output",
	}
	g.complete = completeLFM2
	return g
}

func completeLFM2(m *ggufModel, s settings) {
	const key = "attention.head_count_kv" // which is 0 in a layer that convolves
	completeLlama(m, s)
	s.set("block_auto_adjust_ff_dim", false) // the file has the size that results
	s.set("conv_bias", m.hasBias("in_proj", "conv", "out_proj"))
	groups, isList := m.header.Metadata[m.key(key)].([]int64)
	if !isList {
		s.set("num_key_value_heads", m.size(key))
		return
	}
	s.set("layer_types", layerTypes(generic.Map(groups, func(n int64) bool { return n == 0 }), "conv"))
	counts := slices.Compact(slices.DeleteFunc(slices.Clone(groups), func(n int64) bool { return n == 0 }))
	switch len(counts) {
	case 0:
		s.set("num_key_value_heads", 1) // no layer uses it
	case 1:
		s.set("num_key_value_heads", counts[0])
	default:
		m.refuse("a " + m.key(key) + " that differs among the layers that attend is not supported")
	}
}

func qwen35Spelling(m *ggufModel) ggufSpelling {
	g := normedHeadsSpelling("qwen3_5_text")
	maps.Copy(g.keys, map[string]string{
		"ssm.conv_kernel":    "linear_conv_kernel_dim",
		"ssm.state_size":     "linear_key_head_dim",
		"ssm.group_count":    "linear_num_key_heads",
		"ssm.time_step_rank": "linear_num_value_heads",
	})
	g.optionalKeys["full_attention_interval"] = "full_attention_interval"
	g.otherKeys = []string{
		"ssm.inner_size", "attention.recurrent_layers", "nextn_predict_layers", "rope.dimension_count",
		"rope.dimension_sections", // a text has the same position in each
	}
	maps.Copy(g.modules, map[string]string{
		"layers.N.post_attention_layernorm": "blk.N.post_attention_norm",
		"layers.N.linear_attn.in_proj_qkv":  "blk.N.attn_qkv",
		"layers.N.linear_attn.in_proj_z":    "blk.N.attn_gate",
		"layers.N.linear_attn.in_proj_b":    "blk.N.ssm_beta",
		"layers.N.linear_attn.in_proj_a":    "blk.N.ssm_alpha",
		"layers.N.linear_attn.conv1d":       "blk.N.ssm_conv1d",
		"layers.N.linear_attn.norm":         "blk.N.ssm_norm",
		"layers.N.linear_attn.out_proj":     "blk.N.ssm_out",
	})
	g.parameters = map[string]string{
		"layers.N.linear_attn.A_log":   decaySlopes,
		"layers.N.linear_attn.dt_bias": "blk.N.ssm_dt.bias",
	}
	g.uncentred = []string{
		"blk.N.attn_norm", "blk.N.attn_q_norm", "blk.N.attn_k_norm", "blk.N.post_attention_norm", "output_norm",
	}
	g.complete = completeQwen35
	m.dropDraftLayers()
	return g
}

// decaySlopes is the tensor that has -exp(A_log).
const decaySlopes = "blk.N.ssm_a"

func completeQwen35(m *ggufModel, s settings) {
	completeLlama(m, s)
	m.setRotaryShare(s)
	s.set("num_hidden_layers", m.mainLayers())
	s.set("linear_value_head_dim", m.size("ssm.inner_size")/m.size("ssm.time_step_rank"))
	s.set(tiledValueHeads, true)
	const key = "attention.recurrent_layers"
	if recurs, isList := m.header.Metadata[m.key(key)].([]bool); isList {
		s.set("layer_types", layerTypes(recurs[:min(len(recurs), m.mainLayers())], "linear_attention"))
	} else if m.states(key) {
		graph.Failf("%s is %.60s, want a boolean for each layer", m.key(key), m.header.Metadata.Describe(m.key(key)))
	}
}

// mainLayers counts those before the ones that draft further tokens, which change no result.
func (m *ggufModel) mainLayers() int {
	const key = "nextn_predict_layers"
	all := m.size("block_count")
	if !m.states(key) || m.number(key) == 0 {
		return all
	}
	return all - within(m.key(key), m.size(key), 0, all)
}

func (m *ggufModel) dropDraftLayers() {
	first, end := m.mainLayers(), m.size("block_count")
	maps.DeleteFunc(m.tensors, func(name string, _ *gguf.Tensor) bool {
		layer, err := strconv.Atoi(splitName(name).layer)
		return err == nil && first <= layer && layer < end
	})
}

func qwenMoESpelling(*ggufModel) ggufSpelling {
	g := normedHeadsSpelling("qwen3_moe")
	maps.Copy(g.keys, map[string]string{
		"expert_count":               "num_experts",
		"expert_used_count":          "num_experts_per_tok",
		"expert_feed_forward_length": "moe_intermediate_size",
	})
	maps.Copy(g.modules, map[string]string{
		"layers.N.mlp.gate":                "blk.N.ffn_gate_inp",
		"layers.N.mlp.experts.E.gate_proj": "blk.N.ffn_gate_exps",
		"layers.N.mlp.experts.E.up_proj":   "blk.N.ffn_up_exps",
		"layers.N.mlp.experts.E.down_proj": "blk.N.ffn_down_exps",
	})
	g.complete = func(m *ggufModel, s settings) {
		completeLlama(m, s)
		s.set("norm_topk_prob", true) // as in all that were published: the file does not say
	}
	return g
}
