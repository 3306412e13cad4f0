package models_test

import (
	"fmt"
	"slices"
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

func smallEncoderDecoder(modelType, class, more string) string {
	return fmt.Sprintf(`{"model_type": %q, "architectures": [%q], "vocab_size": 9, "d_model": 12,
		"d_ff": 7, "d_kv": 5, "num_heads": 3, "num_layers": 2, "relative_attention_max_distance": 20,
		"encoder_layers": 1, "encoder_attention_heads": 3, "encoder_ffn_dim": 7, "max_position_embeddings": 80,
		"decoder_layers": 2, "decoder_attention_heads": 2, "decoder_ffn_dim": 5 %s}`, modelType, class, more)
}

// The peer tests of package task hold the padded graphs to transformers.
func TestPackedEncoderDecodersMatchPaddedOnes(t *testing.T) {
	texts := [][]int64{{0, 5, 2, 7, 2, 3}, {2}, slices.Repeat([]int64{4, 8, 2}, 23)}
	for class, modelType := range map[string]string{
		"BartModel": "bart", "BartForSequenceClassification": "bart", "BartForQuestionAnswering": "bart",
		"T5EncoderModel": "t5",
	} {
		padded := models.Seeded(smallEncoderDecoder(modelType, class, ""))
		rest := run(t, padded.Variants[format.Packed], packed(texts...))
		for _, text := range texts {
			for name, want := range run(t, padded, tensors{"input_ids": tensor.Of(text, 1, len(text))}) {
				got := rest[name][:len(want)]
				rest[name] = rest[name][len(want):]
				testenv.Near(t, class+" "+name, tensor.Of(got, len(got)), tensor.Of(want, len(want)), 1e-5)
			}
		}
	}
}

func TestBartClassifiesNoTextWithoutAnEndToken(t *testing.T) {
	imported := models.Seeded(smallEncoderDecoder("bart", "BartForSequenceClassification", ""))
	for variant, inputs := range map[*format.Model]tensors{
		imported:                         {"input_ids": tensor.Of([]int64{0, 2, 0, 5}, 2, 2)},
		imported.Variants[format.Packed]: packed([]int64{0, 2}, []int64{0, 5}),
	} {
		model, err := engine.New(variant, parity.Config(t, device.CPU, 1))
		if err != nil {
			t.Fatal(err)
		}
		_, err = private.New[skiff.Model](model).Run(t.Context(), inputs)
		if err == nil || !strings.Contains(err.Error(), "eos_token_id") {
			t.Errorf("got %v, want an error that names the end token", err)
		}
	}
}

func TestEncoderDecodersRefuseSettingsByName(t *testing.T) {
	for _, c := range []struct{ modelType, name, value string }{
		{"t5", "feed_forward_proj", `"gated-mish"`},
		{"t5", "relative_attention_num_buckets", "3"},
		{"t5", "relative_attention_max_distance", "16"},
		{"t5", "num_decoder_layers", "0"},
		{"t5", "is_decoder", "true"},
		{"bart", "activation_function", `"mish"`},
		{"bart", "d_model", "13"},
		{"bart", "decoder_layers", "0"},
	} {
		config := smallEncoderDecoder(c.modelType, "ForConditionalGeneration", fmt.Sprintf(", %q: %s", c.name, c.value))
		if err := models.Check([]byte(config)); err == nil || !strings.Contains(err.Error(), c.name) {
			t.Errorf("%s of %s: got %v", c.name, c.value, err)
		}
	}
}
