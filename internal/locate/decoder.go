package locate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/skiff/skiff/hub"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/format/checkpoint"
	"github.com/skiff/skiff/internal/format/gguf"
	"github.com/skiff/skiff/internal/models"
)

// Decoder is Model for a language model: its checkpoint or else its GGUF file, whatever exports
// lie beside them. It downloads no weights of a model that cannot generate text.
func (s *Site) Decoder(ctx context.Context) (*engine.Source, error) {
	if s.namesFile() {
		if source, err := s.ggufDecoder(ctx, s.ref.File); source != nil || err != nil {
			return source, err
		}
	}
	local, refused := s.checkpointDecoder(ctx)
	if refused == nil && (s.namesFile() || hasWeights(filepath.Dir(local))) {
		return engine.FromPath(local)
	}
	if !s.namesFile() && !errors.Is(refused, hub.ErrNotCached) {
		if source, err := s.unnamedGGUFDecoder(ctx, refused); source != nil || err != nil {
			return source, err
		}
	}
	if refused != nil {
		return nil, refused
	}
	return engine.FromPath(local) // importing it says what is missing
}

// namesFile reports whether the site's name says which of its models is meant.
func (s *Site) namesFile() bool {
	return s.name != s.dir && (s.client == nil || s.ref.File+s.ref.Quant != "")
}

func hasWeights(dir string) bool {
	return slices.ContainsFunc([]string{checkpoint.Weights, checkpoint.Index}, func(name string) bool {
		_, err := os.Lstat(filepath.Join(dir, name))
		return err == nil
	})
}

// ggufDecoder returns nil if the model that the site names, or a file of its repository, is not GGUF.
func (s *Site) ggufDecoder(ctx context.Context, file string) (source *engine.Source, err error) {
	if s.ref.Quant != "" {
		file, err = s.quantFile(ctx)
	}
	switch {
	case err != nil:
	case s.client == nil:
		source, err = s.ggufOnDisk(ctx)
	case isGGUF(file):
		source, err = s.openFetched(ctx, file, models.CheckGGUFDecoder)
	}
	if source == nil {
		return nil, err
	}
	header, err := source.GGUF()
	if err == nil {
		err = models.CheckGGUFDecoder(header)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s, err)
	}
	return source, nil
}

// unnamedGGUFDecoder returns nil if a folder or a repository, which has no checkpoint to use, has no GGUF file either.
func (s *Site) unnamedGGUFDecoder(ctx context.Context, refused error) (*engine.Source, error) {
	if s.client == nil {
		files, _ := fs.Glob(os.DirFS(s.dir), engine.GGUFPattern) // the pattern is sound
		found := gguf.Models(files)
		if len(found) != 1 {
			return nil, engine.CheckOne(s.name, found)
		}
		if s.snapshot != nil {
			if err := s.snapshot.checkChoice(ctx, s.dir); err != nil {
				return nil, err
			}
		}
		file := filepath.Join(s.dir, found[0])
		return (&Site{name: file, dir: s.dir}).ggufDecoder(ctx, "")
	}
	repository := search{client: s.client, repo: s.ref.Repo}
	if !errors.Is(refused, fs.ErrNotExist) { // a server asks this of every model, which must not make it wait
		repository.client = s.client.Impatient()
	}
	var files []string
	files, repository.unlisted = repository.client.Files(ctx, s.ref.Repo)
	found, err := repository.findGGUF(ctx, files)
	if len(found) == 0 {
		return nil, err
	}
	return s.ggufDecoder(ctx, found[0])
}

// checkpointDecoder returns the path of one of the checkpoint's files.
func (s *Site) checkpointDecoder(ctx context.Context) (string, error) {
	file := cmp.Or(s.ref.File, checkpoint.Config)
	if s.client == nil && s.name != s.dir {
		file = filepath.Base(s.name)
	}
	const need = "generating needs a checkpoint, which is a " + checkpoint.Config + " and safetensors, or a GGUF file"
	if !inCheckpoint(file) {
		return "", fmt.Errorf("%s: %s: name its folder", s, need)
	}
	local, err := s.Companion(ctx, checkpoint.Config)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%s: %s: %w", s, need, err)
	}
	if err != nil {
		return "", err
	}
	folder := os.DirFS(filepath.Dir(local))
	config, err := checkpoint.ReadJSON(format.InFS(folder), checkpoint.Config)
	if err == nil {
		err = models.CheckDecoder(config)
	}
	if err != nil {
		return "", fmt.Errorf("%s: %s: %w", s, checkpoint.Config, err)
	}
	if s.client == nil {
		return filepath.Join(s.dir, file), nil
	}
	return s.fetchCheckpoint(ctx, file)
}
