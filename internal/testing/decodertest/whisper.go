package decodertest

import (
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"
)

// The small Whispers have windows of four seconds, which timestamps count in fiftieths.
const (
	WhisperSeconds   = 4
	whisperPositions = 50 * WhisperSeconds
	whisperMels      = 8
	whisperContext   = 128
)

// whisperSpecials follow the 256 bytes, and the timestamps follow them.
var whisperSpecials = []string{
	"<|endoftext|>", "<|startoftranscript|>", "<|en|>", "<|de|>", "<|translate|>", "<|transcribe|>",
	"<|startoflm|>", "<|startofprev|>", "<|nospeech|>", "<|notimestamps|>",
}

// WhisperVocabulary is the number of their tokens.
const WhisperVocabulary = End + 10 + whisperPositions + 1

var scriptToken = regexp.MustCompile(`<\|\w+\|>|<\d+>|.`)

// ScriptedWhisper returns the folder of a Whisper that writes a script for every window, as in "<0> Hello<50>",
// where a number is a timestamp. After the start token it wants heard, which is <|en|>, <|de|> or <|nospeech|>.
// A prompt moves the script's place, and so spoils it.
func ScriptedWhisper(t testing.TB, heard, script string) string {
	const n = WhisperVocabulary
	table := make([]float32, n*n)
	for id := range n {
		table[id*n+id] = 1
	}
	tokens := scriptToken.FindAllString(heard+"<|transcribe|>"+script, -1)
	wishes := make([]float32, whisperContext*n)
	for at := range whisperContext {
		id := End
		if at < len(tokens) {
			id = whisperID(tokens[at])
		}
		wishes[at*n+id] = 100
	}
	m := model{config: Settings{
		"model_type": "whisper", "vocab_size": n, "d_model": n, "num_mel_bins": whisperMels, "is_multilingual": true,
		"max_source_positions": whisperPositions, "max_target_positions": whisperContext,
		"encoder_layers": 0, "encoder_attention_heads": 1,
		"decoder_layers": 1, "decoder_attention_heads": 1, "decoder_ffn_dim": 1,
	}}
	m.add("decoder.embed_tokens.weight", table, n, n)
	m.add("decoder.embed_positions.weight", wishes, whisperContext, n)
	m.add("encoder.embed_positions.weight", make([]float32, whisperPositions*n), whisperPositions, n)
	m.addIdle("encoder.conv1", n, whisperMels, 3)
	m.addIdle("encoder.conv2", n, n, 3)
	const layer = "decoder.layers.0."
	for _, attention := range []string{"self_attn", "encoder_attn"} {
		for _, product := range []string{".q_proj", ".k_proj", ".v_proj", ".out_proj"} {
			m.addIdle(layer+attention+product, n, n)
		}
		m.addIdle(layer+attention+"_layer_norm", n)
	}
	m.addIdle(layer+"fc1", 1, n)
	m.addIdle(layer+"fc2", n, 1)
	m.addIdle(layer+"final_layer_norm", n)
	m.addIdle("encoder.layer_norm", n)
	m.add("decoder.layer_norm.weight", slices.Repeat([]float32{1}, n), n)
	m.add("decoder.layer_norm.bias", make([]float32, n), n)
	dir := m.write(t, nil)
	WriteWhisperFiles(t, dir, whisperMels)
	return dir
}

// RandomWhisper returns the folder of a Whisper with one seeded layer in each half. It is sure of its tokens.
func RandomWhisper(t testing.TB) string {
	const width, inner, context = 16, 24, 24
	m := model{config: Settings{
		"model_type": "whisper", "vocab_size": WhisperVocabulary, "d_model": width, "num_mel_bins": whisperMels,
		"max_source_positions": whisperPositions, "max_target_positions": context,
		"encoder_layers": 1, "encoder_attention_heads": 2, "encoder_ffn_dim": inner,
		"decoder_layers": 1, "decoder_attention_heads": 2, "decoder_ffn_dim": inner,
	}}
	add := func(name string, mean float32, dims ...int) {
		m.seed(name+".weight", mean, dims...)
		m.seed(name+".bias", 0, dims[0])
	}
	add("encoder.conv1", 0, width, whisperMels, 3)
	add("encoder.conv2", 0, width, width, 3)
	m.seed("encoder.embed_positions.weight", 0, whisperPositions, width)
	m.seed("decoder.embed_positions.weight", 0, context, width)
	m.seed("decoder.embed_tokens.weight", 0, WhisperVocabulary, width)
	for _, attention := range []string{
		"encoder.layers.0.self_attn", "decoder.layers.0.self_attn", "decoder.layers.0.encoder_attn",
	} {
		for _, product := range []string{".q_proj", ".k_proj", ".v_proj", ".out_proj"} {
			add(attention+product, 0, width, width)
		}
		add(attention+"_layer_norm", 1, width)
	}
	for _, layer := range []string{"encoder.layers.0.", "decoder.layers.0."} {
		add(layer+"fc1", 0, inner, width)
		add(layer+"fc2", 0, width, inner)
		add(layer+"final_layer_norm", 1, width)
	}
	add("encoder.layer_norm", 1, width)
	add("decoder.layer_norm", 10, width)
	dir := m.write(t, nil)
	WriteWhisperFiles(t, dir, whisperMels)
	return dir
}

// addIdle adds a module whose weights and biases are zero.
func (m *model) addIdle(name string, dims ...int) {
	size := 1
	for _, dim := range dims {
		size *= dim
	}
	m.add(name+".weight", make([]float32, size), dims...)
	m.add(name+".bias", make([]float32, dims[0]), dims[0])
}

func whisperID(token string) int {
	if len(token) == 1 {
		return int(token[0])
	}
	if position, err := strconv.Atoi(token[1 : len(token)-1]); err == nil {
		return End + len(whisperSpecials) + position
	}
	return End + slices.Index(whisperSpecials, token)
}

// WriteWhisperFiles writes the tokenizer and the feature extractor of a small Whisper.
func WriteWhisperFiles(t testing.TB, dir string, mels int) {
	t.Helper()
	writeByteTokenizer(t, dir, whisperSpecials...)
	WriteJSON(t, filepath.Join(dir, "tokenizer_config.json"), Settings{"tokenizer_class": "PreTrainedTokenizerFast"})
	features := Settings{"feature_size": mels, "chunk_length": WhisperSeconds}
	WriteJSON(t, filepath.Join(dir, "preprocessor_config.json"), features)
}

// Babble returns 16,000 samples a second of a tone that swells and fades as syllables do.
func Babble(seconds float64) []float32 {
	const rate = 16000
	samples := make([]float32, int(seconds*rate))
	for i := range samples {
		at := float64(i) / rate
		samples[i] = float32(math.Sin(2*math.Pi*220*at) * (0.3 + 0.25*math.Sin(2*math.Pi*3*at)))
	}
	return samples
}
