package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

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
// The model gives one logit, or two of which the second means relevant. Its
// default prompt, if it has one, goes before the query.
//
// It may be a language model, such as Qwen3-Reranker. The query and the text then go through its chat
// template, and the logit is that of the answer "yes" less that of "no".
func NewReranker(ctx context.Context, model string, options ...Option) (*Reranker, error) {
	s := &scorer{judge: &judge{}}
	s, err := s.load(ctx, cmp.Or(model, defaultReranker), options, readCrossEncoder)
	if err != nil {
		return nil, err
	}
	if s.encoder.width > 2 {
		err := fmt.Errorf("%s is not a reranker: it has %d classes, want 1 or 2", model, s.encoder.width)
		return nil, errors.Join(err, s.encoder.model.Close())
	}
	return &Reranker{s}, nil
}

// readCrossEncoder reads the files that sentence-transformers' CrossEncoder does.
func readCrossEncoder(files *settingsReader) textSettings {
	var network struct {
		Own struct {
			Activation string `json:"activation_fn"`
		} `json:"sentence_transformers"`
		Activation string `json:"sbert_ce_default_activation_function"`
	}
	files.read("config.json", &network, false)
	activation := cmp.Or(network.Own.Activation, network.Activation)

	var text textSettings
	if saved := files.savedModel(); saved.Kind == "CrossEncoder" {
		text = files.crossEncoderModules(saved)
		activation = cmp.Or(saved.Activation, activation)
	} else {
		text.wrapsTexts = true // if it has a chat template
	}

	// A Match has the results of both of these.
	name := lastName(activation)
	supported := strings.HasPrefix(activation, "torch.") && (name == "Identity" || name == "Sigmoid")
	if activation != "" && !supported {
		files.refusef("the activation_fn %.80s is not supported: want Sigmoid or Identity", activation)
	}
	return text
}

func (s *settingsReader) crossEncoderModules(saved savedModel) textSettings {
	after := saved.afterTransformer()
	if len(after) == 1 && after[0].is("LogitScore") {
		text := s.textSettings(saved, textGeneration)
		text.answers = s.logitScore(after[0])
		return text
	}
	text := s.textSettings(saved, sequenceClassification)
	for _, m := range after {
		s.refusef("modules.json: the module %s is not supported: want a Transformer and perhaps LogitScore", m.Type)
	}
	return text
}

// Rerank returns a match for each text, the best first. Of a query and a text that
// pass the model's length limit together, the longer is cut. A language model's prompt is
// cut from the end of the text.
func (r *Reranker) Rerank(ctx context.Context, query string, texts []string) ([]Match, error) {
	s := r.scorer
	matches := make([]Match, len(texts))
	encode := func(i int) (tokenizer.Encoding, error) {
		if s.judge.prompt != nil {
			return s.judge.prompt.encode(ctx, query, texts[i], s.cut.MaxLength)
		}
		return s.tokenizer.EncodePair(s.prompt+query, texts[i], s.cut)
	}
	err := s.score(ctx, len(texts), encode, func(i int, logits []float32) error {
		logit := s.judge.relevance(logits)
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

// Tokenizer returns the model's tokenizer.
func (r *Reranker) Tokenizer() *tokenizer.Tokenizer { return r.scorer.tokenizer }
