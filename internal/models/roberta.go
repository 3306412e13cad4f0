package models

import (
	"github.com/skiff/skiff/internal/models/layers"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	addEncoder("roberta", "roberta", func(s settings) roberta { return readRoberta(s, 50265) })
	addEncoder("xlm-roberta", "roberta", func(s settings) roberta { return readRoberta(s, 30522) })
	addEncoder("camembert", "roberta", func(s settings) roberta { return readRoberta(s, 30522) })
}

// roberta is Liu et al., "RoBERTa: A Robustly Optimized BERT Pretraining
// Approach" (2019), and XLM-R and CamemBERT too. It is BERT but for its positions and its head.
type roberta struct {
	bert
	Padding int `setting:"pad_token_id,id"`
}

func readRoberta(s settings, vocabulary int) roberta {
	c := roberta{bert: bertDefaults, Padding: 1}
	c.Vocabulary = vocabulary
	s.read(&c)
	return c
}

func (c roberta) forward(m module, b layers.WholeTexts, h head) {
	c.addOutputs(m, b, h, c.states(m, b))
}

// addOutputs is [head.addTokenOutputs], or else a classifier that has its own pooler.
func (c roberta) addOutputs(m module, b layers.WholeTexts, h head, states value) {
	if h.class != sequenceClassifier {
		h.addTokenOutputs(m, b, states)
		return
	}
	classifier := m.In("classifier")
	m.Output("logits", c.classify(classifier, b.First(classifier, states), activations["tanh"], h.labels))
}

func (c roberta) predictor(module) predictor {
	return predictor{
		dense: "lm_head.dense", norm: "lm_head.layer_norm",
		decoder: "lm_head.decoder", biasOwner: "lm_head", embeddings: "embeddings.word_embeddings",
		vocabulary: c.Vocabulary, width: c.Width, activation: activations["gelu"], epsilon: c.Epsilon,
	}
}

func (c roberta) states(m module, b layers.WholeTexts) value {
	embeddings := m.In("embeddings")
	return c.encode(m, b, c.embed(embeddings, b, c.positions(embeddings, b)))
}

// positions are fairseq's: padding stands at the position that is its id, and the other tokens count on from there.
func (c roberta) positions(m module, b layers.WholeTexts) value {
	padding := ops.Int(c.Padding)
	counts := m.Cast(m.Op(ops.NotEqual, b.IDs(), padding), tensor.Int64)
	return m.Add(m.Mul(b.RunningSums(m, counts), counts), padding)
}
