package gguf_test

import (
	"math/rand/v2"
	"testing"
	"testing/fstest"

	"github.com/skiff/skiff/internal/base/quant"
	"github.com/skiff/skiff/internal/testing/decodertest"
	"github.com/skiff/skiff/internal/testing/gguftest"
	"github.com/skiff/skiff/internal/testing/modeltest"
	"github.com/skiff/skiff/tokenizer"
)

// FuzzImport takes a file through load and run, and through its tokenizer. Its header is
// fuzzed apart from its data, which is most of the bytes and where a change finds little.
func FuzzImport(f *testing.F) {
	pieces := gguftest.Metadata{
		"tokenizer.ggml.tokens":     []string{"<unk>", "<s>", "</s>", "▁", "a", "▁a", "<0x62>"},
		"tokenizer.ggml.scores":     []float32{0, 0, 0, -1, -2, -3, 0},
		"tokenizer.ggml.token_type": []int32{2, 3, 3, 1, 1, 1, 6},
		"tokenizer.chat_template":   nil,
	}
	llama := gguftest.Decoder(f, decodertest.Random(f, nil)).SeedBlocks(quant.Q4_0).With(pieces)
	llama.With(gguftest.Metadata{"tokenizer.ggml.model": "llama", "llama.rope.scaling.factor": float32(2)})
	llama.Tensors = append(llama.Tensors, gguftest.Floats("rope_freqs.weight", []float32{1, 1, 1, 1, 2, 4, 8, 8}, 8))
	gpt2 := gguftest.Decoder(f, decodertest.RandomGPT2(f, nil)).SeedBlocks(quant.Q5_1)
	gpt2.With(gguftest.Metadata{
		"tokenizer.ggml.tokens": []string{"a", "b", "ab"}, "tokenizer.ggml.merges": []string{"a b"},
		"tokenizer.ggml.token_type": nil,
	})
	unigram := gguftest.Encoder().With(pieces).With(gguftest.Metadata{"tokenizer.ggml.model": "t5"})

	var data [][]byte
	for i, seed := range []*gguftest.File{llama, gpt2, gguftest.Critic(), unigram} {
		whole := seed.Bytes()
		for _, t := range seed.Tensors {
			t.Data = nil
		}
		headerBytes := len(seed.Bytes())
		data = append(data, whole[headerBytes:])
		for twist := range uint64(20) {
			f.Add(whole[:headerBytes], uint8(i), twist)
		}
	}
	f.Fuzz(func(t *testing.T, header []byte, which uint8, twist uint64) {
		r := rand.New(rand.NewPCG(twist, uint64(len(header))))
		if twist > 0 {
			header = modeltest.Twist(r, header)
		}
		file := append(header[:len(header):len(header)], data[int(which)%len(data)]...)
		modeltest.Probe(t, r, fstest.MapFS{"model.gguf": {Data: file}}, "model.gguf")
		if h, err := read(file); err == nil {
			useTokenizer(h.Metadata)
		}
	})
}

// useTokenizer may fail in any way but a panic.
func useTokenizer(metadata map[string]any) {
	t, err := tokenizer.FromGGUF(metadata)
	if err != nil {
		return
	}
	encoding, _ := t.EncodePair("a ab<s> good\xff", "é[SEP]", tokenizer.EncodeOptions{})
	_, _ = t.Decode(append(encoding.IDs, 0, 1), tokenizer.DecodeOptions{KeepSpecialTokens: true})
}
