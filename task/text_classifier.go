package task

import (
	"cmp"
	"context"
	"fmt"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/tokenizer"
)

const defaultTextClassifier = "hf:distilbert/distilbert-base-uncased-finetuned-sst-2-english"

// TextClassifier labels texts, as transformers' text-classification pipeline does.
// It is safe for any number of goroutines.
type TextClassifier struct{ scorer *scorer }

// NewTextClassifier loads a model, or for "" DistilBERT SST-2 from the hub, which
// tells whether English is POSITIVE or NEGATIVE. The labels are those in the
// model's config.json.
func NewTextClassifier(ctx context.Context, model string, options ...Option) (*TextClassifier, error) {
	s, err := loadScorer(ctx, cmp.Or(model, defaultTextClassifier), options, readPipeline)
	if err != nil {
		return nil, err
	}
	return &TextClassifier{s}, nil
}

// readPipeline is for the jobs of transformers' pipelines, which read none of sentence-transformers' files.
func readPipeline(files *settingsReader) textSettings {
	return textSettings{}
}

// Classifier returns the reranker's model as a classifier, which closes with the reranker.
// It is nil for a language model whose logits mean nothing without the reranker's prompt or answers.
func (r *Reranker) Classifier() *TextClassifier {
	if j := r.scorer.judge; j.prompt != nil || j.answers != nil {
		return nil
	}
	return &TextClassifier{r.scorer}
}

// Classify returns all the labels for each text, the best first. A text past the
// model's length limit is cut. It batches the texts itself, so give it many at once.
func (c *TextClassifier) Classify(ctx context.Context, texts []string) ([][]Label, error) {
	s := c.scorer
	labels := make([][]Label, len(texts))
	encode := func(i int) (tokenizer.Encoding, error) { return s.tokenizer.Encode(texts[i], s.cut) }
	err := s.score(ctx, len(texts), encode, func(i int, logits []float32) (err error) {
		labels[i], err = s.rank(logits)
		return err
	})
	if err != nil {
		return nil, err
	}
	return labels, nil
}

// ClassifyEncoded is [TextClassifier.Classify] for texts or pairs that the classifier's tokenizer has encoded.
// An input must be within [TextClassifier.MaxLength].
func (c *TextClassifier) ClassifyEncoded(ctx context.Context, inputs []tokenizer.Encoding) ([][]Label, error) {
	return c.label(ctx, inputs, c.scorer.classes)
}

// Logits is [TextClassifier.ClassifyEncoded] with the model's logits for the scores.
func (c *TextClassifier) Logits(ctx context.Context, inputs []tokenizer.Encoding) ([][]Label, error) {
	unscaled := c.scorer.classes
	unscaled.Problem = "regression"
	return c.label(ctx, inputs, unscaled)
}

func (c *TextClassifier) label(ctx context.Context, inputs []tokenizer.Encoding, known classes) ([][]Label, error) {
	labels := make([][]Label, len(inputs))
	encode := func(i int) (tokenizer.Encoding, error) {
		input := inputs[i]
		if len(input.IDs) > c.MaxLength() {
			return input, fmt.Errorf("%w: the limit is %d", tokenizer.ErrTooLong, c.MaxLength())
		}
		if len(input.TypeIDs) != len(input.IDs) {
			return input, fmt.Errorf("it has %d ids, but %d type ids", len(input.IDs), len(input.TypeIDs))
		}
		return input, nil
	}
	err := c.scorer.score(ctx, len(inputs), encode, func(i int, logits []float32) (err error) {
		labels[i], err = known.rank(logits)
		return err
	})
	if err != nil {
		return nil, err
	}
	return labels, nil
}

// Tokenizer returns the model's tokenizer.
func (c *TextClassifier) Tokenizer() *tokenizer.Tokenizer { return c.scorer.tokenizer }

// MaxLength returns the model's length limit, special tokens included.
func (c *TextClassifier) MaxLength() int { return c.scorer.cut.MaxLength }

// Model returns the network from tokens to logits, which closes with the classifier.
func (c *TextClassifier) Model() *skiff.Model { return c.scorer.encoder.model }

// Close releases the model.
func (c *TextClassifier) Close() error { return c.scorer.encoder.model.Close() }
