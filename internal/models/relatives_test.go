package models_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/models"
	"github.com/skiff/skiff/internal/testing/decodertest"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
)

func TestRelativesAreLlamaWhereTheirSettingsDoNothing(t *testing.T) {
	want := logitsOf(t, decodertest.Random(t, nil))
	for name, c := range map[string]settings{
		"no window":      {"model_type": "mistral", "sliding_window": nil},
		"a wide window":  {"model_type": "mistral", "sliding_window": 6},
		"plain scales":   {"model_type": "granite", "attention_multiplier": 0.25},
		"YaRN by 1":      {"rope_scaling": settings{"rope_type": "yarn", "factor": 1}},
		"all with ropes": {"model_type": "smollm3", "no_rope_layers": []int{1, 1}, "rope_theta": 1e4},
	} {
		c["tie_word_embeddings"] = false
		testenv.Near(t, name, logitsOf(t, decodertest.Random(t, c)), want, 1e-6)
	}
}

func TestAWindowHidesWhatIsBeyondIt(t *testing.T) {
	// Through two layers with a window of 3, a token reaches the four after it.
	model := mustLoad(t, decodertest.Random(t, settings{"model_type": "mistral", "sliding_window": 3}))
	logitsAfter := func(first int64) []float32 {
		ids := tensor.Of([]int64{first, 1, 2, 3, 4, 5}, 1, 6)
		return tensor.Data[float32](mustRun(t, model, tensors{"input_ids": ids})["logits"])
	}
	a, b := logitsAfter(7), logitsAfter(8)
	for position := range 6 {
		start, end := position*decodertest.Vocabulary, (position+1)*decodertest.Vocabulary
		if isReached := !slices.Equal(a[start:end], b[start:end]); isReached != (position < 5) {
			t.Errorf("the first token reaches position %d: %v", position, isReached)
		}
	}
}

func TestBadSettingsOfRelativesAreNamed(t *testing.T) {
	const longRope = `"phi3", "head_dim": 4, "rope_scaling": {"type": "longrope", "short_factor": [1, 2], `
	for want, config := range map[string]string{
		"sliding_window is 0":                   `"mistral", "sliding_window": 0`,
		"layer_types has 2 elements":            `"qwen3", "layer_types": ["full_attention", "full_attention"]`,
		"no sliding_window that is in use":      `"qwen3", "layer_types": ["sliding_attention"]`,
		`layer_types = ["chunked_attention"]`:   `"gemma3_text", "layer_types": ["chunked_attention"]`,
		"no_rope_layers has 0 elements":         `"smollm3", "no_rope_layers": []`,
		"logits_scaling is 0":                   `"granite", "logits_scaling": 0`,
		"query_pre_attn_scalar is 0":            `"gemma3_text", "query_pre_attn_scalar": 0`,
		"partial_rotary_factor = 0.5":           `"mistral", "partial_rotary_factor": 0.5`,
		"partial_rotary_factor is 2":            `"phi3", "partial_rotary_factor": 2`,
		"of which 3 turn":                       `"phi3", "head_dim": 6, "partial_rotary_factor": 0.5`,
		"long_factor has 1 numbers, want 2":     longRope + `"long_factor": [1]}`,
		"want 2 that are above 0":               longRope + `"long_factor": [1, 0]}`,
		"original_max_position_embeddings is 0": longRope + `"factor": 2}, "original_max_position_embeddings": 0`,
		"does not generate":                     `"gemma3_text", "use_bidirectional_attention": true`,
	} {
		err := models.CheckDecoder([]byte(`{"num_hidden_layers": 1, "model_type": ` + config + "}"))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
