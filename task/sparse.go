package task

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/locate"
	"github.com/skiff/skiff/tokenizer"
)

// ErrSparseModel is the error of [NewEmbedder] for a model that [NewSparseEmbedder] takes.
var ErrSparseModel = errors.New("it gives sparse vectors, and so needs a SparseEmbedder")

// SparseVector has a weight for some of the tokens in a model's vocabulary.
type SparseVector struct {
	Indices []int32 // the ids of the tokens, in rising order
	Values  []float32
}

// Dot returns how well two texts match: the sum of the products of the weights of the tokens that both have.
func (v SparseVector) Dot(other SparseVector) float64 {
	sum := 0.0
	for i, index := range v.Indices {
		if j, found := slices.BinarySearch(other.Indices, index); found {
			sum += float64(v.Values[i]) * float64(other.Values[j])
		}
	}
	return sum
}

// sparsify keeps the weights that are not zero: at most some of them, the largest, unless that is 0.
func sparsify(weights []float32, most int) (v SparseVector) {
	for id, weight := range weights {
		if weight != 0 {
			v.Indices = append(v.Indices, int32(id))
		}
	}
	if most > 0 && len(v.Indices) > most {
		size := func(id int32) float64 { return math.Abs(float64(weights[id])) }
		slices.SortStableFunc(v.Indices, func(a, b int32) int { return cmp.Compare(size(b), size(a)) })
		v.Indices = slices.Clone(v.Indices[:most])
		slices.Sort(v.Indices)
	}
	for _, id := range v.Indices {
		v.Values = append(v.Values, weights[id])
	}
	return v
}

// SparseEmbedder turns texts into weights for the tokens of a vocabulary, with a SPLADE model, as
// sentence-transformers' SparseEncoder does. It is safe for any number of goroutines.
type SparseEmbedder struct {
	prompting prompting
	most      int // of a vector's weights; 0 is all
	// routes has the usual one under "", and any others under the names of their prompts.
	routes map[string]*sparseRoute
}

// NewSparseEmbedder loads a model that SparseEncoder saved, or the checkpoint of a masked language model,
// whose logits it pools by their maximum. There is no default model.
func NewSparseEmbedder(ctx context.Context, model string, options ...Option) (*SparseEmbedder, error) {
	if model == "" {
		return nil, errors.New("there is no default model for sparse vectors: name a SPLADE model")
	}
	site, o, err := locate.With(ctx, model, options)
	if err != nil {
		return nil, err
	}
	files := &settingsReader{ctx: ctx, site: site}
	saved := files.savedModel()
	e := &SparseEmbedder{prompting: files.prompting(saved), most: limit(saved.MostActive)}
	e.routes = files.sparseRoutes(saved)
	if files.err != nil {
		return nil, files.err
	}
	for _, route := range e.routes {
		if err := route.load(ctx, o.Model); err != nil {
			return nil, errors.Join(err, e.Close())
		}
	}
	return e, nil
}

// With returns an embedder with other options. The two share one model, and closing either closes both.
func (e *SparseEmbedder) With(options EmbedOptions) (_ *SparseEmbedder, err error) {
	adjusted := *e
	adjusted.prompting, err = e.prompting.with(options)
	err = cmp.Or(err, checkDimensions(options.Dimensions, e.Dim()))
	if err != nil {
		return nil, err
	}
	adjusted.most = cmp.Or(options.Dimensions, e.most)
	return &adjusted, nil
}

func (e *SparseEmbedder) route() *sparseRoute {
	return cmp.Or(e.routes[e.prompting.chosenName], e.routes[""])
}

// Embed returns a vector for each text, in order. A text past the model's length limit is cut.
func (e *SparseEmbedder) Embed(ctx context.Context, texts []string) ([]SparseVector, error) {
	vectors := make([]SparseVector, len(texts))
	encode := func(i int) (tokenizer.Encoding, error) { return e.encode(texts[i]) }
	err := e.route().weighAll(ctx, len(texts), encode, func(i int, weights []float32) error {
		vectors[i] = sparsify(weights, e.most)
		return checkFinite(vectors[i].Values)
	})
	if err != nil {
		return nil, err
	}
	return vectors, nil
}

// EmbedQuery is [SparseEmbedder.Embed] for one text, with the prompt "query" and any modules for queries.
func (e *SparseEmbedder) EmbedQuery(ctx context.Context, text string) (SparseVector, error) {
	queries := *e
	queries.prompting.chosenName = queryPrompt
	vectors, err := queries.Embed(ctx, []string{text})
	if err != nil {
		return SparseVector{}, err
	}
	return vectors[0], nil
}

// EmbedDocuments is [SparseEmbedder.Embed] with the prompt "document" and any modules for documents.
func (e *SparseEmbedder) EmbedDocuments(ctx context.Context, texts []string) ([]SparseVector, error) {
	documents := *e
	documents.prompting.chosenName = documentPrompt
	return documents.Embed(ctx, texts)
}

func (e *SparseEmbedder) encode(text string) (tokenizer.Encoding, error) {
	route := e.route()
	return route.encodeWith(e.prompting, route.tokenizer, text)
}

// Dim returns the size of the vocabulary, which every index is below.
func (e *SparseEmbedder) Dim() int { return e.route().width }

// MaxLength returns the most that the model reads of a text, counting the prompt and the special tokens.
func (e *SparseEmbedder) MaxLength() int { return e.route().limitFor(e.prompting) }

// CountTokens returns how many tokens the model would read of a text, without running it.
func (e *SparseEmbedder) CountTokens(text string) (int, error) {
	encoding, err := e.encode(text)
	return len(encoding.IDs), err
}

// Prompts returns the model's prompts by name.
func (e *SparseEmbedder) Prompts() map[string]string { return e.prompting.all() }

// Tokenizer returns the model's tokenizer, whose [tokenizer.Tokenizer.Token] says what an index stands for.
func (e *SparseEmbedder) Tokenizer() *tokenizer.Tokenizer { return e.route().tokenizer }

// Model returns the network from tokens to logits, which closes with the embedder.
// It is nil where a table gives the weights.
func (e *SparseEmbedder) Model() *skiff.Model {
	if network := e.route().encoder; network != nil {
		return network.model
	}
	return nil
}

// Close releases the model.
func (e *SparseEmbedder) Close() error {
	for _, route := range e.routes {
		if route.loaded != nil {
			route.loaded.Close()
		}
	}
	return nil
}
