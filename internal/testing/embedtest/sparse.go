package embedtest

import (
	"maps"
	"testing"

	"github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/tensor"
)

// SparseFolder is Folder for a SparseEncoder of up to 6 tokens, whose prompt "query" is "c ". Each of the
// words a, b and c has a logit of 1, 2 or 3 for its own id, and every other logit is -1.
func SparseFolder(t testing.TB, files map[string]string) string {
	const size, firstWord = 6, 3
	logits := make([]float32, size*size)
	for i := range logits {
		logits[i] = -1
	}
	for id := firstWord; id < size; id++ {
		logits[id*size+id] = float32(1 + id - firstWord)
	}
	all := map[string]string{
		"onnx/model.onnx": string(onnxtest.Model(17,
			onnxtest.Input("input_ids", tensor.Int64, "batch", "length"),
			onnxtest.Initializer("table", tensor.Of(logits, size, size)),
			onnxtest.Node("Gather", "table input_ids", "logits"),
			onnxtest.Output("logits", tensor.Float32, "batch", "length", "vocabulary"))),
		"modules.json": `[{"path": "", "type": "sentence_transformers.sparse_encoder.models.MLMTransformer"},
			{"path": "1_SpladePooling", "type": "sentence_transformers.sparse_encoder.models.SpladePooling"}]`,
		"config_sentence_transformers.json": `{"model_type": "SparseEncoder", "prompts": {"query": "c "}}`,
		"sentence_bert_config.json":         `{"max_seq_length": 6}`,
	}
	maps.Copy(all, files)
	return Folder(t, all)
}
