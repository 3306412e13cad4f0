package models_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/base/private"
	"github.com/skiff/skiff/internal/compile"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/models"
	"github.com/skiff/skiff/internal/ops"
	tiny "github.com/skiff/skiff/internal/testing/checkpointtest"
	"github.com/skiff/skiff/internal/testing/parity"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
)

var encoderTypes = []string{
	"bert", "distilbert", "roberta", "camembert", "electra", "mpnet", "modernbert", "nomic_bert",
}

const encoderSizes = `"vocab_size": 9, "hidden_size": 12, "intermediate_size": 7, "hidden_dim": 7,
	"num_hidden_layers": 2, "num_attention_heads": 3, "max_position_embeddings": 80, "embedding_size": 5,
	"local_attention": 6, "classifier_pooling": "mean", "rotary_scaling_factor": 2, "max_trained_positions": 4`

// Packing is checked against the padded graph, which the peer tests hold to transformers.
func TestPackedTextsMatchPaddedOnes(t *testing.T) {
	// RoBERTa does not count the positions of the token 1.
	texts := [][]int64{{0, 5, 1, 7, 2}, {3}, slices.Repeat([]int64{4, 8, 6}, 23), {1, 1, 2}}
	for _, modelType := range encoderTypes {
		for _, class := range []string{"Model", "ForSequenceClassification", "ForQuestionAnswering"} {
			config := fmt.Sprintf(`{"model_type": %q, "architectures": [%q], %s}`, modelType, class, encoderSizes)
			padded := models.Seeded(config)
			together := run(t, padded.Variants[format.Packed], packed(texts...))
			rest := maps.Clone(together)
			for _, text := range texts {
				alone := run(t, padded.Variants[format.Packed], packed(text))
				for name, want := range run(t, padded, tensors{"input_ids": tensor.Of(text, 1, len(text))}) {
					got := rest[name][:len(want)]
					rest[name] = rest[name][len(want):]
					what := modelType + class + " " + name
					testenv.Near(t, what, tensor.Of(got, len(got)), tensor.Of(want, len(want)), 1e-5)
					if !slices.Equal(got, alone[name]) {
						t.Errorf("%s%s: %s of %d tokens depends on the batch", modelType, class, name, len(text))
					}
				}
			}
		}
	}
}

func TestAMaskedLMOffersItsLogits(t *testing.T) {
	for _, modelType := range encoderTypes {
		config := fmt.Sprintf(`{"model_type": %q, "architectures": ["ForMaskedLM"], %s}`, modelType, encoderSizes)
		model, text := models.Seeded(config), []int64{0, 5, 7, 2}
		want := run(t, model.Variant(format.MaskedLM), tensors{"input_ids": tensor.Of(text, 1, 4)})["logits"]
		got := run(t, model.Variant(format.PackedMaskedLM), packed(text))["logits"]
		testenv.Near(t, modelType, tensor.Of(got, 4, 9), tensor.Of(want, 4, 9), 1e-5)
	}
}

func TestAMaskedLMWithoutItsHeadHasNoLogits(t *testing.T) {
	dir := tiny.Critic().Folder(t, configured(`"architectures": ["BertForMaskedLM"]`))
	model := loadVariants(t, dir, format.MaskedLM, format.Packed)
	if model.Variant(format.MaskedLM) != nil || model.Variant(format.Packed) == nil {
		t.Error("want the packed states, and no logits")
	}
}

func loadVariants(t *testing.T, dir string, variants ...string) *engine.Model {
	t.Helper()
	source, err := engine.FromPath(dir)
	if err != nil {
		t.Fatal(err)
	}
	model, err := engine.Load(source, parity.Config(t, device.CPU, 1), variants...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(model.Close)
	return model
}

func packed(texts ...[]int64) tensors {
	var positions []int64
	offsets := []int64{0}
	for _, text := range texts {
		for position := range int64(len(text)) {
			positions = append(positions, position)
		}
		offsets = append(offsets, int64(len(positions)))
	}
	list := func(values []int64) *tensor.Tensor { return tensor.Of(values, len(values)) }
	ids := slices.Concat(texts...)
	return tensors{"input_ids": list(ids), "position_ids": list(positions), "offsets": list(offsets)}
}

func run(t *testing.T, imported *format.Model, inputs tensors) map[string][]float32 {
	t.Helper()
	return runOn(t, device.CPU, imported, inputs)
}

func runOn(t *testing.T, place device.Place, imported *format.Model, inputs tensors) map[string][]float32 {
	t.Helper()
	model, err := engine.New(imported, parity.Config(t, place, 2))
	if err != nil {
		t.Fatal(err)
	}
	outputs := map[string][]float32{}
	for name, y := range mustRun(t, private.New[skiff.Model](model), inputs) {
		outputs[name] = tensor.Data[float32](y)
	}
	return outputs
}

func TestVariantsShareTheirWeights(t *testing.T) {
	imported := models.Seeded(`{"model_type": "bert", "vocab_size": 9, "hidden_size": 192, "intermediate_size": 192,
		"num_hidden_layers": 1, "max_position_embeddings": 8}`)
	compiler := compile.New(parity.Config(t, device.CPU, 1))
	weightsOf := func(m *format.Model) (weights []*graph.Constant) {
		for _, n := range compiler.Optimize(m.Graph).Nodes {
			if _, isProduct := ops.AsFused(n.Op); isProduct {
				weights = append(weights, n.In[1].Constant)
			}
		}
		return weights
	}
	// One product for the queries, keys and values, three more in the layer, and the pooler's.
	padded, packed := weightsOf(imported), weightsOf(imported.Variants[format.Packed])
	if len(padded) != 5 || !slices.Equal(padded, packed) {
		t.Errorf("the padded graph multiplies by %v, and the packed one by %v", padded, packed)
	}
}
