package locate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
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
	if s.client == nil {
		return s.ggufOnDisk(ctx)
	}
	file := s.ref.File
	if file == "" {
		var err error
		file, err = s.mainFile(ctx)
		if err != nil && s.ref.Quant == "" {
			return nil, ctx.Err() // Model will say what is wrong, if the task gets that far
		}
		if err != nil {
			return nil, err
		}
	}
	if !isGGUF(file) {
		return nil, nil
	}
	return s.openFetched(ctx, file, models.CheckGGUF)
}

// openFetched is for a task, which needs the model's tokenizer too.
func (s *Site) openFetched(ctx context.Context, file string, check headerCheck) (*engine.Source, error) {
	local, err := s.fetchGGUF(ctx, file, func(header *gguf.Header) error {
		if err := check(header); err != nil {
			return err
		}
		_, err := tokenizer.FromGGUF(header.Metadata)
		return err
	})
	if err != nil {
		return nil, err
	}
	return openGGUF(local)
}

func isGGUF(file string) bool { return path.Ext(file) == gguf.Extension }

func (s *Site) ggufOnDisk(ctx context.Context) (*engine.Source, error) {
	if s.name == s.dir {
		found, _ := engine.CandidatesIn(os.DirFS(s.dir))
		if len(found) == 0 || !isGGUF(found[0]) {
			return nil, nil
		}
	} else if !isGGUF(s.name) && !startsAsGGUF(s.name) {
		return nil, nil
	}
	local, err := s.Model(ctx)
	if err != nil {
		return nil, err
	}
	return openGGUF(local)
}

// startsAsGGUF knows a file with any name, as those in Ollama's store have.
func startsAsGGUF(file string) bool {
	source, err := engine.FromPath(file)
	return err == nil && source.IsGGUF()
}

// openGGUF reads the header, and fails for a file of any other format.
func openGGUF(file string) (*engine.Source, error) {
	source, err := engine.FromPath(file)
	if err != nil {
		return nil, err
	}
	if _, err := source.GGUF(); err != nil {
		return nil, err
	}
	return source, nil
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
