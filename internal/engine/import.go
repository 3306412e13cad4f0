package engine

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/format/checkpoint"
	"github.com/skiff/skiff/internal/format/gguf"
	"github.com/skiff/skiff/internal/format/mnn"
	"github.com/skiff/skiff/internal/format/onnx"
	"github.com/skiff/skiff/internal/format/paddle"
	"github.com/skiff/skiff/internal/format/sniff"
	"github.com/skiff/skiff/internal/models"
)

// importer is one of the formats.
type importer struct {
	// is reports whether a source has the format, given the start of its main file.
	is   func(s *Source, head []byte) bool
	read func(s *Source, budget memory.Budget) (*format.Model, error)
}

// importers are tried in order. ONNX, whose files have no mark, takes what is left.
var importers = []importer{
	{isGGUF, readGGUF},
	{isStatic, readStatic},
	{isCheckpoint, readCheckpoint},
	oneFile(paddle.Is, paddle.Import),
	oneFile(mnn.Is, mnn.Import),
	{func(*Source, []byte) bool { return true }, readONNX},
}

// oneFile returns the importer of a format that its main file gives away.
func oneFile(
	is func(head []byte, size int64) bool,
	read func(file *format.File, name string, folder *format.Folder, budget memory.Budget) (*format.Model, error),
) importer {
	return importer{
		is: func(s *Source, head []byte) bool { return is(head, s.file.Size()) },
		read: func(s *Source, budget memory.Budget) (*format.Model, error) {
			return read(s.file, s.base, s.folder, budget)
		},
	}
}

func (s *Source) use() format.Use {
	use := s.Use
	use.Adapter = s.Adapter
	return use
}

func isGGUF(_ *Source, head []byte) bool { return gguf.Is(head) }

func readGGUF(s *Source, _ memory.Budget) (*format.Model, error) {
	header, err := s.openGGUF()
	if err != nil {
		return nil, err
	}
	return models.ImportGGUF(header, s.use())
}

// IsGGUF reports whether the model is in that format, whatever its name.
func (s *Source) IsGGUF() bool {
	defer s.Rest()
	head, _ := s.head() // importing reports a file that cannot be read
	return gguf.Is(head)
}

// GGUF returns the header of a model that must be in that format. Importing does not read it again.
func (s *Source) GGUF() (*gguf.Header, error) {
	defer s.Rest()
	head, err := s.head()
	if err != nil {
		return nil, err
	}
	header, err := s.openGGUF()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.name, cmp.Or(sniff.NotData(head), err))
	}
	return header, nil
}

func (s *Source) openGGUF() (*gguf.Header, error) {
	if s.header != nil {
		return s.header, nil
	}
	header, err := gguf.Open(s.file, s.base, func(name string) (gguf.File, error) { return s.folder.Open(name) })
	if err != nil {
		return nil, err
	}
	s.header = header
	return header, nil
}

func isStatic(s *Source, _ []byte) bool { return checkpoint.IsStatic(s.base, s.folder) }

func readStatic(s *Source, _ memory.Budget) (*format.Model, error) {
	return models.ImportStatic(s.folder)
}

func isCheckpoint(s *Source, head []byte) bool { return checkpoint.Is(s.base, head, s.folder) }

func readCheckpoint(s *Source, _ memory.Budget) (*format.Model, error) {
	model, err := models.Import(s.base, s.folder, s.use())
	return model, models.AdviseInFolder(err, filepath.Dir(s.name))
}

func readONNX(s *Source, budget memory.Budget) (*format.Model, error) {
	model, err := onnx.Import(s.file, s.folder, budget)
	if err != nil {
		head, _ := s.head() // it was read before
		return nil, cmp.Or(sniff.NotModel(head), err)
	}
	return model, nil
}

func (s *Source) head() ([]byte, error) {
	head := make([]byte, min(s.file.Size(), 1024))
	if _, err := s.file.ReadAt(head, 0); err != nil && len(head) > 0 {
		return nil, plainPathError(s.name, err)
	}
	return head, nil
}

// Import reads the model, but not its large weights. A model with unsupported
// operators is no error here.
func (s *Source) Import(budget memory.Budget) (*format.Model, error) {
	defer s.Rest()
	head, err := s.head()
	if err != nil {
		return nil, err
	}
	if err := sniff.NotData(head); err != nil {
		return nil, fmt.Errorf("%s: %w", s.name, err)
	}
	chosen := slices.IndexFunc(importers, func(i importer) bool { return i.is(s, head) })
	if s.Adapter != nil && !isGGUF(s, head) && !isCheckpoint(s, head) {
		return nil, fmt.Errorf("%s: an adapter can change only a checkpoint or a GGUF file", s.name)
	}
	model, err := importers[chosen].read(s, budget)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.name, err)
	}
	return model, nil
}

// Rest closes the source's files until a weight is next read.
func (s *Source) Rest() {
	s.folder.Rest()
	if s.Adapter != nil {
		s.Adapter.Rest()
	}
}
