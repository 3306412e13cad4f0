package serve

import (
	"context"
	"errors"
	"io/fs"

	"github.com/skiff/skiff/task"
)

// loadEmbedders loads a dense embedder, a sparse one, or both for a masked language model whose files don't say.
func (m *Model) loadEmbedders(ctx context.Context, model string, options []task.Option) error {
	var denseErr, sparseErr error
	m.Embedder, denseErr = task.NewEmbedder(ctx, model, options...)
	if denseErr != nil && !isUnfit(denseErr) {
		return denseErr
	}
	m.SparseEmbedder, sparseErr = task.NewSparseEmbedder(ctx, model, options...)
	switch {
	case denseErr == nil: // what fails as a sparse embedder still serves as a dense one
		m.Network = m.Embedder.Model()
		return nil
	case sparseErr == nil:
		m.Network = m.SparseEmbedder.Model()
		return nil
	case errors.Is(denseErr, task.ErrSparseModel):
		return sparseErr
	}
	return denseErr
}

// isUnfit reports whether an error only means that a model is not made for some task.
func isUnfit(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, errors.ErrUnsupported)
}
