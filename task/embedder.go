package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/locate"
	"github.com/skiff/skiff/tokenizer"
)

const defaultEmbedder = "hf:sentence-transformers/all-MiniLM-L6-v2"

// Embedder turns texts into vectors, as the sentence-transformers library does.
// It is safe for any number of goroutines.
type Embedder struct {
	recipe    recipe
	prompting prompting
	tokenizer *tokenizer.Tokenizer
	encoder   *encoder
	model2vec *model2vec // nil for any other model
	tower     *textTower // nil unless the model is CLIP or SigLIP
}

// NewEmbedder loads a model, or for "" all-MiniLM-L6-v2 from the hub.
//
// Prompts, pooling, Dense modules, normalisation and the length limit are as the model's
// sentence-transformers files state. Without those, a vector is the mean over a
// text's tokens, or a language model's last state, and is not normalised. A GGUF
// file that states its pooling gives normalised vectors. A table of model2vec's
// gives the vectors that that library does. CLIP and SigLIP give vectors of length 1, in the
// same space as those of an [ImageEmbedder] with that model.
func NewEmbedder(ctx context.Context, model string, options ...Option) (*Embedder, error) {
	model = cmp.Or(model, defaultEmbedder)
	site, o, err := locate.With(ctx, model, options)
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
		source, err = e.readSettings(ctx, site)
	}
	if err != nil {
		return nil, err
	}
	source.Use = format.Use{States: true}
	findStates := func(network *encoder) error { return network.findStates(ctx, len(e.recipe.pooling) > 0) }
	if e.tower != nil {
		findStates = func(network *encoder) error { return network.findTowerOutput(ctx) }
	}
	e.encoder, err = loadEncoder(ctx, site, source, o.Model, findStates)
	if err != nil {
		return nil, err
	}
	if err := e.recipe.complete(e.tokenizer, e.encoder, o.Model); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", site, err), e.Close())
	}
	return e, nil
}

// readSettings returns the network, which may be in a subfolder.
func (e *Embedder) readSettings(ctx context.Context, site *locate.Site) (_ *engine.Source, err error) {
	files := &settingsReader{ctx: ctx, site: site}
	saved := files.savedModel()
	e.prompting = files.prompting(saved)
	if files.isStatic(saved) {
		return e.readStatic(files, saved)
	}
	e.recipe = files.readRecipe(saved)
	if files.err != nil {
		return nil, files.err
	}
	e.tokenizer, err = e.recipe.loadTokenizer(ctx, files.site)
	if err != nil {
		return nil, err
	}
	if err := e.readTower(files); err != nil {
		return nil, err
	}
	return files.site.Source(ctx)
}

// With returns an embedder with other options, and loads nothing. The two share one model,
// and closing either closes both.
func (e *Embedder) With(options EmbedOptions) (_ *Embedder, err error) {
	adjusted := *e
	adjusted.prompting, err = e.prompting.with(options)
	err = cmp.Or(err, checkDimensions(options.Dimensions, e.Dim()))
	if err != nil {
		return nil, err
	}
	if options.Dimensions > 0 && options.Dimensions < e.Dim() {
		adjusted.recipe.kept = options.Dimensions
		adjusted.recipe.renormalize = e.recipe.normalize
	}
	return &adjusted, nil
}

// Prompts returns the model's prompts by name.
func (e *Embedder) Prompts() map[string]string { return e.prompting.all() }

// MaxLength returns the most that the model reads of a text, counting the prompt and the special tokens.
// [Embedder.CountTokens] of an empty text says how many of them those take.
func (e *Embedder) MaxLength() int { return e.recipe.limitFor(e.prompting) }

// CountTokens returns how many tokens the model would read of a text, without running it.
func (e *Embedder) CountTokens(text string) (int, error) {
	encoding, err := e.encode(text)
	return len(encoding.IDs), err
}

// Dim returns the length of each vector.
func (e *Embedder) Dim() int { return e.recipe.kept }

// Embed returns a vector for each text, in order. A text past the model's length
// limit is cut. It batches the texts itself, so give it many at once.
func (e *Embedder) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	vectors, _, err := e.EmbedAndCount(ctx, texts)
	return vectors, err
}

// EmbedQuery returns the vector of a query, with the model's prompt "query".
// It is a chromem-go EmbeddingFunc, and with [Embedder.EmbedDocuments] makes the embedder one of langchaingo's.
func (e *Embedder) EmbedQuery(ctx context.Context, text string) ([]float32, error) {
	queries := *e
	queries.prompting.chosenName = queryPrompt
	vectors, err := queries.Embed(ctx, []string{text})
	if err != nil {
		return nil, err
	}
	return vectors[0], nil
}

// EmbedDocuments is [Embedder.Embed] for the texts that queries will search, with the model's prompt "document".
func (e *Embedder) EmbedDocuments(ctx context.Context, texts []string) ([][]float32, error) {
	documents := *e
	documents.prompting.chosenName = documentPrompt
	return documents.Embed(ctx, texts)
}

// EmbedAndCount is [Embedder.Embed], and also says how many tokens the model read of each text.
func (e *Embedder) EmbedAndCount(ctx context.Context, texts []string) (vectors [][]float32, tokens []int, err error) {
	skipped, err := e.unpooledTokens()
	if err != nil {
		return nil, nil, err
	}
	vectors = make([][]float32, len(texts))
	tokens = make([]int, len(texts))
	encode := func(i int) (tokenizer.Encoding, error) {
		encoding, err := e.encode(texts[i])
		tokens[i] = len(encoding.IDs)
		return e.tower.pad(encoding), err
	}
	err = e.encoder.runAll(ctx, len(texts), encode, func(i int, states []float32) error {
		vectors[i] = e.recipe.pool(states, e.encoder.width, skipped)
		return nil
	})
	if err == nil {
		err = e.recipe.finish(ctx, vectors)
	}
	if err != nil {
		return nil, nil, err
	}
	return vectors, tokens, nil
}

// Model returns the network from tokens to states, which closes with the embedder.
func (e *Embedder) Model() *skiff.Model { return e.encoder.model }

func (e *Embedder) encode(text string) (tokenizer.Encoding, error) {
	if e.model2vec != nil {
		return e.model2vec.encode(e.tokenizer, e.prompting, text, e.MaxLength())
	}
	return e.recipe.encodeWith(e.prompting, e.tokenizer, text)
}

// Close releases the model.
func (e *Embedder) Close() error {
	err := e.encoder.model.Close()
	for _, d := range e.recipe.dense {
		if d.model != nil {
			err = errors.Join(err, d.model.Close())
		}
	}
	return err
}

// Tokenizer returns the model's tokenizer.
func (e *Embedder) Tokenizer() *tokenizer.Tokenizer { return e.tokenizer }
