// Package embedtest builds a tiny text encoder, for tests.
//
// Its tokenizer is cased, and gives 1 for [CLS], 2 for [SEP], 3 for a, 4 for b,
// 5 for c and 0 for any other word. A token's state is (id, 1, the sum of the
// ids that are not masked). Id 0 counts as 100 in the sum, so that padding shows.
package embedtest

import (
	"maps"
	"testing"

	"github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
)

const tokenizer = `{
	"pre_tokenizer": {"type": "BertPreTokenizer"},
	"model": {"type": "WordPiece", "unk_token": "[UNK]",
		"vocab": {"[UNK]": 0, "[CLS]": 1, "[SEP]": 2, "a": 3, "b": 4, "c": 5}},
	"post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]}
}`

// Network returns the encoder's ONNX file. Each dimension is a number or a name.
func Network(batch, length any) string {
	own := []float32{0, 1, 0, 1, 1, 0, 2, 1, 0, 3, 1, 0, 4, 1, 0, 5, 1, 0}
	shared := []float32{0, 0, 100, 0, 0, 1, 0, 0, 2, 0, 0, 3, 0, 0, 4, 0, 0, 5}
	return string(onnxtest.Model(17,
		onnxtest.Input("input_ids", tensor.Int64, batch, length),
		onnxtest.Input("attention_mask", tensor.Int32, batch, length),
		onnxtest.Initializer("own", tensor.Of(own, 6, 3)),
		onnxtest.Initializer("shared", tensor.Of(shared, 6, 3)),
		onnxtest.Initializer("switches", tensor.Of([]float32{0, 1}, 2, 1)),
		onnxtest.Initializer("tokens", tensor.Of([]int64{1}, 1)),
		onnxtest.Node("Gather", "own input_ids", "alone"),
		onnxtest.Node("Gather", "shared input_ids", "given"),
		onnxtest.Node("Gather", "switches attention_mask", "seen"),
		onnxtest.Node("Mul", "given seen", "heard"),
		onnxtest.Node("ReduceSum", "heard tokens", "context"),
		onnxtest.Node("Add", "alone context", "last_hidden_state"),
		onnxtest.Output("last_hidden_state", tensor.Float32, batch, length, 3),
	))
}

// Folder writes onnx/model.onnx, tokenizer.json and files, which may replace
// those, to a temporary folder.
func Folder(t testing.TB, files map[string]string) string {
	t.Helper()
	all := map[string]string{"onnx/model.onnx": Network("batch", "length"), "tokenizer.json": tokenizer}
	maps.Copy(all, files)
	return testenv.Folder(t, all)
}
