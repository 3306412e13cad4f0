package locate

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/skiff/skiff/hub"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/format/checkpoint"
	"github.com/skiff/skiff/internal/models"
)

func inCheckpoint(file string) bool {
	name := path.Base(file)
	return name == checkpoint.Config || name == checkpoint.Index || path.Ext(name) == ".safetensors"
}

// fetchCheckpoint downloads the checkpoint that a file is part of, and returns
// the file's path. It fetches no weights for a config that cannot be built.
func (s *Site) fetchCheckpoint(ctx context.Context, file string) (string, error) {
	dir, name := path.Split(file)
	config, err := readJSON(s.client.File(ctx, s.ref.Repo, dir+checkpoint.Config))
	if err != nil {
		return "", err
	}
	if err := models.Check(config); err != nil {
		return "", fmt.Errorf("%s: %s: %w", s, checkpoint.Config, s.advise(err, dir))
	}
	local, err := s.client.File(ctx, s.ref.Repo, file)
	if err != nil || name == checkpoint.Weights {
		return local, err
	}
	if name == checkpoint.Config && !s.hasOnlyShardsAtHand(ctx, dir) {
		if _, err := s.client.File(ctx, s.ref.Repo, dir+checkpoint.Weights); !errors.Is(err, fs.ErrNotExist) {
			return local, err
		}
	}
	index, err := readJSON(s.client.File(ctx, s.ref.Repo, dir+checkpoint.Index))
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

// advise adds how to export a model that is refused, unless a revision or a folder was
// named: the exporter would fetch the root of the main branch.
func (s *Site) advise(err error, dir string) error {
	if strings.Contains(s.ref.Repo, "@") || dir != "" {
		return err
	}
	return models.Advise(err, s.ref.Repo)
}

// hasOnlyShardsAtHand reports whether the cache has a checkpoint's index, while the
// hub is silent on whether the same weights come in one file too.
func (s *Site) hasOnlyShardsAtHand(ctx context.Context, dir string) bool {
	client := s.client.Impatient()
	if _, err := client.File(ctx, s.ref.Repo, dir+checkpoint.Weights); !errors.Is(err, hub.ErrNotCached) {
		return false
	}
	_, err := client.File(ctx, s.ref.Repo, dir+checkpoint.Index)
	return err == nil
}

// readJSON takes what a client's File returns.
func readJSON(local string, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	folder := os.DirFS(filepath.Dir(local))
	return checkpoint.ReadJSON(format.InFS(folder), filepath.Base(local))
}
