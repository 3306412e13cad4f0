package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/format/gguf"
)

// Source is a model's main file, and the folder that holds its others.
type Source struct {
	// Use chooses the head that importing gives a language model.
	Use format.Use
	// Adapter, if set, is the folder of one that changes the model.
	Adapter *format.Folder

	name   string
	base   string // the main file's name in folder
	file   *format.File
	folder *format.Folder
	header *gguf.Header // of a GGUF model, once it is read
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
