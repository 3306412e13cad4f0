package endtoend_test

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/internal/testing/checkpointtest"
	"github.com/skiff/skiff/internal/testing/decodertest"
	"github.com/skiff/skiff/tensor"
)

func TestNegativeIDsAreErrors(t *testing.T) {
	open := func(path string) *skiff.Model {
		model, err := skiff.Load(path)
		check(t, err)
		t.Cleanup(func() { check(t, model.Close()) })
		return model
	}
	encoder := open(checkpointtest.Critic().Folder(t, nil))
	converted := filepath.Join(t.TempDir(), "model.onnx")
	check(t, encoder.ExportONNX(converted))
	ids, ones := tensor.Of([]int64{1, -2}, 1, 2), tensor.Of([]int64{1, 1}, 1, 2)
	for name, test := range map[string]struct {
		model  *skiff.Model
		inputs tensors
	}{
		"an encoder":  {encoder, tensors{"input_ids": ids}},
		"token types": {encoder, tensors{"input_ids": ones, "token_type_ids": ids}},
		"a decoder":   {open(decodertest.RandomGPT2(t, nil)), tensors{"input_ids": ids}},
		"converted":   {open(converted), tensors{"input_ids": ids, "attention_mask": ones, "token_type_ids": ones}},
		"an export": {
			load(t, modelOf("y", onnxtest.Input("input_ids", tensor.Int64, 1, "n"), weight("table", random(1, 5, 2)),
				node("Gather", "table input_ids", "y"))),
			tensors{"input_ids": ids},
		},
		"a loss's labels": {
			load(t, modelOf("y", onnxtest.Input("labels", tensor.Int64, 1, 2), input("scores", 1, 3, 2),
				node("SoftmaxCrossEntropyLoss", "scores labels", "y"))),
			tensors{"labels": ids, "scores": random(1, 1, 3, 2)},
		},
	} {
		_, err := test.model.Run(t.Context(), test.inputs)
		if !errors.Is(err, skiff.ErrBadInput) || !strings.Contains(err.Error(), "the id -2 is out of range") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
