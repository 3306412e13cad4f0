package task

import (
	"cmp"
	"context"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/locate"
	"github.com/skiff/skiff/tokenizer"
)

const defaultEmbedder = "hf:sentence-transformers/all-MiniLM-L6-v2"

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
// text's tokens, or a language model's last state, and is not normalised. A GGUF
// file that states its pooling gives normalised vectors.
func NewEmbedder(ctx context.Context, model string, options ...Option) (*Embedder, error) {
	model = cmp.Or(model, defaultEmbedder)
	site, o, err := locate.With(model, options)
	if err != nil {
		return nil, err
	}
	source, err := site.GGUF(ctx)
	if err != nil {
		return nil, err
	}
	e := &Embedder{}
	if source != nil {
		err = e.readGGUF(site, source)
	} else {
		err = e.readSettings(ctx, site)
	}
	if err != nil {
		return nil, err
	}
	findStates := func(network *encoder) error { return network.findStates(ctx, len(e.recipe.pooling) > 0) }
	e.encoder, err = loadEncoder(ctx, site, source, o.Model, findStates)
	if err != nil {
		return nil, err
	}
	e.recipe.complete(e.tokenizer, e.encoder)
	return e, nil
}

func (e *Embedder) readSettings(ctx context.Context, site *locate.Site) (err error) {
	e.recipe, err = readRecipe(ctx, site)
	if err != nil {
		return err
	}
	e.tokenizer, err = e.recipe.loadTokenizer(ctx, site)
	return err
}

// Dim returns the length of each vector.
func (e *Embedder) Dim() int { return e.recipe.kept }

// Embed returns a vector for each text, in order. A text past the model's length
// limit is cut. It batches the texts itself, so give it many at once.
func (e *Embedder) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	vectors, _, err := e.EmbedAndCount(ctx, texts)
	return vectors, err
}

// EmbedAndCount is [Embedder.Embed], and also says how many tokens the model read of each text.
func (e *Embedder) EmbedAndCount(ctx context.Context, texts []string) (vectors [][]float32, tokens []int, err error) {
	vectors = make([][]float32, len(texts))
	tokens = make([]int, len(texts))
	encode := func(i int) (tokenizer.Encoding, error) {
		encoding, err := e.encode(texts[i])
		tokens[i] = len(encoding.IDs)
		return encoding, err
	}
	err = e.encoder.runAll(ctx, len(texts), encode, func(i int, states []float32) error {
		if states == nil {
			vectors[i] = make([]float32, e.Dim())
		} else {
			vectors[i] = e.recipe.vector(states, e.encoder.width)
		}
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	return vectors, tokens, nil
}

// Model returns the network from tokens to states, which closes with the embedder.
func (e *Embedder) Model() *skiff.Model { return e.encoder.model }

func (e *Embedder) encode(text string) (tokenizer.Encoding, error) {
	return e.tokenizer.Encode(e.recipe.prompt+text, tokenizer.EncodeOptions{MaxLength: e.recipe.maxTokens})
}

// Close releases the model.
func (e *Embedder) Close() error { return e.encoder.model.Close() }

// Tokenizer returns the model's tokenizer.
func (e *Embedder) Tokenizer() *tokenizer.Tokenizer { return e.tokenizer }
