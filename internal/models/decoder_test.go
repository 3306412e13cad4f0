package models_test

import (
	"slices"
	"testing"

	"github.com/skiff/skiff/internal/format/checkpoint"
	tiny "github.com/skiff/skiff/internal/testing/checkpointtest"
	"github.com/skiff/skiff/internal/testing/decodertest"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
)

type settings = decodertest.Settings

func logitsOf(t *testing.T, dir string) *tensor.Tensor {
	t.Helper()
	ids := tensor.Of([]int64{1, 0, 1, 1, 0, 1}, 1, 6)
	return mustRun(t, mustLoad(t, dir), tensors{"input_ids": ids})["logits"]
}

func TestATiedHeadIsTheOneThatWasSaved(t *testing.T) {
	// With no layers, rows of length √2 pass the norm as they are, and the logits are their products with the head.
	table, head := tensor.Of([]float32{1, 1, 1, -1}, 2, 2), tensor.Of([]float32{-1, 1, 1, 1}, 2, 2)
	const tableName, headName = "model.embed_tokens.weight", "lm_head.weight"
	for name, c := range map[string]struct {
		weights tiny.Weights
		want    []float32 // after the token 1
	}{
		"only the table": {tiny.Weights{tableName: table}, []float32{0, 2}},
		"only the head":  {tiny.Weights{headName: head}, []float32{0, 2}},
		"a copy":         {tiny.Weights{tableName: table, headName: table}, []float32{0, 2}},
		"its own head":   {tiny.Weights{tableName: table, headName: head}, []float32{-2, 0}},
	} {
		c.weights["model.norm.weight"] = tensor.Of([]float32{1, 1}, 2)
		dir := testenv.Folder(t, map[string]string{
			checkpoint.Weights: c.weights.File(),
			checkpoint.Config: `{"model_type": "llama", "tie_word_embeddings": true, "vocab_size": 2, "hidden_size": 2,
				"num_attention_heads": 1, "num_hidden_layers": 0}`,
		})
		got := tensor.Data[float32](logitsOf(t, dir))[:2]
		testenv.Near(t, name, tensor.Of(got, 2), tensor.Of(c.want, 2), 1e-5)
	}
}

func TestOtherSpellingsOfASettingMeanTheSame(t *testing.T) {
	llama3 := func(original any) settings {
		return settings{"rope_type": "llama3", "factor": 8, "original_max_position_embeddings": original}
	}
	for name, c := range map[string]struct {
		save         func(testing.TB, settings) string
		other, usual settings
	}{
		"an alias": {decodertest.RandomGPT2, settings{"num_attention_heads": 4}, settings{"n_head": 4}},
		"empty scaling": {
			decodertest.Random,
			settings{"rope_scaling": settings{}, "rope_parameters": settings{"rope_theta": 5}},
			settings{"rope_theta": 5},
		},
		"the first context, outside": {
			decodertest.Random,
			settings{"rope_scaling": llama3(8192), "original_max_position_embeddings": 16},
			settings{"rope_scaling": llama3(16)},
		},
		"the first context, unstated": {
			decodertest.Random,
			settings{"rope_scaling": llama3(nil), "max_position_embeddings": 16}, settings{"rope_scaling": llama3(16)},
		},
	} {
		want := logitsOf(t, c.save(t, c.usual))
		testenv.Near(t, name, logitsOf(t, c.save(t, c.other)), want, 1e-6)
		if slices.Equal(want.Bytes(), logitsOf(t, c.save(t, nil)).Bytes()) {
			t.Errorf("%s: the setting changes nothing", name)
		}
	}
}
