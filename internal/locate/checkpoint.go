package locate

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/format/checkpoint"
)

func inCheckpoint(file string) bool {
	return path.Base(file) == checkpoint.Config || path.Base(file) == checkpoint.Index || path.Ext(file) == ".safetensors"
}

// fetchCheckpoint downloads the checkpoint that a file is part of, and returns
// the file's path. It fetches no weights for a config that cannot be built.
func (s *Site) fetchCheckpoint(ctx context.Context, file string) (string, error) {
	dir, name := path.Split(file)
	config, err := s.readJSON(ctx, dir+checkpoint.Config)
	if err != nil {
		return "", err
	}
	if err := checkpoint.Check(config); err != nil {
		return "", fmt.Errorf("%s: %s: %w", s, checkpoint.Config, checkpoint.Advise(err, s.ref.Repo))
	}
	local, err := s.client.File(ctx, s.ref.Repo, file)
	if err != nil || name == checkpoint.Weights {
		return local, err
	}
	if name == checkpoint.Config {
		if _, err := s.client.File(ctx, s.ref.Repo, dir+checkpoint.Weights); !errors.Is(err, fs.ErrNotExist) {
			return local, err
		}
	}
	index, err := s.readJSON(ctx, dir+checkpoint.Index)
	switch {
	case errors.Is(err, fs.ErrNotExist) && name == checkpoint.Config:
		return "", fmt.Errorf("%s: %w (%w)", s, checkpoint.ErrNoWeights, err)
	case errors.Is(err, fs.ErrNotExist):
		return local, nil // weights under a name of their own
	case err != nil:
		return "", err
	}
	shards, err := checkpoint.Shards(index)
	if err != nil {
		return "", fmt.Errorf("%s: %w", s, err)
	}
	for _, shard := range shards {
		if _, err := s.client.File(ctx, s.ref.Repo, dir+shard); err != nil {
			return "", err
		}
	}
	return local, nil
}

func (s *Site) readJSON(ctx context.Context, file string) ([]byte, error) {
	local, err := s.client.File(ctx, s.ref.Repo, file)
	if err != nil {
		return nil, err
	}
	return checkpoint.ReadJSON(format.InFS(os.DirFS(filepath.Dir(local))), filepath.Base(local))
}
