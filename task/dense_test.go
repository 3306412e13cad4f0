package task

import (
	"slices"
	"strings"
	"testing"

	tiny "github.com/skiff/skiff/internal/testing/checkpointtest"
	"github.com/skiff/skiff/internal/testing/embedtest"
	"github.com/skiff/skiff/tensor"
)

// projecting has a Dense module from (x, y, z) to (x - 4, z + 1), before its activation.
func projecting(config string) files {
	weights := tiny.Weights{
		"linear.weight": tensor.Of([]float32{1, 0, 0, 0, 0, 1}, 2, 3), "linear.bias": tensor.Of([]float32{-4, 1}, 2),
	}
	return files{
		"modules.json": modules("Transformer", "Pooling", "Dense"), "1_Pooling/config.json": `{"pooling_mode": "max"}`,
		"1_Dense/config.json": config, "1_Dense/model.safetensors": weights.File(),
	}
}

const denseSizes = `{"in_features": 3, "out_features": 2`

func TestADenseModuleProjectsEveryVector(t *testing.T) {
	e := open(t, embedtest.Folder(t, projecting(denseSizes+`, "activation_function": "torch.nn.ReLU"}`)))
	got, err := e.Embed(t.Context(), slices.Repeat([]string{"a", "c", "c"}, denseRows/2))
	want := slices.Repeat([]float32{0, 7, 1, 9, 1, 9}, denseRows/2)
	if err != nil || e.Dim() != 2 || !slices.Equal(slices.Concat(got...), want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestAFaultyDenseModuleIsRefusedByName(t *testing.T) {
	pickled := projecting(denseSizes + "}")
	delete(pickled, "1_Dense/model.safetensors")
	for want, contents := range map[string]files{
		"pytorch_model.bin": pickled,
		"in_features is 4":  projecting(`{"in_features": 4, "out_features": 2}`),
		"out_features is 0": projecting(`{"in_features": 3}`),
		"linear.weight":     projecting(`{"in_features": 3, "out_features": 5}`),
		"residual.weight":   projecting(denseSizes + `, "use_residual": true}`),
		"torch.nn.Mish":     projecting(denseSizes + `, "activation_function": "torch.nn.Mish"}`),
		"module_input_name": projecting(denseSizes + `, "module_input_name": "token_embeddings"}`),
	} {
		_, err := NewEmbedder(t.Context(), embedtest.Folder(t, contents))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
}

func FuzzDenseSettings(f *testing.F) {
	f.Add(denseSizes + `, "bias": false}`)
	f.Fuzz(func(t *testing.T, config string) {
		e, err := NewEmbedder(t.Context(), embedtest.Folder(t, projecting(config)))
		if err != nil {
			return
		}
		defer e.Close()
		if vector, err := e.EmbedQuery(t.Context(), "a"); err != nil || len(vector) != e.Dim() {
			t.Errorf("got %v, %v; want %d elements", vector, err, e.Dim())
		}
	})
}
