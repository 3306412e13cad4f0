package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/tokenizer"
)

// PairClassifier labels how two texts relate, as transformers' text-classification
// pipeline does with a text_pair. It is safe for any number of goroutines.
type PairClassifier struct {
	scorer *scorer
	// unrelated is the class of texts that say nothing of each other, or -1.
	unrelated int
}

// Pair is two texts, such as a premise and a hypothesis.
type Pair struct{ First, Second string }

// NewPairClassifier loads a model, or for "" bart-large-mnli from the hub. That tells whether the second of two
// English texts follows from the first (entailment), conflicts with it (contradiction), or neither (neutral).
func NewPairClassifier(ctx context.Context, model string, options ...Option) (*PairClassifier, error) {
	s, err := loadScorer(ctx, cmp.Or(model, defaultInferenceModel), options, readPipeline)
	if err != nil {
		return nil, err
	}
	return &PairClassifier{s, s.classNamed("neutral", "not_", "not ", "non_", "non-")}, nil
}

// Classify returns all the labels for each pair, the best first. It batches the pairs itself, so give it many at once.
//
// Past the model's length limit, the longer text is read through overlapping windows. The result is that of the
// window least likely to be neutral, or not_entailment or the like. A model with one class takes its best window,
// and any other the mean of the logits. If both texts are too long, the error matches [tokenizer.ErrTooLong].
func (c *PairClassifier) Classify(ctx context.Context, pairs []Pair) ([][]Label, error) {
	passages, err := c.scorer.readPassages(ctx, len(pairs), func(i int) (*passage, error) {
		p, err := c.prepare(pairs[i])
		if err != nil {
			return nil, fmt.Errorf("pair %d: %w", i, err)
		}
		return p, nil
	})
	if err != nil {
		return nil, err
	}
	labels := make([][]Label, len(pairs))
	for i, p := range passages {
		labels[i], err = c.scorer.rank(c.combine(p.windows))
		if err != nil {
			return nil, err
		}
	}
	return labels, nil
}

func (c *PairClassifier) prepare(pair Pair) (*passage, error) {
	s := c.scorer
	input, err := s.tokenizer.EncodePair(pair.First, pair.Second, withOffsets)
	if err != nil {
		return nil, err
	}
	longer := generic.Pick(tokensOf(input, 1) > tokensOf(input, 0), 1, 0)
	p, err := newPassage(input, longer, s.cut.MaxLength, s.overlap())
	if errors.Is(err, tokenizer.ErrTooLong) {
		err = fmt.Errorf("the shorter text: %w", err)
	}
	return p, err
}

// combine returns the logits of a whole pair. A mean would drown the one window that has something to say.
func (c *PairClassifier) combine(windows []window) []float32 {
	var interest func(w window) float64
	switch {
	case c.scorer.encoder.width == 1:
		interest = func(w window) float64 { return float64(w.outputs[0]) }
	case c.unrelated >= 0:
		interest = func(w window) float64 { return -softmax(w.outputs)[c.unrelated] }
	default:
		return meanOutputs(windows)
	}
	return slices.MaxFunc(windows, func(a, b window) int { return cmp.Compare(interest(a), interest(b)) }).outputs
}

func meanOutputs(windows []window) []float32 {
	mean := make([]float32, len(windows[0].outputs))
	for _, w := range windows {
		for i, x := range w.outputs {
			mean[i] += x / float32(len(windows))
		}
	}
	return mean
}

// Close releases the model.
func (c *PairClassifier) Close() error { return c.scorer.encoder.model.Close() }
