package decodertest

import (
	"path/filepath"
	"testing"
)

// RandomT5 returns the folder of a T5 with one seeded layer in each half. It starts a text
// with <turn>, and never ends one unless the settings give an "eos_token_id".
func RandomT5(t testing.TB, settings Settings) string {
	const width, inner, heads, buckets = 128, 128, 4, 32
	m := model{narrowing: 16, config: Settings{
		"model_type": "t5", "d_model": width, "d_ff": inner, "num_heads": heads, "d_kv": width / heads,
		"num_layers": 1, "decoder_start_token_id": Turn, "tie_word_embeddings": false,
	}}
	add := func(name string, mean float32, dims ...int) { m.seed(name+".weight", mean, dims...) }
	addAttention := func(part, name string) {
		add(part+".layer_norm", 1, width)
		for _, product := range []string{".q", ".k", ".v", ".o"} {
			add(part+"."+name+product, 0, width, width)
		}
	}
	addHalf := func(half, feedForward string) {
		addAttention(half+".block.0.layer.0", "SelfAttention")
		add(half+".block.0.layer.0.SelfAttention.relative_attention_bias", 0, buckets, heads)
		add(feedForward+".layer_norm", 1, width)
		add(feedForward+".DenseReluDense.wi", 0, inner, width)
		add(feedForward+".DenseReluDense.wo", 0, width, inner)
		add(half+".final_layer_norm", 1, width)
	}
	add("shared", 0, Vocabulary, width)
	addHalf("encoder", "encoder.block.0.layer.1")
	addHalf("decoder", "decoder.block.0.layer.2")
	addAttention("decoder.block.0.layer.1", "EncDecAttention")
	add("lm_head", 0, Vocabulary, width)
	dir := m.write(t, settings)
	WritePlainTokenizer(t, dir)
	return dir
}

// WritePlainTokenizer writes the tokenizer with settings that keep any architecture's class from changing it.
func WritePlainTokenizer(t testing.TB, dir string) {
	t.Helper()
	WriteTokenizer(t, dir)
	WriteJSON(t, filepath.Join(dir, "tokenizer_config.json"), Settings{"tokenizer_class": "PreTrainedTokenizerFast"})
}
