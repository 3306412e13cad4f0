package task

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/locate"
	"github.com/skiff/skiff/tokenizer"
)

const (
	defaultEmbedder = "hf:sentence-transformers/all-MiniLM-L6-v2"
	// defaultEmbedderWeights has the same network as an ONNX file, but not its settings.
	defaultEmbedderWeights = "hf:Xenova/all-MiniLM-L6-v2/onnx/model.onnx"
)

// Embedder turns texts into vectors, as the sentence-transformers library does.
// It is safe for any number of goroutines.
type Embedder struct {
	recipe    recipe
	tokenizer *tokenizer.Tokenizer
	encoder   *encoder
}

// NewEmbedder loads a model, or for "" all-MiniLM-L6-v2 from the hub.
//
// Pooling, normalisation, lower-casing and the length limit are as the model's
// sentence-transformers files state. Without those, a vector is the mean over a
// text's tokens, and is not normalised.
func NewEmbedder(ctx context.Context, model string, settings ...Option) (*Embedder, error) {
	var o options
	for _, apply := range settings {
		if apply != nil {
			apply(&o)
		}
	}
	if _, err := engine.Configure(o.model); err != nil { // before a long download
		return nil, err
	}
	weights := model
	if model == "" || model == defaultEmbedder {
		model, weights = defaultEmbedder, defaultEmbedderWeights
	}
	finder := locate.Finder{Client: o.client, Progress: o.progress}
	site, err := finder.Find(model)
	if err != nil {
		return nil, err
	}
	e := &Embedder{}
	if e.recipe, err = readRecipe(ctx, site, model == defaultEmbedder); err != nil {
		return nil, err
	}
	if e.tokenizer, err = loadTokenizer(ctx, site); err != nil {
		return nil, err
	}
	if site, err = finder.Find(weights); err != nil {
		return nil, err
	}
	if e.encoder, err = loadEncoder(ctx, site, len(e.recipe.pooling) > 0, o.model); err != nil {
		return nil, err
	}
	e.recipe.complete(e.tokenizer, e.encoder)
	return e, nil
}

func loadTokenizer(ctx context.Context, site *locate.Site) (*tokenizer.Tokenizer, error) {
	path, err := site.Companion(ctx, "tokenizer.json")
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s needs a tokenizer.json with it: %w", site, err)
	} else if err != nil {
		return nil, err
	}
	return tokenizer.Load(path)
}

// Dim returns the length of each vector.
func (e *Embedder) Dim() int { return e.recipe.kept }

// Embed returns a vector for each text, in order. A text past the model's length
// limit is cut. It batches the texts itself, so give it many at once.
func (e *Embedder) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	encodings, lengths := make([]tokenizer.Encoding, len(texts)), make([]int, len(texts))
	err := forEach(ctx, len(texts), e.encoder.threads, func(_ context.Context, i int) (err error) {
		if encodings[i], err = e.encode(texts[i]); err != nil {
			return fmt.Errorf("text %d: %w", i, err)
		}
		lengths[i] = len(encodings[i].IDs)
		return nil
	})
	if err != nil {
		return nil, err
	}
	vectors := make([][]float32, len(texts))
	for i, n := range lengths {
		if n == 0 {
			vectors[i] = make([]float32, e.Dim())
		}
	}
	batches := group(lengths, e.encoder.batching)
	err = forEach(ctx, len(batches), e.encoder.concurrentRuns(), func(ctx context.Context, i int) error {
		batch := make([]tokenizer.Encoding, len(batches[i]))
		for row, text := range batches[i] {
			batch[row] = encodings[text]
		}
		states, err := e.encoder.run(ctx, batch)
		for row := range states {
			vectors[batches[i][row]] = e.recipe.vector(states[row], e.encoder.width)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return vectors, nil
}

func (e *Embedder) encode(text string) (tokenizer.Encoding, error) {
	text = e.recipe.prompt + text
	if e.recipe.lowerCase {
		// İ is the one letter whose lower case is two characters.
		text = strings.ToLower(strings.ReplaceAll(text, "İ", "i\u0307"))
	}
	return e.tokenizer.Encode(text, tokenizer.Options{MaxLength: e.recipe.maxTokens})
}

// Close releases the model.
func (e *Embedder) Close() error { return e.encoder.model.Close() }
