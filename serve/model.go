package serve

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/hub"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/format/checkpoint"
	"github.com/skiff/skiff/internal/locate"
	"github.com/skiff/skiff/internal/tools/describe"
	"github.com/skiff/skiff/task"
	"github.com/skiff/skiff/tokenizer"
)

// Model is what is served under one name. Each field that is set answers its own routes,
// and any but Network and Transcriber also answers /tokenize and /detokenize.
type Model struct {
	// Network answers /v2/models/NAME/infer.
	Network *skiff.Model
	// Embedder answers /v1/embeddings.
	Embedder *task.Embedder
	// SparseEmbedder answers /embed_sparse.
	SparseEmbedder *task.SparseEmbedder
	// Reranker answers /v1/rerank and /v2/rerank.
	Reranker *task.Reranker
	// Classifier answers /predict.
	Classifier *task.TextClassifier
	// Generator answers /v1/chat/completions, /v1/completions and /v1/responses.
	Generator *task.Generator
	// Transcriber answers /v1/audio/transcriptions and /v1/audio/translations.
	Transcriber *task.Transcriber

	// unfit says why a network of tokens is no embedder or reranker.
	unfit error
}

// Load opens a file, a folder or hf:ORG/NAME[@REVISION][/FILE]. The checkpoint or GGUF file of a
// language model becomes a Generator, unless sentence-transformers saved it. Whisper's checkpoint becomes
// a Transcriber. Anything else is a Network, and if it reads tokens and has a tokenizer, also
// an Embedder, a SparseEmbedder, a Reranker or a Classifier with the same weights.
func Load(ctx context.Context, model string, options ...task.Option) (m Model, err error) {
	site, settings, err := locate.With(ctx, model, options)
	if err != nil {
		return m, err
	}
	if _, err := site.Listener(ctx); err == nil {
		// An export may have Whisper's settings, and not its checkpoint.
		m.Transcriber, err = task.NewTranscriber(ctx, model, options...)
		if !errors.Is(err, checkpoint.ErrNoWeights) {
			return m, err
		}
	}
	decoder, err := site.Decoder(ctx)
	if errors.Is(err, hub.ErrNotCached) {
		return m, err
	}
	if err == nil && !decoder.IsGGUF() && hasSavedModules(ctx, site) {
		err = m.loadSavedModules(ctx, model, options)
		return m, err
	}
	if err == nil {
		// An export may have a language model's settings, and not its checkpoint.
		m.Generator, err = task.NewGenerator(ctx, model, options...)
		if !errors.Is(err, checkpoint.ErrNoWeights) {
			return m, err
		}
	}
	source, err := site.Source(ctx)
	if err != nil {
		if hasSavedModules(ctx, site) { // the network may be in a subfolder
			err = m.loadEmbedders(ctx, model, options)
		}
		return m, err
	}
	err = m.loadTask(ctx, model, source, settings, options)
	if isUnfit(err) {
		m.unfit = err
		err = nil
	}
	if m.Network == nil && err == nil {
		m.Network, err = site.Load(ctx, settings.Model)
	}
	return m, err
}

// loadTask chooses by the model's ports, which it can see without reading the weights.
func (m *Model) loadTask(
	ctx context.Context, model string, source *engine.Source, settings locate.Settings, options []task.Option,
) error {
	config, _ := engine.Configure(settings.Model) // checked already
	described, err := describe.InspectSource(source, config, false)
	find := func(ports []describe.Port, name string) int {
		return slices.IndexFunc(ports, func(p describe.Port) bool { return p.Name == name })
	}
	if err != nil || find(described.Inputs, "input_ids") < 0 {
		return err
	}
	logits := find(described.Outputs, "logits")
	switch {
	case logits < 0:
		err = m.loadEmbedders(ctx, model, options)
		if find(described.Inputs, "pixel_values") >= 0 {
			m.Network = nil // the embedder has only the text tower, so Load gives the whole model
		}
	case scoresRelevance(described.Outputs[logits].Shape):
		m.Reranker, err = task.NewReranker(ctx, model, options...)
		if err == nil {
			m.Network = m.Reranker.Model()
			m.Classifier = m.Reranker.Classifier()
		}
	case len(described.Outputs[logits].Shape) == 2:
		// A network whose tokenizer cannot be used still serves tensors.
		m.Classifier, m.unfit = task.NewTextClassifier(ctx, model, options...)
		if m.unfit == nil {
			m.Network = m.Classifier.Model()
		}
	case len(described.Outputs[logits].Shape) == 3: // as the export of a masked language model has
		// Other networks have such logits too, and must load whatever files they lack.
		m.SparseEmbedder, m.unfit = task.NewSparseEmbedder(ctx, model, options...)
		if m.unfit == nil {
			m.Network = m.SparseEmbedder.Model()
		}
	}
	return err
}

// scoresRelevance reports whether logits of this shape could be a reranker's: one or two for each text.
func scoresRelevance(shape []any) bool { return len(shape) == 2 && (shape[1] == 1 || shape[1] == 2) }

// Close releases all that the model holds.
func (m Model) Close() (err error) {
	if m.Network != nil {
		err = m.Network.Close()
	}
	if m.Embedder != nil {
		err = errors.Join(err, m.Embedder.Close())
	}
	if m.SparseEmbedder != nil {
		err = errors.Join(err, m.SparseEmbedder.Close())
	}
	if m.Reranker != nil {
		err = errors.Join(err, m.Reranker.Close())
	}
	if m.Classifier != nil {
		err = errors.Join(err, m.Classifier.Close())
	}
	if m.Generator != nil {
		err = errors.Join(err, m.Generator.Close())
	}
	if m.Transcriber != nil {
		err = errors.Join(err, m.Transcriber.Close())
	}
	return err
}

// tokenizer returns that of the model's task, or nil.
func (m Model) tokenizer() *tokenizer.Tokenizer {
	switch {
	case m.Generator != nil:
		return m.Generator.Tokenizer()
	case m.Embedder != nil:
		return m.Embedder.Tokenizer()
	case m.SparseEmbedder != nil:
		return m.SparseEmbedder.Tokenizer()
	case m.Reranker != nil:
		return m.Reranker.Tokenizer()
	case m.Classifier != nil:
		return m.Classifier.Tokenizer()
	}
	return nil
}

// ability is something that a model may do.
type ability struct {
	verb string
	has  func(Model) bool
}

var (
	infers    = ability{"run tensors", func(m Model) bool { return m.Network != nil }}
	embeds    = ability{"embed", func(m Model) bool { return m.Embedder != nil }}
	reranks   = ability{"rerank", func(m Model) bool { return m.Reranker != nil }}
	generates = ability{"generate text", func(m Model) bool { return m.Generator != nil }}
	tokenizes = ability{"tokenize", func(m Model) bool { return m.tokenizer() != nil }}
	exists    = ability{has: func(Model) bool { return true }}

	classifies     = ability{"classify", func(m Model) bool { return m.Classifier != nil }}
	transcribes    = ability{"transcribe", func(m Model) bool { return m.Transcriber != nil }}
	embedsSparsely = ability{"give sparse vectors", func(m Model) bool { return m.SparseEmbedder != nil }}
)

func (m Model) abilities() (verbs []string) {
	for _, a := range []ability{infers, embeds, embedsSparsely, reranks, classifies, generates, transcribes} {
		if a.has(m) {
			verbs = append(verbs, a.verb)
		}
	}
	return verbs
}

// served is a model in a server.
type served struct {
	Model
	name     string
	runs     chan struct{} // has an element for each run under way
	batcher  *batcher
	throttle throttle
	// tokenBytes waits for its first use, since it takes a moment for a large vocabulary.
	tokenBytes func() ([][]byte, error)
}

// model returns the one that a request names. It need name none if only one has the ability.
func (x *exchange) model(name string, a ability) (*served, error) {
	if name == "" {
		able := slices.DeleteFunc(slices.Clone(x.names), func(name string) bool { return !a.has(x.models[name].Model) })
		if len(able) == 0 {
			return nil, badRequest("model: the server has none that can %s", a.verb)
		}
		if len(able) > 1 {
			return nil, badRequest("model: want one of %q", able)
		}
		name = able[0]
	}
	m := x.models[name]
	if m == nil {
		return nil, refusal(http.StatusNotFound, "there is no model %.80q: the server has %q", name, x.names)
	}
	x.modelName = name
	if !a.has(m.Model) {
		return nil, badRequest("the model %q cannot %s: it can %s", name, a.verb, strings.Join(m.abilities(), " and "))
	}
	if runsModel := x.r.Method == http.MethodPost && a.verb != tokenizes.verb; runsModel {
		return m, x.enterModel(m)
	}
	return m, nil
}
