package models_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/base/quant"
	"github.com/skiff/skiff/internal/testing/decodertest"
	"github.com/skiff/skiff/internal/testing/gguftest"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
)

type metadata = gguftest.Metadata

func llamaFile(t *testing.T, changes settings) *gguftest.File {
	return gguftest.Decoder(t, decodertest.Random(t, changes))
}

// exactLogits keeps a quantised file's products in float32.
func exactLogits(t *testing.T, path string) *tensor.Tensor {
	t.Helper()
	ids := tensor.Of([]int64{1, 0, 200, 1, 77, 1}, 1, 6)
	return mustRun(t, mustLoad(t, path, skiff.WithPrecision(device.High)), tensors{"input_ids": ids})["logits"]
}

func TestGGUFGivesWhatItsCheckpointDoes(t *testing.T) {
	linear := settings{"rope_scaling": settings{"rope_type": "linear", "factor": 4}}
	for name, c := range map[string]struct {
		dir     string
		stated  metadata
		divisor float32
	}{
		"Llama":  {dir: decodertest.Random(t, nil)},
		"tied":   {dir: decodertest.Random(t, settings{"tie_word_embeddings": true})},
		"GPT-2":  {dir: decodertest.RandomGPT2(t, nil)},
		"theta":  {dir: decodertest.Random(t, settings{"rope_theta": 5}), stated: metadata{"llama.rope.freq_base": 5}},
		"linear": {dir: decodertest.Random(t, linear), stated: metadata{"llama.rope.scaling.factor": float32(4)}},
		"older":  {dir: decodertest.Random(t, linear), stated: metadata{"llama.rope.scale_linear": float32(4)}},
		"table":  {dir: decodertest.Random(t, linear), divisor: 4},
		"keys that change nothing": {dir: decodertest.Random(t, nil), stated: metadata{
			"llama.rope.scaling.type": "none", "llama.rope.scaling.factor": float32(4), "llama.expert_count": 0,
			"llama.attention.sliding_window": 2048, "llama.attention.causal": true, "llama.rope.dimension_count": 16,
			"llama.attention.value_length": 16, "llama.vocab_size": 260, "general.name": "x", "qwen2.expert_count": 8,
		}},
	} {
		f := gguftest.Decoder(t, c.dir).With(c.stated)
		if c.divisor != 0 {
			f.Tensors = append(f.Tensors, gguftest.Floats("rope_freqs.weight", slices.Repeat([]float32{4}, 8), 8))
		}
		testenv.Near(t, name, exactLogits(t, f.Save(t)), exactLogits(t, c.dir), 1e-5)
	}
}

func TestGGUFBlocksGiveWhatTheirFloatsDo(t *testing.T) {
	llama, gpt2 := decodertest.Random(t, settings{"hidden_size": 256}), decodertest.RandomGPT2(t, nil)
	for _, format := range []quant.Format{quant.Q4_0, quant.Q8_0, quant.Q4_K, quant.Q6_K} {
		for _, dir := range []string{llama, gpt2} {
			f := gguftest.Decoder(t, dir).SeedBlocks(format)
			testenv.Near(t, format.String(), exactLogits(t, f.Save(t)), exactLogits(t, f.Decoded().Save(t)), 1e-4)
		}
	}
}

func TestGGUFBiasesThatAreLeftOutAreZeros(t *testing.T) {
	withBiases := func(modules map[string]int) *tensor.Tensor {
		f := llamaFile(t, nil)
		f.Tensors = append(f.Tensors, gguftest.Floats("blk.1.attn_v.bias", slices.Repeat([]float32{1}, 32), 32))
		for name, width := range modules {
			f.Tensors = append(f.Tensors, gguftest.Floats(name, make([]float32, width), width))
		}
		return exactLogits(t, f.Save(t))
	}
	got := withBiases(nil)
	testenv.Near(t, "the logits", got, withBiases(map[string]int{"blk.0.attn_q.bias": 64}), 1e-6)
	if slices.Equal(got.Bytes(), exactLogits(t, llamaFile(t, nil).Save(t)).Bytes()) {
		t.Error("the bias changes nothing")
	}
}

func TestGGUFLoadsFromEverySource(t *testing.T) {
	f := gguftest.Critic()
	parts := f.Split("critic", 3)
	parts["config.json"] = `{"model_type": "llama"}`
	parts["mmproj-F16.gguf"] = "GGUF"
	dir := testenv.Folder(t, parts)
	part := filepath.Join(dir, "critic-00002-of-00003.gguf")
	unnamed := testenv.Folder(t, map[string]string{"model.safetensors": string(f.Bytes()), "config.json": "{}"})
	for name, load := range map[string]func() (*skiff.Model, error){
		"bytes":      func() (*skiff.Model, error) { return skiff.LoadBytes(f.Bytes()) },
		"a folder":   func() (*skiff.Model, error) { return skiff.Load(dir) },
		"a part":     func() (*skiff.Model, error) { return skiff.Load(part) },
		"an FS":      func() (*skiff.Model, error) { return skiff.LoadFS(os.DirFS(dir), ".") },
		"by content": func() (*skiff.Model, error) { return skiff.Load(filepath.Join(unnamed, "model.safetensors")) },
	} {
		model, err := load()
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		testenv.Near(t, name, mustRun(t, model, tensors{"input_ids": review})["logits"], praise(1, 4), 1e-5)
		_ = model.Close()
	}
}

func TestGGUFRefusesWhatItWouldNotApply(t *testing.T) {
	add := func(names ...string) func(*gguftest.File) {
		return func(f *gguftest.File) {
			for _, name := range names {
				f.Tensors = append(f.Tensors, gguftest.Floats(name, make([]float32, 32), 32))
			}
		}
	}
	set := func(key string, value any) func(*gguftest.File) {
		return func(f *gguftest.File) { f.With(metadata{key: value}) }
	}
	dir := decodertest.Random(t, nil)
	for want, change := range map[string]func(*gguftest.File){
		`"mamba" is not one of bert, gemma-embedding`: set("general.architecture", "mamba"),
		"a LoRA adapter":                      set("general.type", "adapter"),
		"(mmproj)":                            set("general.architecture", "clip"),
		"llama.expert_count = 8":              set("llama.expert_count", 8),
		"llama.rope.scaling.type = longrope":  set("llama.rope.scaling.type", "longrope"),
		"llama.attention.sliding_window = 64": set("llama.attention.sliding_window", 64),
		"llama.attention.causal = false":      set("llama.attention.causal", false),
		"llama.rope.dimension_count = 8":      set("llama.rope.dimension_count", 8),
		"llama.attention.value_length = 8":    set("llama.attention.value_length", 8),
		"llama.logit_scale = 0.5":             set("llama.logit_scale", float32(0.5)),
		"head_count_kv for each layer":        set("llama.attention.head_count_kv", []int32{2, 1}),
		`no use: "blk.1.attn_k.weight"`:       set("llama.block_count", 1),
		`no use: "output.bias"`:               add("output.bias"),
		`tensors: "blk.N.ffn_up_exps.weight", "rope_factors_long.weight"`: add(
			"blk.0.ffn_up_exps.weight", "blk.1.ffn_up_exps.weight", "rope_factors_long.weight"),
		"tensor types: IQ2_XXS, MXFP4, type 99; unsupported metadata: llama.expert_count": func(f *gguftest.File) {
			for i, number := range []uint32{39, 16, 99, 16} {
				f.Tensors[i].Type = number
			}
			f.With(metadata{"llama.expert_count": 8})
		},
	} {
		f := gguftest.Decoder(t, dir)
		change(f)
		_, err := skiff.LoadBytes(f.Bytes())
		if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a refusal with %q", err, want)
		}
	}
	for want, change := range map[string]func(*gguftest.File){
		"has no general.architecture":            set("general.architecture", nil),
		"has no llama.block_count":               set("llama.block_count", nil),
		"llama.block_count is 100000, want 0 to": set("llama.block_count", 100000),
		"llama.attention.head_count is 0":        set("llama.attention.head_count", 0),
		"embedding_length is wide, want a whole": set("llama.embedding_length", "wide"),
		"llama.rope.freq_base is -1":             set("llama.rope.freq_base", -1.0),
		`has no tensor "blk.2.attn_norm.weight"`: set("llama.block_count", 3),
		"but the metadata implies [64, 32]":      set("llama.feed_forward_length", 64),
		"is F32[32], want F32[8]":                add("rope_freqs.weight"),
		"may be a vocabulary alone":              func(f *gguftest.File) { f.Tensors = nil },
	} {
		f := gguftest.Decoder(t, dir)
		change(f)
		if _, err := skiff.LoadBytes(f.Bytes()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestGGUFClassifierNeedsItsPooler(t *testing.T) {
	f := gguftest.Critic()
	f.Remove("cls.weight", "cls.bias")
	if _, err := skiff.LoadBytes(f.Bytes()); err == nil || !strings.Contains(err.Error(), "lacks the pooler") {
		t.Errorf("got %v", err)
	}
}
