package locate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/skiff/skiff/hub"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/format/checkpoint"
	"github.com/skiff/skiff/internal/format/gguf"
)

// mainFile chooses in a repository as skiff.Load does in a folder, and among GGUF files as llama.cpp does.
func (s *Site) mainFile(ctx context.Context) (string, error) {
	if s.ref.Quant != "" {
		return s.quantFile(ctx)
	}
	// Files under the usual names are forms of one model. So one that is at hand
	// serves, with no wait for a silent hub to say whether it has another.
	quick := search{client: s.client.Impatient(), repo: s.ref.Repo, skipUncached: true}
	found, err := quick.run(ctx)
	if err != nil {
		return "", err
	}
	if len(found) == 1 && engine.HasUsualName(found[0]) {
		return found[0], nil
	}

	thorough := search{client: s.client, repo: s.ref.Repo}
	found, err = thorough.run(ctx)
	switch {
	case err != nil:
		return "", err
	case len(found) == 0 && thorough.unlisted != nil:
		return "", fmt.Errorf("%s: found no model under a usual name; %w", s, thorough.unlisted)
	case len(found) == 0:
		return "", fmt.Errorf("%s: found no .onnx, .pdmodel, .pdiparams, .mnn or .gguf file and no config.json "+
			"at its top or in onnx/: name one as %s/FILE", s, s)
	case len(found) > 1:
		return "", fmt.Errorf("%s holds several models (%s): name one, as in %s/%s",
			s, strings.Join(found, ", "), s, found[0])
	case found[0] == checkpoint.Config && thorough.unlisted != nil:
		if _, err := s.fetchCheckpoint(ctx, found[0]); err != nil {
			return "", fmt.Errorf("%w; it may have other models, but %w", err, thorough.unlisted)
		}
	}
	return found[0], nil
}

// A search looks for a repository's models. It asks for plain names one by one,
// since not every mirror can list files.
type search struct {
	client *hub.Client
	repo   string
	// skipUncached passes over a file of which neither the hub nor the cache tells.
	skipUncached bool
	// unlisted is why the files could not be listed.
	unlisted error
}

func (s *search) run(ctx context.Context) ([]string, error) {
	list := sync.OnceValue(func() (files []string) {
		files, s.unlisted = s.client.Files(ctx, s.repo)
		return files
	})
	match := func(pattern string) ([]string, error) {
		if pattern == engine.GGUFPattern {
			file, err := s.findGGUF(ctx, list())
			return gguf.Models([]string{file}), err
		}
		if strings.Contains(pattern, "*") {
			return matching(list(), pattern), nil
		}
		err := probe(ctx, s.client, s.repo, pattern)
		if errors.Is(err, fs.ErrNotExist) || (s.skipUncached && errors.Is(err, hub.ErrNotCached)) {
			return nil, nil
		}
		return []string{pattern}, err
	}
	read := func(file string) ([]byte, error) { return readJSON(s.client.File(ctx, s.repo, file)) }
	return engine.Candidates(match, read)
}

// findGGUF returns the one file to take, or "". It is given the repository's files, unless they are unlisted.
func (s *search) findGGUF(ctx context.Context, files []string) (string, error) {
	if s.unlisted != nil && !s.skipUncached && isNamedForGGUF(s.repo) {
		return findByCustom(ctx, s.client, s.repo, usualQuants...)
	}
	return usualGGUF(files), nil
}

var errOnlyProbing = errors.New("the file is not to be downloaded")

// probe returns the error that fetching a file would start with, and downloads nothing.
func probe(ctx context.Context, client *hub.Client, repo, file string) error {
	_, err := client.Vetting(func(io.Reader, int64) error { return errOnlyProbing }).File(ctx, repo, file)
	if errors.Is(err, errOnlyProbing) {
		return nil
	}
	return err
}

func matching(files []string, pattern string) []string {
	return slices.DeleteFunc(slices.Clone(files), func(file string) bool {
		matches, _ := path.Match(pattern, file)
		return !matches
	})
}
