package serve

import (
	"context"
	"errors"

	"github.com/skiff/skiff/internal/locate"
	"github.com/skiff/skiff/task"
)

// hasSavedModules reports whether sentence-transformers saved a model. One such as Qwen3-Embedding still names
// the class of a language model.
func hasSavedModules(ctx context.Context, site *locate.Site) bool {
	_, missing := site.Companion(ctx, "modules.json")
	return missing == nil
}

// loadSavedModules loads a language model for the task that its modules do.
func (m *Model) loadSavedModules(ctx context.Context, model string, options []task.Option) error {
	embedder, notEmbedder := task.NewEmbedder(ctx, model, options...)
	if notEmbedder == nil {
		m.Embedder = embedder
		m.Network = embedder.Model()
	}
	if !errors.Is(notEmbedder, errors.ErrUnsupported) {
		return notEmbedder
	}
	reranker, err := task.NewReranker(ctx, model, options...)
	if err != nil {
		return errors.Join(notEmbedder, err)
	}
	m.Reranker = reranker
	m.Network = reranker.Model()
	return nil
}
