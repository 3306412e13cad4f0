package gguftest

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/skiff/skiff/internal/testing/checkpointtest"
	"github.com/skiff/skiff/internal/testing/decodertest"
	"github.com/skiff/skiff/tensor"
	"github.com/skiff/skiff/tensorfile"
)

// Floats returns a tensor of float32.
func Floats(name string, values []float32, dims ...int) *Tensor {
	return &Tensor{Name: name, Dims: dims, Data: tensor.Of(values, dims...).Bytes()}
}

var decoderNames = strings.NewReplacer(
	"model.embed_tokens", "token_embd", "model.norm", "output_norm", "lm_head", "output", "model.layers", "blk",
	"input_layernorm", "attn_norm", "post_attention_layernorm", "ffn_norm",
	"self_attn.q_proj", "attn_q", "self_attn.k_proj", "attn_k", "self_attn.v_proj", "attn_v",
	"self_attn.o_proj", "attn_output", "mlp.gate_proj", "ffn_gate", "mlp.up_proj", "ffn_up",
	"mlp.down_proj", "ffn_down",

	"wte", "token_embd", "wpe", "position_embd", "ln_f", "output_norm", "h.0", "blk.0", "ln_1", "attn_norm",
	"attn.c_attn", "attn_qkv", "attn.c_proj", "attn_output", "ln_2", "ffn_norm", "mlp.c_fc", "ffn_up",
	"mlp.c_proj", "ffn_down",
)

// Decoder converts a folder of package decodertest, whose weights are float32.
func Decoder(t testing.TB, dir string) *File {
	t.Helper()
	var config map[string]any
	data, err := os.ReadFile(filepath.Join(dir, "config.json"))
	if err == nil {
		err = json.Unmarshal(data, &config)
	}
	weights, readErr := tensorfile.Read(filepath.Join(dir, "model.safetensors"))
	if err != nil || readErr != nil {
		t.Fatal(err, readErr)
	}
	architecture := config["model_type"].(string)
	f := &File{Metadata: ByteTokenizer()}
	f.With(decoderMetadata(architecture, config))
	for _, w := range weights.Tensors {
		name := decoderNames.Replace(w.Name)
		values, dims := tensor.Data[float32](w.Tensor), w.Tensor.Shape().Dims()
		switch {
		case architecture == "llama" && (strings.Contains(name, "attn_q") || strings.Contains(name, "attn_k")):
			depth := int(config["head_dim"].(float64))
			values = swapAxes(values, 2, depth/2, len(values)/dims[0])
		case architecture == "gpt2" && strings.HasPrefix(name, "blk") && len(dims) == 2:
			values = swapAxes(values, dims[0], dims[1], 1)
			slices.Reverse(dims)
		}
		f.Tensors = append(f.Tensors, Floats(name, values, dims...))
	}
	return f
}

func decoderMetadata(architecture string, config map[string]any) Metadata {
	m := Metadata{"general.architecture": architecture}
	if architecture == "gpt2" {
		config["intermediate_size"] = 4 * config["n_embd"].(float64)
		m["gpt2.attention.layer_norm_epsilon"] = float32(1e-5)
	} else {
		m[architecture+".attention.layer_norm_rms_epsilon"] = float32(1e-6)
		m[architecture+".feed_forward_length"] = 1 // a model with no layers states none
	}
	for key, settings := range map[string][]string{
		"block_count":             {"num_hidden_layers", "n_layer"},
		"context_length":          {"max_position_embeddings", "n_positions"},
		"embedding_length":        {"hidden_size", "n_embd"},
		"feed_forward_length":     {"intermediate_size"},
		"attention.head_count":    {"num_attention_heads", "n_head"},
		"attention.head_count_kv": {"num_key_value_heads"},
		"attention.key_length":    {"head_dim"},
	} {
		for _, setting := range settings {
			if size, ok := config[setting].(float64); ok {
				m[architecture+"."+key] = int(size)
			}
		}
	}
	return m
}

// swapAxes turns [..., a, b, inner] into [..., b, a, inner].
func swapAxes(values []float32, a, b, inner int) (swapped []float32) {
	for block := range slices.Chunk(values, a*b*inner) {
		for j := range b {
			for i := range a {
				swapped = append(swapped, block[(i*b+j)*inner:][:inner]...)
			}
		}
	}
	return swapped
}

// The types of token.
const (
	Normal int32 = iota + 1
	Unknown
	Control
	UserDefined
	Unused
	Byte
)

// ByteTokenizer returns the tokenizer of package decodertest. Its end token is <turn>, and <end> ends a text too.
func ByteTokenizer() Metadata {
	var tokens []string
	substitute := rune(256) // GPT-2 spells the bytes that do not print with the characters from here on
	for b := range rune(256) {
		spelling := b
		if !unicode.IsPrint(b) || b == ' ' {
			spelling = substitute
			substitute++
		}
		tokens = append(tokens, string(spelling))
	}
	return Metadata{
		"tokenizer.ggml.model":        "gpt2",
		"tokenizer.ggml.pre":          "gpt-2",
		"tokenizer.ggml.tokens":       append(tokens, "<end>", "<turn>", "[PAD258]", "[PAD259]"),
		"tokenizer.ggml.token_type":   append(slices.Repeat([]int32{Normal}, 256), Control, Control, Unused, Unused),
		"tokenizer.ggml.bos_token_id": decodertest.End,
		"tokenizer.ggml.eot_token_id": decodertest.End,
		"tokenizer.ggml.eos_token_id": decodertest.Turn,
		"tokenizer.chat_template":     decodertest.Template,
	}
}

var bertNames = strings.NewReplacer(
	"bert.embeddings.word_embeddings", "token_embd", "bert.embeddings.position_embeddings", "position_embd",
	"bert.embeddings.token_type_embeddings", "token_types", "bert.embeddings.LayerNorm", "token_embd_norm",
	"bert.encoder.layer", "blk", "attention.self.query", "attn_q", "attention.self.key", "attn_k",
	"attention.self.value", "attn_v", "attention.output.dense", "attn_output",
	"attention.output.LayerNorm", "attn_output_norm", "intermediate.dense", "ffn_up", "output.dense", "ffn_down",
	"output.LayerNorm", "layer_output_norm", "bert.pooler.dense", "cls", "classifier", "cls.output",
)

// Critic returns that of package checkpointtest.
func Critic() *File {
	f := &File{Metadata: Metadata{
		"general.architecture": "bert", "bert.block_count": 1, "bert.context_length": 8, "bert.embedding_length": 2,
		"bert.feed_forward_length": 2, "bert.attention.head_count": 1, "bert.attention.causal": false,
		"bert.attention.layer_norm_epsilon": float32(1),
		"bert.classifier.output_labels":     []string{"bad", "good"},
		"tokenizer.ggml.model":              "bert",
		"tokenizer.ggml.tokens":             []string{"[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "▁good", "▁bad"},
		"tokenizer.ggml.token_type":         []int32{Control, Control, Control, Control, Control, Normal, Normal},
	}}
	for name, w := range checkpointtest.CriticWeights() {
		f.Tensors = append(f.Tensors, Floats(bertNames.Replace(name), tensor.Data[float32](w), w.Shape().Dims()...))
	}
	slices.SortFunc(f.Tensors, func(a, b *Tensor) int { return strings.Compare(a.Name, b.Name) })
	return f
}

// Encoder returns [Critic] without its head, for embedding.
func Encoder() *File {
	f := Critic().With(Metadata{"bert.classifier.output_labels": nil})
	f.Remove("cls.weight", "cls.bias", "cls.output.weight", "cls.output.bias")
	return f
}
