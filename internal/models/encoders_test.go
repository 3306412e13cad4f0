package models_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/base/private"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/models"
	"github.com/skiff/skiff/internal/testing/parity"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
)

func TestEncodersNameWhatTheyRefuse(t *testing.T) {
	for _, c := range []struct{ modelType, settings, want string }{
		{"mpnet", `"relative_attention_num_buckets": 16`, "relative_attention_num_buckets = 16"},
		{"electra", `"is_decoder": true`, "is_decoder = true"},
		{"modernbert", `"classifier_pooling": "max"`, "classifier_pooling"},
		{"modernbert", `"layer_types": ["chunked_attention"]`, "layer_types ="},
		{"modernbert", `"layer_types": []`, "layer_types has 0 elements"},
		{"modernbert", `"global_attn_every_n_layers": 0`, "global_attn_every_n_layers is 0"},
		{"modernbert", `"rope_scaling": {"rope_type": "dynamic"}`, `rope_type "dynamic"`},
		{"nomic_bert", `"moe_every_n_layers": 2`, "moe_every_n_layers = 2"},
		{"nomic_bert", `"prenorm": true`, "prenorm = true"},
		{"nomic_bert", `"activation_function": "gelu"`, "activation_function"},
		{"nomic_bert", `"n_embd": 768, "activation_function": "swiglu"`, "rotary_emb_fraction is left out"},
		{"nomic_bert", `"auto_map": {"AutoModel": "mine.Model"}`, "auto_map"},
		{"deberta-v2", `"conv_kernel_size": 2`, "conv_kernel_size = 2"},
		{"deberta-v2", `"attention_head_size": 3`, "attention_head_size = 3"},
		{"deberta-v2", `"relative_attention": true, "position_buckets": 2`, "position_buckets = 2"},
		{"deberta-v2", `"relative_attention": true, "max_relative_positions": 99999`, "max_relative_positions is"},
	} {
		config := fmt.Sprintf(`{"model_type": %q, "num_hidden_layers": 1, %s}`, c.modelType, c.settings)
		if err := models.Check([]byte(config)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %s", config, err, c.want)
		}
	}
}

// DeBERTa has no packed graph to compare with, and how much of its table it reads depends on the length.
func TestPaddingDoesNotChangeDeberta(t *testing.T) {
	model := models.Seeded(`{"model_type": "deberta-v2", "architectures": ["ForSequenceClassification"],
		"relative_attention": true, "pos_att_type": "c2p|p2c", "position_buckets": 8, "max_relative_positions": 6,
		"conv_kernel_size": 3, ` + encoderSizes + "}")
	ids, mask := []int64{3, 8, 1, 5, 0, 0, 0, 0, 0, 0}, []int64{1, 1, 1, 1, 0, 0, 0, 0, 0, 0}
	alone := run(t, model, tensors{"input_ids": tensor.Of(ids[:4], 1, 4)})["logits"]
	padded := run(t, model, tensors{"input_ids": tensor.Of(ids, 1, 10), "attention_mask": tensor.Of(mask, 1, 10)})
	testenv.Near(t, "logits", tensor.Of(padded["logits"], 2), tensor.Of(alone, 2), 1e-5)
}

// BenchmarkLocalLayer times one of ModernBERT-base's local layers, whose time for a token should not grow.
func BenchmarkLocalLayer(b *testing.B) {
	padded := models.Seeded(`{"model_type": "modernbert", "vocab_size": 9, "num_hidden_layers": 1,
		"layer_types": ["sliding_attention"]}`)
	for _, layout := range []string{"padded", format.Packed} {
		for _, length := range []int{512, 8192} {
			ids := make([]int64, length)
			imported, inputs := padded, tensors{"input_ids": tensor.Of(ids, 1, length)}
			if layout == format.Packed {
				imported, inputs = padded.Variant(layout), packed(ids)
			}
			b.Run(fmt.Sprint(layout, "/", length), func(b *testing.B) {
				loaded, err := engine.New(imported, parity.Config(b, device.CPU, 1))
				if err != nil {
					b.Fatal(err)
				}
				model := private.New[skiff.Model](loaded)
				defer model.Close()
				runOnce := func() {
					if _, err := model.Run(b.Context(), inputs); err != nil {
						b.Fatal(err)
					}
				}
				runOnce() // the first run also maps its memory
				for b.Loop() {
					runOnce()
				}
				b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*length), "µs/token")
			})
		}
	}
}
