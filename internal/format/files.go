package format

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/skiff/skiff/internal/base/memory"
)

// keptSize is the size up to which a file is read once and kept, so that a
// small model never needs its file again.
const keptSize = 1 << 20

// Folder is where a model's files are.
type Folder struct {
	fsys fs.FS
	// On disk, a link may lead within dir, or within home, where the model itself
	// leads, or to the blobs of the hub's snapshot that the model is in.
	dir, home string
	snapshot  *Snapshot

	mu    sync.Mutex
	files map[string]*File
}

// OnDisk returns the folder dir, in which main is a file of the model's.
func OnDisk(dir, main string) (*Folder, error) {
	dir, err := realPath(dir)
	if err != nil {
		return nil, err
	}
	target, err := filepath.EvalSymlinks(filepath.Join(dir, main))
	if err != nil {
		return nil, err
	}
	folder := &Folder{fsys: os.DirFS(dir), dir: dir, home: filepath.Dir(target)}
	folder.snapshot = snapshotOf(filepath.Join(dir, main))
	return folder, nil
}

// InFS returns the root of fsys as a folder; with nil, one that has no files.
func InFS(fsys fs.FS) *Folder { return &Folder{fsys: fsys} }

// Open returns the file with a name that came from a model, which must not lead
// out of the folder.
func (d *Folder) Open(name string) (*File, error) {
	clean := path.Clean(strings.ReplaceAll(name, `\`, "/"))
	if !fs.ValidPath(clean) {
		return nil, fmt.Errorf("the path %q leaves the model's folder", name)
	}
	if d.fsys == nil {
		return nil, fmt.Errorf("the model needs the file %q beside it: load it from a path or an fs.FS", name)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if f, ok := d.files[clean]; ok {
		return f, nil
	}
	info, err := fs.Stat(d.fsys, clean)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", name)
	}
	if d.dir != "" {
		target, err := filepath.EvalSymlinks(filepath.Join(d.dir, clean))
		if err != nil {
			return nil, err
		}
		if !d.mayLeadTo(target) {
			return nil, fmt.Errorf("the link %q leaves the model's folder", name)
		}
	}
	f := &File{fsys: d.fsys, name: clean, size: info.Size(), modified: info.ModTime()}
	if f.size <= keptSize {
		data, err := fs.ReadFile(d.fsys, clean)
		if err != nil {
			return nil, err
		}
		f = InMemory(data)
	}
	if d.files == nil {
		d.files = map[string]*File{}
	}
	d.files[clean] = f
	return f, nil
}

func (d *Folder) mayLeadTo(target string) bool {
	if d.snapshot != nil && d.snapshot.stores(target) {
		return true
	}
	return within(d.dir, target) || within(d.home, target)
}

func within(dir, target string) bool {
	relative, err := filepath.Rel(dir, target)
	return err == nil && filepath.IsLocal(relative)
}

// Rest closes the folder's files. Each opens again if it is read.
func (d *Folder) Rest() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, f := range d.files {
		f.rest()
	}
}

// File is a model's file, as it was when first seen.
type File struct {
	fsys     fs.FS // nil if reader is all there is
	name     string
	size     int64
	modified time.Time

	mu     sync.RWMutex // reads share it, so that several cores can pack weights at once
	reader io.ReaderAt
}

// InMemory returns a file that borrows data.
func InMemory(data []byte) *File { return &File{size: int64(len(data)), reader: bytes.NewReader(data)} }

// Size returns the file's length.
func (f *File) Size() int64 { return f.size }

// ReadAt implements io.ReaderAt. It fails if the file has changed.
func (f *File) ReadAt(p []byte, offset int64) (int, error) {
	f.mu.RLock()
	if f.reader != nil {
		defer f.mu.RUnlock()
		return f.read(p, offset)
	}
	f.mu.RUnlock()

	f.mu.Lock()
	defer f.mu.Unlock()
	if f.reader == nil {
		if err := f.open(); err != nil {
			return 0, err
		}
	}
	return f.read(p, offset)
}

func (f *File) read(p []byte, offset int64) (int, error) {
	n, err := f.reader.ReadAt(p, offset)
	if errors.Is(err, io.EOF) && n == len(p) {
		err = nil
	}
	return n, err
}

func (f *File) open() error {
	handle, err := f.fsys.Open(f.name)
	if err != nil {
		return err
	}
	info, err := handle.Stat()
	if err == nil && (info.Size() != f.size || !info.ModTime().Equal(f.modified)) {
		err = fmt.Errorf("%s has changed since the model was loaded", f.name)
	}
	if reader, ok := handle.(io.ReaderAt); ok && err == nil {
		f.reader = reader
		return nil
	}
	defer handle.Close()
	if err != nil {
		return err
	}
	// Files in an archive can only be read from start to end.
	if err := memory.DefaultBudget().Check(int(min(f.size, int64(^uint(0)>>1)))); err != nil {
		return fmt.Errorf("%s %w", f.name, err)
	}
	data := memory.Raw(int(f.size))
	if _, err := io.ReadFull(handle, data); err != nil {
		return fmt.Errorf("read %s: %w", f.name, err)
	}
	f.reader = bytes.NewReader(data)
	return nil
}

func (f *File) rest() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if closer, ok := f.reader.(io.Closer); ok {
		_ = closer.Close() // it was only read
	}
	if f.fsys != nil {
		f.reader = nil
	}
}
