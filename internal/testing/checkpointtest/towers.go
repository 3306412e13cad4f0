package checkpointtest

import "github.com/skiff/skiff/tensor"

// Matcher is a SigLIP with no layers, which reads one token of a text and one pixel of an image. The word red and a
// red image both have the vector (1, -1)/√2, and blue the opposite. A logit is the cosine, less 1.
func Matcher() Files {
	zeros := func(dims ...int) *tensor.Tensor { return tensor.Zeros(tensor.Float32, dims...) }
	identity, ones := tensor.Of([]float32{1, 0, 0, 1}, 2, 2), tensor.Of([]float32{1, 1}, 2)
	const pooler = "vision_model.head."
	w := Weights{
		"logit_scale": zeros(1), "logit_bias": tensor.Of([]float32{-1}, 1),
		"text_model.embeddings.token_embedding.weight":      tensor.Of([]float32{0, 0, 1, 0, 0, 1}, 3, 2),
		"text_model.embeddings.position_embedding.weight":   zeros(1, 2),
		"vision_model.embeddings.position_embedding.weight": zeros(1, 2),

		pooler + "probe":                    zeros(1, 1, 2),
		pooler + "attention.in_proj_weight": tensor.Of(append(make([]float32, 8), 1, 0, 0, 1), 6, 2),
		pooler + "attention.in_proj_bias":   zeros(6),
	}
	for name, weight := range map[string]*tensor.Tensor{
		"text_model.final_layer_norm":             ones,
		"text_model.head":                         identity,
		"vision_model.embeddings.patch_embedding": tensor.Of([]float32{1, 0, 0, 0, 0, 1}, 2, 3, 1, 1),
		"vision_model.post_layernorm":             ones,
		pooler + "attention.out_proj":             identity,
		pooler + "layernorm":                      ones,
		pooler + "mlp.fc1":                        zeros(2, 2),
		pooler + "mlp.fc2":                        zeros(2, 2),
	} {
		w[name+".weight"] = weight
		w[name+".bias"] = zeros(2)
	}
	const sizes = `"hidden_size": 2, "intermediate_size": 2, "num_attention_heads": 1, "num_hidden_layers": 0`
	return Files{
		"config.json": `{"model_type": "siglip",
			"text_config": {"vocab_size": 3, "max_position_embeddings": 1, ` + sizes + `},
			"vision_config": {"image_size": 1, "patch_size": 1, ` + sizes + "}}",
		"model.safetensors":        w.File(),
		"preprocessor_config.json": `{"size": [1, 1]}`,
		"tokenizer_config.json":    `{"pad_token": "?"}`,
		"tokenizer.json": `{"model": {"type": "WordPiece", "unk_token": "?", "continuing_subword_prefix": "##",
			"max_input_chars_per_word": 9, "vocab": {"?": 0, "red": 1, "blue": 2}}}`,
	}
}
