package engine

import (
	"cmp"
	"fmt"
	"path/filepath"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/format/checkpoint"
	"github.com/skiff/skiff/internal/format/mnn"
	"github.com/skiff/skiff/internal/format/onnx"
	"github.com/skiff/skiff/internal/format/paddle"
	"github.com/skiff/skiff/internal/format/sniff"
)

// importer reads the model in file, which has a name in folder.
type importer func(file *format.File, name string, folder *format.Folder, budget memory.Budget) (*format.Model, error)

// formats are those that the start of a file gives away.
var formats = []struct {
	is   func(head []byte, size int64) bool
	read importer
}{
	{paddle.Is, paddle.Import},
	{mnn.Is, mnn.Import},
}

// importerOf falls back on ONNX, whose files have no mark.
func importerOf(head []byte, size int64) importer {
	for _, f := range formats {
		if f.is(head, size) {
			return f.read
		}
	}
	return func(file *format.File, _ string, folder *format.Folder, budget memory.Budget) (*format.Model, error) {
		model, err := onnx.Import(file, folder, budget)
		if err != nil {
			return nil, cmp.Or(sniff.NotModel(head), err)
		}
		return model, nil
	}
}

// Import reads the model, but not its large weights. A model with unsupported
// operators is no error here.
func (s *Source) Import(budget memory.Budget) (*format.Model, error) {
	defer s.folder.Rest()
	head := make([]byte, min(s.file.Size(), 1024))
	if _, err := s.file.ReadAt(head, 0); err != nil && len(head) > 0 {
		return nil, plainPathError(s.name, err)
	}
	if err := sniff.NotData(head); err != nil {
		return nil, fmt.Errorf("%s: %w", s.name, err)
	}
	read := importerOf(head, s.file.Size())
	if checkpoint.Is(s.base, head, s.folder) {
		read = checkpoint.Import
	}
	model, err := read(s.file, s.base, s.folder, budget)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.name, checkpoint.AdviseInFolder(err, filepath.Dir(s.name)))
	}
	return model, nil
}
