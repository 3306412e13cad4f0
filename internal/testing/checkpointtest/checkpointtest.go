// Package checkpointtest builds tiny checkpoints whose outputs have formulas.
package checkpointtest

import (
	"encoding/binary"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/skiff/skiff/internal/format/safetensors"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
)

// Weights are tensors by name.
type Weights map[string]*tensor.Tensor

// File returns the weights as safetensors.
func (w Weights) File() string {
	var data []byte
	entries := map[string]safetensors.Entry{}
	for _, name := range slices.Sorted(maps.Keys(w)) {
		t := w[name]
		start := int64(len(data))
		data = append(data, t.Bytes()...)
		entries[name] = safetensors.Entry{
			DType:   safetensors.Types[t.DType()],
			Shape:   t.Shape().Dims(),
			Offsets: []int64{start, int64(len(data))},
		}
	}
	header, _ := json.Marshal(entries) // strings and integers cannot fail
	length := binary.LittleEndian.AppendUint64(nil, uint64(len(header)))
	return string(slices.Concat(length, header, data))
}

// Files are the contents of files by name.
type Files map[string]string

// Folder writes the files to a temporary folder, after some changes. An empty
// file is left out.
func (f Files) Folder(t testing.TB, changes Files) string {
	t.Helper()
	all := maps.Clone(f)
	maps.Copy(all, changes)
	maps.DeleteFunc(all, func(_, contents string) bool { return contents == "" })
	return testenv.Folder(t, all)
}

// Good and Bad are the ids of the two words that Critic heeds.
const (
	Good = 5
	Bad  = 6
)

// CriticConfig returns Critic's config.json, with more members that may replace its own.
func CriticConfig(more string) string {
	return `{"model_type": "bert", "architectures": ["BertForSequenceClassification"],
		"id2label": {"0": "bad", "1": "good"},
		"vocab_size": 7, "hidden_size": 2, "num_attention_heads": 1, "num_hidden_layers": 1, "intermediate_size": 2,
		"max_position_embeddings": 8, "layer_norm_eps": 1` + more + "}"
}

// CriticWeights embed good as (1, -1), bad as (-1, 1) and all else as zeros. The
// attention takes their mean, and the other layers pass that on.
func CriticWeights() Weights {
	zeros := func(dims ...int) *tensor.Tensor { return tensor.Zeros(tensor.Float32, dims...) }
	identity := tensor.Of([]float32{1, 0, 0, 1}, 2, 2)
	ones := tensor.Of([]float32{1, 1}, 2)
	w := Weights{
		"bert.embeddings.word_embeddings.weight":       tensor.Of(append(make([]float32, 2*Good), 1, -1, -1, 1), 7, 2),
		"bert.embeddings.position_embeddings.weight":   zeros(8, 2),
		"bert.embeddings.token_type_embeddings.weight": zeros(2, 2),
	}
	const layer = "bert.encoder.layer.0."
	for name, weight := range map[string]*tensor.Tensor{
		"bert.embeddings.LayerNorm":          ones,
		layer + "attention.self.query":       zeros(2, 2),
		layer + "attention.self.key":         zeros(2, 2),
		layer + "attention.self.value":       identity,
		layer + "attention.output.dense":     identity,
		layer + "attention.output.LayerNorm": ones,
		layer + "intermediate.dense":         zeros(2, 2),
		layer + "output.dense":               zeros(2, 2),
		layer + "output.LayerNorm":           ones,
		"bert.pooler.dense":                  identity,
		"classifier":                         tensor.Of([]float32{0, 0, 1, 0}, 2, 2),
	} {
		w[name+".weight"] = weight
		w[name+".bias"] = zeros(2)
	}
	return w
}

// Critic is a BERT that classifies texts of up to 8 tokens. Its logits are 0 and Praise.
func Critic() Files {
	return Files{
		"config.json": CriticConfig(""), "model.safetensors": CriticWeights().File(),
		"vocab.txt": "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\ngood\nbad\n",
	}
}

// Praise is Critic's logit for a number of tokens, of which lead more are good than bad.
func Praise(lead, tokens float64) float64 {
	norm := func(x float64) float64 { return x / math.Sqrt(x*x+1) } // of (x, -x), with an epsilon of 1
	mean := norm(1) * lead / tokens
	return math.Tanh(norm(norm(mean)))
}

// Painter is a ResNet with no stages. Its logits for an image of one colour are
// that colour's red, green and blue, from 0 to 1.
func Painter() Files {
	filters := make([]float32, 3*3*7*7)
	for c := range 3 {
		filters[(3*c+c)*7*7+7*7/2] = 1
	}
	const stem = "resnet.embedder.embedder."
	zeros := tensor.Zeros(tensor.Float32, 3)
	ones := tensor.Of([]float32{1, 1, 1}, 3)
	return Files{
		"config.json": `{"model_type": "resnet", "architectures": ["ResNetForImageClassification"], "embedding_size": 3,
			"hidden_sizes": [], "depths": [], "id2label": {"0": "red", "1": "green", "2": "blue"}}`,
		"preprocessor_config.json": `{"size": 8, "crop_pct": 0.5, "do_normalize": false}`,
		"model.safetensors": Weights{
			stem + "convolution.weight":   tensor.Of(filters, 3, 3, 7, 7),
			stem + "normalization.weight": ones, stem + "normalization.running_var": ones,
			stem + "normalization.bias": zeros, stem + "normalization.running_mean": zeros,
			"classifier.1.weight": tensor.Of([]float32{1, 0, 0, 0, 1, 0, 0, 0, 1}, 3, 3), "classifier.1.bias": zeros,
		}.File(),
	}
}
