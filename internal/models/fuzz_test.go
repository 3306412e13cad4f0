package models_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/skiff/skiff/internal/format/checkpoint"
	"github.com/skiff/skiff/internal/models"
	tiny "github.com/skiff/skiff/internal/testing/checkpointtest"
	"github.com/skiff/skiff/internal/testing/decodertest"
	"github.com/skiff/skiff/internal/testing/modeltest"
	"github.com/skiff/skiff/tensor"
)

// FuzzConfig reaches the architectures that FuzzImport has no weights for.
func FuzzConfig(f *testing.F) {
	f.Add(tiny.CriticConfig(""))
	f.Add(tiny.Painter()[checkpoint.Config])
	f.Add(`{"model_type": "resnet", "layer_type": "basic", "hidden_sizes": [2, 3], "depths": [1, 2]}`)
	f.Add(`{"model_type": "vit", "image_size": [32, 16], "patch_size": 8, "num_hidden_layers": 1, "qkv_bias": false}`)
	f.Add(`{"model_type": "roberta", "pad_token_id": 1, "num_hidden_layers": 1, ` +
		`"architectures": ["ForQuestionAnswering"]}`)
	f.Add(`{"model_type": "distilbert", "n_layers": 1, "n_heads": 2, "activation": "relu"}`)
	f.Add(`{"model_type": "mpnet", "num_hidden_layers": 1, "relative_attention_num_buckets": 32}`)
	f.Add(`{"model_type": "electra", "num_hidden_layers": 1, "embedding_size": 4}`)
	f.Add(`{"model_type": "modernbert", "num_hidden_layers": 2, "local_attention": 4, "classifier_pooling": "mean", ` +
		`"architectures": ["ForSequenceClassification"]}`)
	f.Add(`{"model_type": "nomic_bert", "n_layer": 1, "rotary_scaling_factor": 2, "auto_map": {}}`)
	f.Add(`{"model_type": "deberta-v2", "num_hidden_layers": 1, "relative_attention": true, "position_buckets": 8, ` +
		`"pos_att_type": "c2p|p2c", "conv_kernel_size": 3}`)
	f.Add(`{"model_type": "gpt2", "n_layer": 1, "n_head": 2}`)
	f.Add(`{"model_type": "llama", "num_hidden_layers": 1, "num_key_value_heads": 2, "head_dim": 4}`)
	f.Add(smallEncoderDecoder("t5", "T5ForConditionalGeneration", `, "feed_forward_proj": "gated-gelu"`))
	f.Add(smallEncoderDecoder("bart", "BartForSequenceClassification", ""))
	f.Add(`{"model_type": "gemma3_text", "num_hidden_layers": 2, "sliding_window_pattern": 2, ` +
		`"rope_parameters": {"full_attention": {"rope_type": "yarn", "factor": 2, "beta_fast": 8}}}`)
	f.Add(`{"model_type": "phi3", "num_hidden_layers": 1, "head_dim": 4, "partial_rotary_factor": 0.5, ` +
		`"rope_scaling": {"type": "su", "short_factor": [1], "long_factor": [2]}}`)
	f.Add(`{"model_type": "smollm3", "num_hidden_layers": 1, "no_rope_layers": [0], "sliding_window": 3, ` +
		`"layer_types": ["sliding_attention"], "architectures": ["ForSequenceClassification"]}`)
	f.Fuzz(func(t *testing.T, config string) {
		err := models.Check([]byte(config))
		if modeltest.NoPanic(t, err); err == nil && !json.Valid([]byte(config)) {
			t.Fatal("what is not JSON passed")
		}
	})
}

func FuzzImport(f *testing.F) {
	var examples [][2][]byte
	scaling := decodertest.Settings{
		"rope_type": "llama3", "factor": 2, "low_freq_factor": 1, "high_freq_factor": 4,
		"original_max_position_embeddings": 8,
	}
	scaled := decodertest.Settings{
		"num_hidden_layers": 1, "rope_theta": 100, "tie_word_embeddings": true, "rope_scaling": scaling,
	}
	for _, dir := range []string{
		tiny.Critic().Folder(f, nil), tiny.Painter().Folder(f, nil),
		decodertest.Random(f, nil), decodertest.Random(f, scaled), decodertest.RandomGPT2(f, nil),
	} {
		config, _ := os.ReadFile(filepath.Join(dir, checkpoint.Config))
		weights, _ := os.ReadFile(filepath.Join(dir, checkpoint.Weights))
		examples = append(examples, [2][]byte{config, weights})
	}
	static := tiny.Weights{
		"embeddings": tensor.Zeros(tensor.Int8, 2, 3),
		"mapping":    tensor.Of([]int32{1, 0, 1}, 3), "weights": tensor.Zeros(tensor.Float64, 3),
	}
	examples = append(examples, [2][]byte{[]byte("{}"), []byte(static.File())})
	modeltest.Fuzz(f, checkpoint.Config, checkpoint.Weights, examples...)
}
