package locate

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/format"
)

// File is the place of a file or a folder, on disk or in a program's own file system.
// Tasks read their files through it, and so need not know which.
type File struct {
	FS   fs.FS // nil on disk
	Path string
}

func (f File) String() string { return f.Path }

// Open opens the file for reading.
func (f File) Open() (fs.File, error) {
	if f.FS == nil {
		return os.Open(f.Path)
	}
	return f.FS.Open(f.Path)
}

// Folder returns the folder that the file is in, for reading weights.
func (f File) Folder() (*format.Folder, error) {
	if f.FS == nil {
		return format.OnDisk(f.parent().Path, filepath.Base(f.Path))
	}
	return format.InFS(f.parent().contents()), nil
}

func (f File) stat() (fs.FileInfo, error) {
	if f.FS == nil {
		return os.Stat(f.Path)
	}
	return fs.Stat(f.FS, f.Path)
}

// Source returns the model that the file or folder holds.
func (f File) Source() (*engine.Source, error) {
	if f.FS == nil {
		return engine.FromPath(f.Path)
	}
	return engine.FromFS(f.FS, f.Path)
}

// contents returns what a folder holds.
func (f File) contents() fs.FS {
	if f.FS == nil {
		return os.DirFS(f.Path)
	}
	folder, _ := fs.Sub(f.FS, f.Path) // Find has checked the path
	return folder
}

func (f File) join(name string) File {
	if f.FS == nil {
		return File{Path: filepath.Join(f.Path, name)}
	}
	return File{f.FS, path.Join(f.Path, name)}
}

func (f File) parent() File {
	if f.FS == nil {
		return File{Path: filepath.Dir(f.Path)}
	}
	return File{f.FS, path.Dir(f.Path)}
}

// absolute returns a place whose path ends in its own name, and not in dots.
func (f File) absolute() File {
	if f.FS == nil {
		f.Path, _ = filepath.Abs(f.Path) // with no working folder, nothing is found there either
	}
	return f
}
