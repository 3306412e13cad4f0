package task

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
)

// Label is one of a model's classes, and how well an input fits it.
type Label struct {
	Name string
	// Score is a probability. Those of one input add up to 1, unless the model is
	// multi-label or has one class. For a regression it is the model's own number.
	Score float64
}

// classes is what config.json says of a model's logits.
type classes struct {
	ModelType string         `json:"model_type"`
	Names     map[int]string `json:"id2label"`
	Problem   string         `json:"problem_type"`
}

func (s *settingsReader) classes() (c classes) {
	s.read("config.json", &c, false)
	return c
}

// rank returns every class, the best first, as transformers' pipelines score them.
func (c classes) rank(logits []float32) ([]Label, error) {
	if err := checkFinite(logits); err != nil {
		return nil, err
	}
	if len(c.Names) > 0 && len(c.Names) != len(logits) {
		return nil, fmt.Errorf("the model gives %d logits, but its config.json has %d labels",
			len(logits), len(c.Names))
	}
	shares := softmax(logits)
	labels := make([]Label, len(logits))
	for i, logit := range logits {
		score := float64(logit)
		switch {
		case c.Problem == "regression":
		case c.Problem == "multi_label_classification" || len(logits) == 1:
			score = sigmoid(score)
		default:
			score = shares[i]
		}
		labels[i] = Label{c.name(i), score}
	}
	return bestFirst(labels), nil
}

func (c classes) name(class int) string {
	if name := c.Names[class]; name != "" {
		return name
	}
	return fmt.Sprint("LABEL_", class)
}

func bestFirst(labels []Label) []Label {
	slices.SortStableFunc(labels, func(a, b Label) int { return cmp.Compare(b.Score, a.Score) })
	return labels
}

func softmax(logits []float32) []float64 {
	largest := float64(slices.Max(logits))
	shares := make([]float64, len(logits))
	total := 0.0
	for i, x := range logits {
		shares[i] = math.Exp(float64(x) - largest)
		total += shares[i]
	}
	for i := range shares {
		shares[i] /= total
	}
	return shares
}

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

// isFinite rests on x-x being NaN for NaN and for both infinities.
func isFinite(x float32) bool { return x-x == 0 }

func checkFinite(logits []float32) error {
	if slices.ContainsFunc(logits, func(x float32) bool { return !isFinite(x) }) {
		return errors.New("the model gave a logit that is not a finite number")
	}
	return nil
}
