package main

import (
	"context"
	"log"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/tensor"
	"github.com/skiff/skiff/tokenizer"
)

const window, windows = 512, 16

// perplexity is over every token but the first of windows spread through a text.
func perplexity(folder, file string, options []skiff.Option) float64 {
	text, err := os.ReadFile(file)
	check(err)
	t, err := tokenizer.Load(filepath.Join(folder, "tokenizer.json"))
	check(err)
	encoding, err := t.Encode(string(text), tokenizer.EncodeOptions{})
	check(err)
	if len(encoding.IDs) < window*windows {
		log.Fatalf("%s has %d tokens, want at least %d", file, len(encoding.IDs), window*windows)
	}
	model, err := skiff.Load(filepath.Join(folder, "config.json"), options...)
	check(err)
	defer model.Close()
	var surprise float64
	for i := range windows {
		ids := encoding.IDs[i*(len(encoding.IDs)/windows):][:window]
		inputs := map[string]*tensor.Tensor{"input_ids": tensor.Of(ids, 1, window)}
		outputs, err := model.Run(context.Background(), inputs)
		check(err)
		logits := tensor.Data[float32](outputs["logits"])
		vocabulary := len(logits) / window
		for at, next := range ids[1:] {
			row := logits[at*vocabulary:][:vocabulary]
			top, total := slices.Max(row), 0.0
			for _, logit := range row {
				total += math.Exp(float64(logit - top))
			}
			surprise += math.Log(total) - float64(row[next]-top)
		}
	}
	return math.Exp(surprise / float64(windows*(window-1)))
}
