package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/tokenizer"
)

const (
	// defaultInferenceModel tells whether one text entails another, contradicts it, or neither.
	defaultInferenceModel = "hf:facebook/bart-large-mnli"
	defaultHypothesis     = "This example is {}."
)

// ZeroShotClassifier gives texts labels that its model was never trained on, as transformers'
// zero-shot-classification pipeline does. It asks whether a text entails a sentence about
// each label. It is safe for any number of goroutines.
type ZeroShotClassifier struct {
	scorer                    *scorer
	entailment, contradiction int // classes
}

// ZeroShotOptions adjust how labels are judged.
type ZeroShotOptions struct {
	// Hypothesis is the sentence about a label, which takes the place of its {}.
	// The default is "This example is {}." for texts, and "This is a photo of {}." for images.
	Hypothesis string
	// MultiLabel scores each label by itself, as a lone label always is. Otherwise the scores add up to 1.
	MultiLabel bool
}

// NewZeroShotClassifier loads a model for natural language inference, or for "" bart-large-mnli
// from the hub, which reads English. One of the labels in its config.json must start with "entail".
func NewZeroShotClassifier(ctx context.Context, model string, options ...Option) (*ZeroShotClassifier, error) {
	model = cmp.Or(model, defaultInferenceModel)
	s, err := loadScorer(ctx, model, options, readPipeline)
	if err != nil {
		return nil, err
	}
	c := &ZeroShotClassifier{s, s.classNamed("entail"), s.classNamed("contradict")}
	if c.entailment < 0 || s.encoder.width < 2 {
		err := fmt.Errorf("%s cannot judge new labels: want entailment and another among its own, got %.200s",
			model, fmt.Sprintf("%q", slices.Sorted(maps.Values(s.Names))))
		return nil, errors.Join(err, c.Close())
	}
	if c.contradiction < 0 {
		c.contradiction = generic.Pick(c.entailment == 0, s.encoder.width-1, 0)
	}
	return c, nil
}

// classNamed returns the first class whose label has one of some beginnings, in any case, or -1.
func (s *scorer) classNamed(beginnings ...string) int {
	for class := range s.encoder.width {
		begins := func(beginning string) bool { return strings.HasPrefix(strings.ToLower(s.Names[class]), beginning) }
		if slices.ContainsFunc(beginnings, begins) {
			return class
		}
	}
	return -1
}

// Classify returns all the labels for each text, the best first. The model reads each text once for each
// label. A long text is read through overlapping windows, and a label has the one that most entails it.
func (c *ZeroShotClassifier) Classify(
	ctx context.Context, texts, labels []string, options ZeroShotOptions,
) ([][]Label, error) {
	hypotheses, err := options.hypotheses(labels)
	if err != nil {
		return nil, err
	}
	apart := options.MultiLabel || len(labels) == 1
	textOf := func(pair int) string { return texts[pair/len(labels)] }
	var evidence []float32
	for pairs := len(texts) * len(labels); len(evidence) < pairs; {
		first := len(evidence)
		passages, err := c.scorer.readPassages(ctx, pairsAtOnce(first, pairs, textOf), func(i int) (*passage, error) {
			return c.prepare(textOf(first+i), hypotheses[(first+i)%len(labels)])
		})
		if err != nil {
			return nil, err
		}
		for _, p := range passages {
			evidence = append(evidence, c.evidence(p, apart))
		}
	}
	ranked := make([][]Label, 0, len(texts))
	for ofText := range slices.Chunk(evidence, len(labels)) {
		ranked = append(ranked, rankLabels(labels, ofText, apart))
	}
	return ranked, nil
}

// pairsAtOnce returns how many go together, from one on. A text's tokens are held once for each label, so they are few.
func pairsAtOnce(first, end int, textOf func(pair int) string) (count int) {
	const mostPairs, enoughBytes = 256, 1 << 20
	for bytes := 0; first+count < end && count < mostPairs && bytes < enoughBytes; count++ {
		bytes += len(textOf(first + count))
	}
	return count
}

func (o ZeroShotOptions) hypotheses(labels []string) ([]string, error) {
	template := cmp.Or(o.Hypothesis, defaultHypothesis)
	if !strings.Contains(template, "{}") {
		return nil, fmt.Errorf("the hypothesis %.80q has no {} for the label", template)
	}
	if len(labels) == 0 {
		return nil, errors.New("want at least one label")
	}
	seen := map[string]bool{}
	for _, label := range labels {
		if strings.TrimSpace(label) == "" || seen[label] {
			return nil, fmt.Errorf("the label %.80q is blank or repeated", label)
		}
		seen[label] = true
	}
	return generic.Map(labels, func(label string) string { return strings.ReplaceAll(template, "{}", label) }), nil
}

func (c *ZeroShotClassifier) prepare(text, hypothesis string) (*passage, error) {
	s := c.scorer
	input, err := s.tokenizer.EncodePair(text, hypothesis, withOffsets)
	if err != nil {
		return nil, err
	}
	p, err := newPassage(input, 0, s.cut.MaxLength, s.overlap())
	if errors.Is(err, tokenizer.ErrTooLong) {
		err = fmt.Errorf("the hypothesis %.80q: %w", hypothesis, err)
	}
	return p, err
}

// evidence returns that of the window which most entails a label. Apart, the
// label vies with its contradiction and not with the others.
func (c *ZeroShotClassifier) evidence(p *passage, apart bool) float32 {
	return slices.Max(generic.Map(p.windows, func(w window) float32 {
		if apart {
			return w.outputs[c.entailment] - w.outputs[c.contradiction]
		}
		return w.outputs[c.entailment]
	}))
}

func rankLabels(labels []string, logits []float32, apart bool) []Label {
	scores := softmax(logits)
	ranked := make([]Label, len(labels))
	for i, name := range labels {
		ranked[i] = Label{name, generic.Pick(apart, sigmoid(float64(logits[i])), scores[i])}
	}
	return bestFirst(ranked)
}

// Close releases the model.
func (c *ZeroShotClassifier) Close() error { return c.scorer.encoder.model.Close() }
