package locate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"

	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/format/gguf"
	"github.com/skiff/skiff/internal/models"
	"github.com/skiff/skiff/tokenizer"
)

// A headerCheck returns an error that matches errors.ErrUnsupported for a model that is of no use.
type headerCheck func(*gguf.Header) error

// GGUF returns the model that [Site.Model] would, if that is in GGUF, and otherwise nil. Such a model has all
// of its settings inside it, so a task must know before it reads any. No other model's weights are downloaded.
func (s *Site) GGUF(ctx context.Context) (*engine.Source, error) {
	file, err := s.ggufFile(ctx)
	if file == "" {
		return nil, err
	}
	return s.openGGUF(ctx, file, models.CheckGGUF)
}

func isGGUF(file string) bool { return path.Ext(file) == gguf.Extension }

// ggufFile returns the path of the site's model, on disk or in its repository, or "" if that is not GGUF.
func (s *Site) ggufFile(ctx context.Context) (file string, err error) {
	switch {
	case s.client == nil && !s.namesFile():
		if found, _ := engine.CandidatesIn(s.dir.contents()); len(found) > 0 && isGGUF(found[0]) {
			return s.onlyGGUF(ctx, found)
		}
	case s.client == nil && startsAsGGUF(s.named):
		return s.name, nil
	case s.client == nil:
		file = s.name
	case s.ref.Quant != "":
		return s.quantFile(ctx)
	case s.ref.File != "":
		file = s.ref.File
	default:
		file, err = s.mainFile(ctx)
		// For any other repository, Model will say what is wrong if the task gets that far.
		if err != nil && isNamedForGGUF(s.ref.Repo) {
			return "", err
		}
	}
	if !isGGUF(file) {
		return "", nil
	}
	return file, nil
}

// onlyGGUF returns the path of the one model that a folder must have.
func (s *Site) onlyGGUF(ctx context.Context, found []string) (string, error) {
	err := engine.CheckOne(s.name, found)
	if err == nil && s.snapshot != nil {
		err = s.snapshot.checkChoice(ctx, s.dir.Path)
	}
	if err != nil {
		return "", err
	}
	return s.dir.join(found[0]).Path, nil
}

// startsAsGGUF knows a file with any name, as those in Ollama's store have.
func startsAsGGUF(file File) bool {
	source, err := file.Source()
	return err == nil && source.IsGGUF()
}

// openGGUF returns a model whose header has passed a check. It is for a task, which needs the tokenizer too.
func (s *Site) openGGUF(ctx context.Context, file string, check headerCheck) (_ *engine.Source, err error) {
	if s.client != nil {
		file, err = s.fetchGGUF(ctx, file, s.withTokenizer(check))
		if err != nil {
			return nil, err
		}
	}
	source, err := s.sourceAt(file)
	if err != nil {
		return nil, err
	}
	header, err := source.GGUF()
	if err != nil {
		return nil, err
	}
	if err := check(header); err != nil {
		return nil, fmt.Errorf("%s: %w", s, err)
	}
	return source, nil
}

func (s *Site) withTokenizer(check headerCheck) headerCheck {
	return func(header *gguf.Header) error {
		if err := check(header); err != nil {
			return err
		}
		_, s.tokenizerErr = tokenizer.FromGGUF(header.Metadata)
		return s.tokenizerErr
	}
}

// fetchGGUF downloads all the parts of a model, and returns the path of the first.
// It stops after the header of a model that is unsupported, since the rest may be gigabytes.
func (s *Site) fetchGGUF(ctx context.Context, file string, check headerCheck) (string, error) {
	parts := gguf.Parts(file)
	first, err := s.client.Vetting(vetHeader(check)).File(ctx, s.ref.Repo, parts[0])
	if err != nil {
		return "", err
	}
	for _, part := range parts[1:] {
		if _, err := s.client.File(ctx, s.ref.Repo, part); err != nil {
			return "", fmt.Errorf("%w (it is one of the model's %d parts)", err, len(parts))
		}
	}
	return first, nil
}

// vetHeader lets any other fault pass, which may be the connection's. Loading reports it if it is the file's.
func vetHeader(check headerCheck) func(io.Reader, int64) error {
	return func(contents io.Reader, size int64) error {
		if size < 0 {
			return nil
		}
		header, err := gguf.ReadHeader(contents, size)
		if err == nil {
			err = check(header)
		}
		if errors.Is(err, errors.ErrUnsupported) {
			return err
		}
		return nil
	}
}
