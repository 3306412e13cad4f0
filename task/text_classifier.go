package task

import (
	"cmp"
	"context"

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
	// The pipeline reads none of sentence-transformers' files.
	readText := func(files *settingsReader) textSettings {
		files.refuseAdapter()
		return textSettings{}
	}
	s, err := loadScorer(ctx, cmp.Or(model, defaultTextClassifier), options, readText)
	if err != nil {
		return nil, err
	}
	return &TextClassifier{s}, nil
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

// Close releases the model.
func (c *TextClassifier) Close() error { return c.scorer.encoder.model.Close() }
