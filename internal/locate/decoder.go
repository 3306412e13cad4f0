package locate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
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
	namesFile := s.namesFile()
	if namesFile {
		if source, err := s.ggufDecoder(ctx, s.ggufFile); source != nil || err != nil {
			return source, err
		}
	}
	const need = "generating needs a checkpoint, which is a " + checkpoint.Config + " and safetensors, or a GGUF file"
	local, refused := s.checkedCheckpoint(ctx, need, models.CheckDecoder)
	lacksCheckpoint := refused != nil || !hasWeights(s.local(local).parent())
	if !namesFile && lacksCheckpoint && !errors.Is(refused, hub.ErrNotCached) {
		if source, err := s.ggufDecoder(ctx, s.anyGGUFFile); source != nil || err != nil {
			return source, err
		}
	}
	if refused != nil {
		return nil, refused
	}
	return s.sourceAt(local)
}

func hasWeights(dir File) bool {
	return slices.ContainsFunc([]string{checkpoint.Weights, checkpoint.Index}, func(name string) bool {
		_, err := fs.Lstat(dir.contents(), name)
		return err == nil
	})
}

// ggufDecoder returns nil if find gives no file.
func (s *Site) ggufDecoder(ctx context.Context, find func(context.Context) (string, error)) (*engine.Source, error) {
	file, err := find(ctx)
	if file == "" {
		return nil, err
	}
	return s.openGGUF(ctx, file, models.CheckGGUFDecoder)
}

// anyGGUFFile is ggufFile for a folder or a repository, whatever other formats it has.
func (s *Site) anyGGUFFile(ctx context.Context) (string, error) {
	if s.client == nil {
		files, _ := fs.Glob(s.dir.contents(), engine.GGUFPattern) // the pattern is sound
		if found := gguf.Models(files); len(found) > 0 {
			return s.onlyGGUF(ctx, found)
		}
		return "", nil
	}
	repository := search{client: s.client, repo: s.ref.Repo}
	if !isNamedForGGUF(s.ref.Repo) { // a server asks this of every model, and one that is cached must not wait
		repository.client = s.client.Impatient()
	}
	var files []string
	files, repository.unlisted = repository.client.Files(ctx, s.ref.Repo)
	file, err := repository.findGGUF(ctx, files)
	if file == "" && err == nil && repository.unlisted != nil && isNamedForGGUF(s.ref.Repo) {
		return "", s.errUnlisted(repository.unlisted)
	}
	return file, err
}

// Listener returns the checkpoint of a model that writes down speech, whatever other formats are beside it.
func (s *Site) Listener(ctx context.Context) (*engine.Source, error) {
	const need = "transcribing needs a checkpoint of Whisper, which is a " + checkpoint.Config + " and safetensors"
	local, err := s.checkedCheckpoint(ctx, need, models.CheckListener)
	if err != nil {
		return nil, err
	}
	return s.sourceAt(local)
}

// Checkpoint returns the site's checkpoint of transformers, whatever other formats are beside it.
func (s *Site) Checkpoint(ctx context.Context) (*engine.Source, error) {
	if s.subfolder != "" && !s.namesFile() {
		return s.Source(ctx)
	}
	const need = "this needs a checkpoint, which is a " + checkpoint.Config + " and safetensors"
	local, err := s.checkedCheckpoint(ctx, need, models.Check)
	if err != nil {
		return nil, err
	}
	return s.sourceAt(local)
}

// checkedCheckpoint returns the path of one of the checkpoint's files, if its config passes a check.
func (s *Site) checkedCheckpoint(ctx context.Context, need string, check func(config []byte) error) (string, error) {
	file := cmp.Or(s.ref.File, checkpoint.Config)
	if s.client == nil && s.namesFile() {
		file = filepath.Base(s.name)
	}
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
	folder := local.parent().contents()
	config, err := checkpoint.ReadJSON(format.InFS(folder), checkpoint.Config)
	if err == nil {
		err = check(config)
	}
	if err != nil {
		return "", fmt.Errorf("%s: %s: %w", s, checkpoint.Config, err)
	}
	if s.client == nil {
		return s.dir.join(file).Path, nil
	}
	return s.fetchCheckpoint(ctx, file)
}
