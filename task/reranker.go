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
func NewReranker(ctx context.Context, model string, options ...Option) (*Reranker, error) {
	s, err := loadScorer(ctx, cmp.Or(model, defaultReranker), options, readCrossEncoder)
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
		text = files.textSettings(saved, sequenceClassification)
		for _, m := range saved.afterTransformer() {
			files.refusef("modules.json: the module %s is not supported: want only a Transformer", m.Type)
		}
		activation = cmp.Or(saved.Activation, activation)
	} else {
		files.refuseChatTemplate()
	}
	files.refuseAdapter()

	// A Match has the results of both of these.
	name := lastName(activation)
	supported := strings.HasPrefix(activation, "torch.") && (name == "Identity" || name == "Sigmoid")
	if activation != "" && !supported {
		files.refusef("the activation_fn %.80s is not supported: want Sigmoid or Identity", activation)
	}
	return text
}

// Rerank returns a match for each text, the best first. Of a query and a text that
// pass the model's length limit together, the longer is cut.
func (r *Reranker) Rerank(ctx context.Context, query string, texts []string) ([]Match, error) {
	s := r.scorer
	matches := make([]Match, len(texts))
	query = s.prompt + query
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

// Tokenizer returns the model's tokenizer.
func (r *Reranker) Tokenizer() *tokenizer.Tokenizer { return r.scorer.tokenizer }
