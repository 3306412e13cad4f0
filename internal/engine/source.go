package engine

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/format/checkpoint"
	"github.com/skiff/skiff/internal/format/mnn"
	"github.com/skiff/skiff/internal/format/onnx"
	"github.com/skiff/skiff/internal/format/paddle"
	"github.com/skiff/skiff/internal/format/sniff"
	"github.com/skiff/skiff/internal/memory"
)

// Source is a model's main file, and the folder that holds its others.
type Source struct {
	name   string
	base   string // the main file's name in folder
	file   *format.File
	folder *format.Folder
}

// FromPath finds the model that a file or a folder holds.
func FromPath(name string) (*Source, error) {
	if strings.HasPrefix(name, "hf:") {
		return nil, fmt.Errorf("%s is not a local file: fetch it with package hub first", name)
	}
	info, err := os.Stat(name)
	if err != nil {
		return nil, plainPathError(name, err)
	}
	if info.IsDir() {
		main, err := findModel(os.DirFS(name), name)
		if err != nil {
			return nil, err
		}
		name = filepath.Join(name, main)
	} else if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is a pipe or a device: save the model to a file first", name)
	}
	folder, err := format.OnDisk(filepath.Dir(name), filepath.Base(name))
	if err != nil {
		return nil, plainPathError(name, err)
	}
	return open(name, filepath.Base(name), folder)
}

// FromFS is FromPath within a file system.
func FromFS(fsys fs.FS, name string) (*Source, error) {
	info, err := fs.Stat(fsys, name)
	if err != nil {
		return nil, plainPathError(name, err)
	}
	if info.IsDir() {
		dir, _ := fs.Sub(fsys, name) // the name is valid
		main, err := findModel(dir, name)
		if err != nil {
			return nil, err
		}
		name = path.Join(name, main)
	}
	dir, err := fs.Sub(fsys, path.Dir(name))
	if err != nil {
		return nil, plainPathError(name, err)
	}
	return open(name, path.Base(name), format.InFS(dir))
}

// FromBytes borrows the contents of a model's one file.
func FromBytes(data []byte) *Source {
	return &Source{name: "model", base: "model", file: format.InMemory(data), folder: format.InFS(nil)}
}

func open(name, base string, folder *format.Folder) (*Source, error) {
	file, err := folder.Open(base)
	if err != nil {
		return nil, plainPathError(name, err)
	}
	return &Source{name: name, base: base, file: file, folder: folder}, nil
}

func plainPathError(name string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("%s: %w", name, err)
}

// patterns are in order of preference. A Paddle program in JSON with a name of
// its own is found by its weights, since other JSON files lie beside models.
//
// A checkpoint is the original, of which the files in onnx/ are exports, so it
// comes before them if it can be built. If not, its config is the last resort,
// and importing that says why.
var patterns = []string{
	"model.onnx", checkpoint.Weights, checkpoint.Index, "onnx/model.onnx", "*.onnx", "onnx/*.onnx",
	"inference.json", "inference.pdmodel", "*.pdmodel", "*.pdiparams", "__model__", "*.mnn", "model.json",
	checkpoint.Config,
}

// Candidates returns the files that a folder or a repository may be known by:
// those of the first pattern, in order of preference, that match finds any for.
// It may read a file that match has found.
func Candidates(match func(pattern string) ([]string, error), read func(file string) ([]byte, error)) ([]string, error) {
	buildable := sync.OnceValues(func() (bool, error) {
		if found, err := match(checkpoint.Config); err != nil || len(found) == 0 {
			return false, err
		}
		config, err := read(checkpoint.Config)
		return err == nil && checkpoint.Check(config) == nil, nil
	})
	for _, pattern := range patterns {
		if pattern == checkpoint.Weights || pattern == checkpoint.Index {
			if ok, err := buildable(); err != nil {
				return nil, err
			} else if !ok {
				continue
			}
		}
		if found, err := match(pattern); err != nil || len(found) > 0 {
			return found, err
		}
	}
	return nil, nil
}

// findModel returns the file that a folder is known by.
func findModel(dir fs.FS, name string) (string, error) {
	found, err := Candidates(
		func(pattern string) ([]string, error) { return fs.Glob(dir, pattern) },
		func(file string) ([]byte, error) { return checkpoint.ReadJSON(format.InFS(dir), file) })
	switch {
	case err != nil:
		return "", plainPathError(name, err)
	case len(found) == 0:
		if checkpoints, _ := fs.Glob(dir, "*.pdparams"); len(checkpoints) > 0 {
			return checkpoints[0], nil // importing it says what to do
		}
		return "", fmt.Errorf("%s holds no .onnx, .pdmodel, .pdiparams or .mnn file, and no config.json", name)
	case len(found) > 1:
		return "", fmt.Errorf("%s holds several models (%s): name one", name, strings.Join(found, ", "))
	}
	return found[0], nil
}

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
		return nil, fmt.Errorf("%s: %w", s.name, checkpoint.Advise(err, filepath.Dir(s.name)))
	}
	return model, nil
}
