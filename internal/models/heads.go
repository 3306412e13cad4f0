package models

import (
	"cmp"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/models/layers"
	"github.com/skiff/skiff/internal/ops"
)

// head is what a checkpoint has on top of its base model.
type head struct {
	// class is the end of the name of transformers' class for it.
	class  string
	labels int // that a classifier tells apart
	// tokens are those whose logits a tokenScorer gives.
	tokens []int64
	// projections follow the states of a decoder whose GGUF file has sentence-transformers' Dense modules.
	projections []layers.Projection
}

const (
	noHead             = "Model"
	sequenceClassifier = "ForSequenceClassification"
	tokenClassifier    = "ForTokenClassification"
	answerFinder       = "ForQuestionAnswering"
	imageClassifier    = "ForImageClassification"
	objectDetector     = "ForObjectDetection"
)

// A head that served only in pre-training is left off, as AutoModel does: such a
// checkpoint is wanted for its states.
var (
	stateHeads = []string{noHead, "ForMaskedLM", "ForPreTraining"}
	textHeads  = slices.Concat(stateHeads, []string{sequenceClassifier, tokenClassifier, answerFinder})
	imageHeads = []string{noHead, imageClassifier}
)

// class returns the class that the model was saved from, or "".
func (s settings) class() string {
	if classes := lookUp[[]string](s, "architectures", nil); len(classes) > 0 {
		return classes[0]
	}
	return ""
}

// head returns the one of some known heads that the settings name.
func (s settings) head(known []string) (h head) {
	class := cmp.Or(s.class(), known[0])
	for _, suffix := range known {
		if len(suffix) > len(h.class) && strings.HasSuffix(class, suffix) {
			h.class = suffix
		}
	}
	if h.class == "" {
		s.refusef("the class %.60q is not supported", class)
	}
	if strings.HasSuffix(h.class, "Classification") || h.class == objectDetector {
		h.labels = len(lookUp[map[int]string](s, "id2label", nil))
		if h.labels == 0 {
			h.labels = within("num_labels", lookUp(s, "num_labels", 2), 1, maxSize)
		}
	}
	return h
}

// addTokenOutputs serves the heads that all text encoders have alike.
func (h head) addTokenOutputs(m module, b layers.WholeTexts, states value) {
	switch h.class {
	case tokenClassifier:
		m.Output("logits", m.In("classifier").Linear(states, h.labels))
	case answerFinder:
		addAnswerOutputs(m.In("qa_outputs"), states)
	default:
		m.Output("last_hidden_state", states)
		// For a pooler that was not saved, transformers makes up a random one.
		if m.Has("pooler.dense.weight") {
			m.Output("pooler_output", pool(m.In("pooler"), b, states))
		}
	}
}

// addAnswerOutputs scores each token as the start and as the end of an answer.
func addAnswerOutputs(m module, states value) {
	both := m.Linear(states, 2)
	m.Output("start_logits", m.At(both, both.Rank()-1, 0))
	m.Output("end_logits", m.At(both, both.Rank()-1, 1))
}

// pool is BERT's pooler: a dense layer on the first token.
func pool(m module, b layers.WholeTexts, states value) value {
	first := b.First(m, states)
	return m.Apply(ops.Tanh, m.In("dense").Linear(first, layers.Width(first)))
}
