package decodertest

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/skiff/skiff/internal/base/generic"
)

const hybridWidth, hybridInner, hybridHeads, hybridGroups, hybridDepth = 32, 48, 4, 2, 8

func newHybrid(modelType string, settings Settings) *model {
	m := &model{narrowing: 6, config: Settings{
		"model_type": modelType, "hidden_size": hybridWidth, "intermediate_size": hybridInner, "num_hidden_layers": 3,
		"num_attention_heads": hybridHeads, "num_key_value_heads": hybridGroups, "head_dim": hybridDepth,
		"tie_word_embeddings": true,
	}}
	maps.Copy(m.config, settings)
	m.seed("embed_tokens.weight", 0, Vocabulary, hybridWidth)
	return m
}

// addWeights gives a layer's modules theirs. Those of one dimension are norms.
func (m *model) addWeights(layer int, prefix string, modules map[string][]int) {
	for _, name := range slices.Sorted(maps.Keys(modules)) {
		mean := generic.Pick[float32](len(modules[name]) == 1, 1, 0)
		m.seed(fmt.Sprintf("layers.%d.%s%s.weight", layer, prefix, name), mean, modules[name]...)
	}
}

func (m *model) addAttention(layer, queries int, output, norm string) {
	m.addWeights(layer, "self_attn.", map[string][]int{
		"q_proj": {queries, hybridWidth}, "k_proj": {hybridGroups * hybridDepth, hybridWidth},
		"v_proj": {hybridGroups * hybridDepth, hybridWidth}, output: {hybridWidth, hybridHeads * hybridDepth},
		"q_" + norm: {hybridDepth}, "k_" + norm: {hybridDepth},
	})
}

func (m *model) addMLP(layer int, prefix, gate, up, down string) {
	m.addWeights(layer, prefix, map[string][]int{
		gate: {hybridInner, hybridWidth}, up: {hybridInner, hybridWidth}, down: {hybridWidth, hybridInner},
	})
}

var llamaNorms = map[string][]int{"input_layernorm": {hybridWidth}, "post_attention_layernorm": {hybridWidth}}

// RandomLFM2 is [Random] for a model whose layers are a convolution, attention and a convolution.
func RandomLFM2(t testing.TB) string {
	m := newHybrid("lfm2", Settings{"full_attn_idxs": []int{1}, "block_auto_adjust_ff_dim": false})
	for layer := range 3 {
		m.addWeights(layer, "", map[string][]int{"operator_norm": {hybridWidth}, "ffn_norm": {hybridWidth}})
		m.addMLP(layer, "feed_forward.", "w1", "w3", "w2")
		if layer == 1 {
			m.addAttention(layer, hybridHeads*hybridDepth, "out_proj", "layernorm")
			continue
		}
		m.addWeights(layer, "conv.", map[string][]int{
			"in_proj": {3 * hybridWidth, hybridWidth}, "conv": {hybridWidth, 1, 3},
			"out_proj": {hybridWidth, hybridWidth},
		})
	}
	m.seed("embedding_norm.weight", 1, hybridWidth)
	return m.write(t, nil)
}

// RandomQwen35 is [Random] for a model whose layers are the delta rule, attention and the delta rule.
func RandomQwen35(t testing.TB) string {
	const keyHeads, valueHeads, keyDepth, valueDepth = 2, 4, 8, 12
	const values, convolved = valueHeads * valueDepth, 2*keyHeads*keyDepth + valueHeads*valueDepth
	m := newHybrid("qwen3_5_text", Settings{
		"full_attention_interval": 2, "linear_num_key_heads": keyHeads, "linear_num_value_heads": valueHeads,
		"linear_key_head_dim": keyDepth, "linear_value_head_dim": valueDepth,
	})
	for layer := range 3 {
		m.addWeights(layer, "", llamaNorms)
		m.addMLP(layer, "mlp.", "gate_proj", "up_proj", "down_proj")
		if layer == 1 {
			m.addAttention(layer, 2*hybridHeads*hybridDepth, "o_proj", "norm")
			continue
		}
		m.addWeights(layer, "linear_attn.", map[string][]int{
			"in_proj_qkv": {convolved, hybridWidth}, "in_proj_z": {values, hybridWidth}, "conv1d": {convolved, 1, 4},
			"in_proj_a": {valueHeads, hybridWidth}, "in_proj_b": {valueHeads, hybridWidth},
			"norm": {valueDepth}, "out_proj": {hybridWidth, values},
		})
		m.seed(fmt.Sprintf("layers.%d.linear_attn.A_log", layer), -4, valueHeads) // which forgets slowly
		m.seed(fmt.Sprintf("layers.%d.linear_attn.dt_bias", layer), 0, valueHeads)
	}
	m.seed("norm.weight", 0, hybridWidth)
	return m.write(t, nil)
}

// RandomMixture is [Random] for a model in which each token takes two of five experts.
func RandomMixture(t testing.TB) string {
	const experts = 5
	m := newHybrid("qwen3_moe", Settings{
		"num_experts": experts, "num_experts_per_tok": 2, "moe_intermediate_size": hybridInner, "norm_topk_prob": true,
	})
	for layer := range 3 {
		m.addWeights(layer, "", llamaNorms)
		m.addAttention(layer, hybridHeads*hybridDepth, "o_proj", "norm")
		m.addWeights(layer, "mlp.", map[string][]int{"gate": {experts, hybridWidth}})
		for expert := range experts {
			m.addMLP(layer, fmt.Sprintf("mlp.experts.%d.", expert), "gate_proj", "up_proj", "down_proj")
		}
	}
	m.seed("norm.weight", 1, hybridWidth)
	return m.write(t, nil)
}
