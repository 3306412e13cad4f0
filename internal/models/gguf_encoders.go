package models

import "github.com/skiff/skiff/internal/base/generic"

func init() {
	ggufArchitectures["nomic-bert"] = func(*ggufModel) ggufSpelling { return nomicBERTSpelling() }
	ggufArchitectures["modern-bert"] = func(*ggufModel) ggufSpelling { return modernBERTSpelling() }
}

func nomicBERTSpelling() ggufSpelling {
	return ggufSpelling{
		modelType: "nomic_bert",
		keys: usualKeys(map[string]string{
			"feed_forward_length":          "intermediate_size",
			"attention.layer_norm_epsilon": "layer_norm_eps",
			"rope.freq_base":               "rope_theta",
		}),
		optionalKeys: map[string]string{"attention.key_length": "head_dim"},
		modules: map[string]string{
			"embeddings.word_embeddings":       "token_embd",
			"embeddings.token_type_embeddings": "token_types",
			"emb_ln":                           "token_embd_norm",
			"encoder.layers.N.attn.Wqkv":       "blk.N.attn_qkv",
			"encoder.layers.N.attn.out_proj":   "blk.N.attn_output",
			"encoder.layers.N.norm1":           "blk.N.attn_output_norm",
			"encoder.layers.N.mlp.fc11":        "blk.N.ffn_up",
			"encoder.layers.N.mlp.fc12":        "blk.N.ffn_gate",
			"encoder.layers.N.mlp.fc2":         "blk.N.ffn_down",
			"encoder.layers.N.norm2":           "blk.N.layer_output_norm",
		},
		complete: func(m *ggufModel, s settings) {
			s.set("type_vocab_size", m.rows("token_types.weight"))
			s.set("rope_scaling", m.ropeScaling())
		},
	}
}

func modernBERTSpelling() ggufSpelling {
	return ggufSpelling{
		modelType: "modernbert",
		keys: usualKeys(map[string]string{
			"feed_forward_length":      "intermediate_size",
			"attention.sliding_window": "local_attention",
		}),
		optionalKeys: map[string]string{
			"attention.sliding_window_pattern": "global_attn_every_n_layers",
			"rope.freq_base":                   "global_rope_theta",
			"rope.freq_base_swa":               "local_rope_theta",
		},
		otherKeys: []string{"hidden_activation", "classifier.pooling_type"},
		modules: map[string]string{
			"embeddings.tok_embeddings": "token_embd",
			"embeddings.norm":           "token_embd_norm",
			"layers.N.attn_norm":        "blk.N.attn_norm",
			"layers.N.attn.Wqkv":        "blk.N.attn_qkv",
			"layers.N.attn.Wo":          "blk.N.attn_output",
			"layers.N.mlp_norm":         "blk.N.ffn_norm",
			"layers.N.mlp.Wi":           "blk.N.ffn_up",
			"layers.N.mlp.Wo":           "blk.N.ffn_down",
			"final_norm":                "output_norm",
			"head.dense":                "cls",
			"head.norm":                 "cls.norm",
			"classifier":                "cls.output",
		},
		complete: completeModernBERT,
	}
}

// ggufClassifierPoolings are by the numbers that the metadata has for them. llama.cpp takes the mean if it has none.
var ggufClassifierPoolings = map[int]string{1: "mean", 2: "cls"}

func completeModernBERT(m *ggufModel, s settings) {
	// The converter takes a setting called norm_eps for that of an RMS norm.
	const rmsKey = "attention.layer_norm_rms_epsilon"
	s.set("norm_eps", m.number(generic.Pick(m.states(rmsKey), rmsKey, "attention.layer_norm_epsilon")))
	s.set("hidden_activation", m.header.Metadata[m.key("hidden_activation")])
	s.set("rope_scaling", m.ropeScaling())
	s.set("norm_bias", m.has("output_norm.bias"))
	s.set("attention_bias", m.has("blk.0.attn_qkv.bias"))
	s.set("mlp_bias", m.has("blk.0.ffn_up.bias"))
	s.set("classifier_bias", m.has("cls.bias"))
	s.set("classifier_pooling", "mean")
	if m.states("classifier.pooling_type") {
		s.set("classifier_pooling", ggufClassifierPoolings[m.size("classifier.pooling_type")])
	}
	if m.number("attention.sliding_window") == 0 { // llama.cpp's way to say that there is no window
		s.set("global_attn_every_n_layers", 1)
	}
	if !m.has("cls.output.weight") { // what is left of a masked LM's head has no part in the states
		for _, name := range []string{"cls.weight", "cls.bias", "cls.norm.weight", "cls.norm.bias"} {
			m.used[name] = true
		}
	}
}
