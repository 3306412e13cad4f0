package models

import "github.com/skiff/skiff/internal/models/layers"

func init() {
	addEncoder("electra", "electra", func(s settings) electra {
		c := electra{bert: bertDefaults, EmbeddingWidth: 128}
		c.Width, c.Inner, c.Heads = 256, 1024, 4
		s.read(&c)
		return c
	})
}

// electra is Clark et al., "ELECTRA: Pre-training Text Encoders as Discriminators Rather Than
// Generators" (2020). It is BERT with embeddings that may be narrower, and heads of its own.
type electra struct {
	bert
	EmbeddingWidth int `setting:"embedding_size"`
}

func (c electra) forward(m module, b layers.WholeTexts, h head) {
	states := c.states(m, b)
	if h.class != sequenceClassifier {
		h.addTokenOutputs(m, b, states)
		return
	}
	classifier := m.In("classifier")
	m.Output("logits", c.classify(classifier, b.First(classifier, states), activations["gelu"], h.labels))
}

func (c electra) predictor(module) predictor {
	return predictor{
		dense: "generator_predictions.dense", norm: "generator_predictions.LayerNorm",
		decoder: "generator_lm_head", embeddings: "embeddings.word_embeddings",
		vocabulary: c.Vocabulary, width: c.EmbeddingWidth, activation: activations["gelu"], epsilon: c.Epsilon,
	}
}

func (c electra) states(m module, b layers.WholeTexts) value {
	narrow := c.bert
	narrow.Width = c.EmbeddingWidth
	x := narrow.embed(m.In("embeddings"), b, b.Positions())
	if c.EmbeddingWidth != c.Width {
		x = m.In("embeddings_project").Linear(x, c.Width)
	}
	return c.encode(m, b, x)
}
