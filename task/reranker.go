package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/tokenizer"
)

const defaultReranker = "hf:cross-encoder/ms-marco-MiniLM-L6-v2"

// Reranker orders texts by how well they answer a query. It reads the query with
// each text, so it is slower and more exact than comparing an [Embedder]'s
// vectors. It is safe for any number of goroutines.
type Reranker struct{ scorer *scorer }

// Match is one text's fit to a query.
type Match struct {
	Index int // among the texts
	// Score is the probability that the text is relevant: the sigmoid of Logit.
	Score, Logit float64
}

// NewReranker loads a cross-encoder, or for "" ms-marco-MiniLM-L6-v2 from the hub.
// The model gives one logit, or two of which the second means relevant.
func NewReranker(ctx context.Context, model string, options ...Option) (*Reranker, error) {
	s, err := loadScorer(ctx, cmp.Or(model, defaultReranker), options)
	if err != nil {
		return nil, err
	}
	if s.encoder.width > 2 {
		return nil, errors.Join(fmt.Errorf("%s is not a reranker: it has %d classes, want 1 or 2", model, s.encoder.width), s.encoder.model.Close())
	}
	return &Reranker{s}, nil
}

// Rerank returns a match for each text, the best first. Of a query and a text that
// pass the model's length limit together, the longer is cut.
func (r *Reranker) Rerank(ctx context.Context, query string, texts []string) ([]Match, error) {
	s, matches := r.scorer, make([]Match, len(texts))
	encode := func(i int) (tokenizer.Encoding, error) { return s.tokenizer.EncodePair(query, texts[i], s.cut) }
	err := s.score(ctx, len(texts), encode, func(i int, logits []float32) error {
		logit := float64(logits[0])
		if len(logits) == 2 {
			logit = float64(logits[1]) - logit
		}
		matches[i] = Match{Index: i, Score: sigmoid(logit), Logit: logit}
		return checkFinite(logits)
	})
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(matches, func(a, b Match) int { return cmp.Compare(b.Logit, a.Logit) })
	return matches, nil
}

// Model returns the network from tokens to logits, which closes with the reranker.
func (r *Reranker) Model() *skiff.Model { return r.scorer.encoder.model }

// Close releases the model.
func (r *Reranker) Close() error { return r.scorer.encoder.model.Close() }
