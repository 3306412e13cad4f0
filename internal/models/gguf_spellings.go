package models

import (
	"maps"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/format/gguf"
	"github.com/skiff/skiff/internal/graph"
)

// ggufSpelling is how GGUF writes one of the architectures.
type ggufSpelling struct {
	modelType string
	// keys give, for each key that the file must have, the setting that it is. Keys lack the architecture's name.
	keys map[string]string
	// optionalKeys are likewise, and their settings keep their defaults without them.
	optionalKeys map[string]string
	// modules give GGUF's name for each of transformers' modules. N stands for the number of a layer,
	// and E for that of an expert, of which the file has all in one tensor.
	modules map[string]string
	// parameters are likewise, for single weights that are not a module's weight or bias.
	parameters map[string]string
	// complete adds the settings that no one key gives.
	complete func(m *ggufModel, s settings)
	// otherKeys and otherTensors are those that complete applies.
	otherKeys, otherTensors []string

	// bidirectional marks a decoder's architecture whose tokens all see each other.
	bidirectional bool
	// uncentred are the norms to whose weights the converter has added the 1 that transformers adds as it runs.
	uncentred []string
	// interleaved are the modules whose outputs, in each head, the file has in the pairs that rotate together.
	interleaved []string
	// transposed are the modules whose weights transformers has as [inputs, outputs].
	transposed []string
	// fillsBiases says that a bias which is left out is zeros, since one setting asks for those of several modules.
	fillsBiases bool
}

// ggufArchitectures are keyed by general.architecture.
var ggufArchitectures = map[string]func(*ggufModel) ggufSpelling{
	"llama":           func(*ggufModel) ggufSpelling { return interleavedSpelling("llama") },
	"smollm3":         func(*ggufModel) ggufSpelling { return interleavedSpelling("smollm3") },
	"qwen2":           func(*ggufModel) ggufSpelling { return llamaSpelling("qwen2") },
	"qwen3":           qwen3Spelling,
	"qwen3moe":        qwenMoESpelling,
	"qwen35":          qwen35Spelling,
	"lfm2":            lfm2Spelling,
	"granite":         graniteSpelling,
	"phi3":            phi3Spelling,
	"gemma3":          gemma3Spelling,
	"gemma-embedding": gemmaEmbeddingSpelling,
	"gpt2":            func(*ggufModel) ggufSpelling { return gpt2Spelling() },
	// RoBERTa and XLM-R are saved as BERT, without the positions that they skip. So is DistilBERT.
	"bert": func(m *ggufModel) ggufSpelling {
		if m.has("token_types.weight") || !m.has("position_embd.weight") {
			return bertSpelling()
		}
		return distilBERTSpelling()
	},
}

// usualKeys returns those that every architecture has, and some more.
func usualKeys(more map[string]string) map[string]string {
	keys := map[string]string{
		"block_count":          "num_hidden_layers",
		"context_length":       "max_position_embeddings",
		"embedding_length":     "hidden_size",
		"attention.head_count": "num_attention_heads",
	}
	maps.Copy(keys, more)
	return keys
}

func llamaSpelling(modelType string) ggufSpelling {
	return ggufSpelling{
		modelType: modelType,
		keys: usualKeys(map[string]string{
			"feed_forward_length":              "intermediate_size",
			"attention.layer_norm_rms_epsilon": "rms_norm_eps",
		}),
		optionalKeys: map[string]string{
			"attention.head_count_kv": "num_key_value_heads",
			"attention.key_length":    "head_dim",
			"rope.freq_base":          "rope_theta",
		},
		modules: map[string]string{
			"embed_tokens":                      "token_embd",
			"layers.N.input_layernorm":          "blk.N.attn_norm",
			"layers.N.self_attn.q_proj":         "blk.N.attn_q",
			"layers.N.self_attn.k_proj":         "blk.N.attn_k",
			"layers.N.self_attn.v_proj":         "blk.N.attn_v",
			"layers.N.self_attn.o_proj":         "blk.N.attn_output",
			"layers.N.post_attention_layernorm": "blk.N.ffn_norm",
			"layers.N.mlp.gate_proj":            "blk.N.ffn_gate",
			"layers.N.mlp.up_proj":              "blk.N.ffn_up",
			"layers.N.mlp.down_proj":            "blk.N.ffn_down",
			"norm":                              "output_norm",
			"lm_head":                           "output",
		},
		complete:    completeLlama,
		fillsBiases: true,
	}
}

// hasBias reports whether any of some modules has one, given the last parts of their names.
func (m *ggufModel) hasBias(modules ...string) bool {
	return slices.ContainsFunc(m.header.Tensors, func(t *gguf.Tensor) bool {
		module, isBias := strings.CutSuffix(t.Name, ".bias")
		return isBias && slices.Contains(modules, module[strings.LastIndex(module, ".")+1:])
	})
}

func completeLlama(m *ggufModel, s settings) {
	s.set("attention_bias", m.hasBias("attn_q", "attn_k", "attn_v", "attn_output"))
	s.set("mlp_bias", m.hasBias("ffn_gate", "ffn_up", "ffn_down"))
	s.set("head_dim", m.depth())
	s.set("rope_scaling", m.ropeScaling())
	if m.has(ropeDivisors) {
		s.set(ropeDivisors, m.readRopeFactors(ropeDivisors))
	}
}

func gpt2Spelling() ggufSpelling {
	return ggufSpelling{
		modelType: "gpt2",
		keys: usualKeys(map[string]string{
			"feed_forward_length":          "n_inner",
			"attention.layer_norm_epsilon": "layer_norm_epsilon",
		}),
		modules: map[string]string{
			"wte":             "token_embd",
			"wpe":             "position_embd",
			"h.N.ln_1":        "blk.N.attn_norm",
			"h.N.attn.c_attn": "blk.N.attn_qkv",
			"h.N.attn.c_proj": "blk.N.attn_output",
			"h.N.ln_2":        "blk.N.ffn_norm",
			"h.N.mlp.c_fc":    "blk.N.ffn_up",
			"h.N.mlp.c_proj":  "blk.N.ffn_down",
			"ln_f":            "output_norm",
			"lm_head":         "output",
		},
		transposed: []string{"blk.N.attn_qkv", "blk.N.attn_output", "blk.N.ffn_up", "blk.N.ffn_down"},
	}
}

func bertSpelling() ggufSpelling {
	return ggufSpelling{
		modelType: "bert",
		keys: usualKeys(map[string]string{
			"feed_forward_length":          "intermediate_size",
			"attention.layer_norm_epsilon": "layer_norm_eps",
		}),
		modules: map[string]string{
			"embeddings.word_embeddings":                 "token_embd",
			"embeddings.token_type_embeddings":           "token_types",
			"embeddings.position_embeddings":             "position_embd",
			"embeddings.LayerNorm":                       "token_embd_norm",
			"encoder.layer.N.attention.self.query":       "blk.N.attn_q",
			"encoder.layer.N.attention.self.key":         "blk.N.attn_k",
			"encoder.layer.N.attention.self.value":       "blk.N.attn_v",
			"encoder.layer.N.attention.output.dense":     "blk.N.attn_output",
			"encoder.layer.N.attention.output.LayerNorm": "blk.N.attn_output_norm",
			"encoder.layer.N.intermediate.dense":         "blk.N.ffn_up",
			"encoder.layer.N.output.dense":               "blk.N.ffn_down",
			"encoder.layer.N.output.LayerNorm":           "blk.N.layer_output_norm",
			"pooler.dense":                               "cls",
			"classifier":                                 "cls.output",
		},
		complete: func(m *ggufModel, s settings) { s.set("type_vocab_size", m.rows("token_types.weight")) },
	}
}

func distilBERTSpelling() ggufSpelling {
	return ggufSpelling{
		modelType: "distilbert",
		keys: usualKeys(map[string]string{
			"feed_forward_length":          "hidden_dim",
			"attention.layer_norm_epsilon": "layer_norm_eps",
		}),
		modules: map[string]string{
			"embeddings.word_embeddings":            "token_embd",
			"embeddings.position_embeddings":        "position_embd",
			"embeddings.LayerNorm":                  "token_embd_norm",
			"transformer.layer.N.attention.q_lin":   "blk.N.attn_q",
			"transformer.layer.N.attention.k_lin":   "blk.N.attn_k",
			"transformer.layer.N.attention.v_lin":   "blk.N.attn_v",
			"transformer.layer.N.attention.out_lin": "blk.N.attn_output",
			"transformer.layer.N.sa_layer_norm":     "blk.N.attn_output_norm",
			"transformer.layer.N.ffn.lin1":          "blk.N.ffn_up",
			"transformer.layer.N.ffn.lin2":          "blk.N.ffn_down",
			"transformer.layer.N.output_layer_norm": "blk.N.layer_output_norm",
			"pre_classifier":                        "cls",
			"classifier":                            "cls.output",
		},
		complete: func(_ *ggufModel, s settings) {
			if lookUp(s, "layer_norm_eps", 0.0) != distilBERTEpsilon {
				graph.Failf("the file has no tensor %q, and its epsilon is not DistilBERT's", "token_types.weight")
			}
		},
	}
}
