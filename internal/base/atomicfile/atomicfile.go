// Package atomicfile replaces files whole or not at all.
package atomicfile

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Write gives path the bytes that fill writes. If anything fails, a file that
// was at path stays as it was.
func Write(path string, fill func(io.Writer) error) error {
	return WriteFile(path, func(f *os.File) error {
		w := bufio.NewWriterSize(f, 1<<16)
		if err := fill(w); err != nil {
			return err
		}
		return w.Flush()
	})
}

// WriteFile is Write for a writer that must seek.
func WriteFile(path string, fill func(*os.File) error) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	old, statErr := os.Stat(path)
	if statErr == nil && !old.Mode().IsRegular() {
		// Renaming over a device or a pipe would replace it.
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(fill(f), f.Close())
	}
	temporary := filepath.Join(filepath.Dir(path), ".skiff-"+rand.Text()[:12]+".tmp")
	f, err := os.OpenFile(temporary, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("write %s: %w", path, pathErr.Err)
	} else if err != nil {
		return err
	}
	defer os.Remove(temporary)
	if statErr == nil {
		_ = f.Chmod(old.Mode().Perm()) // some file systems have no modes
	}
	err = fill(f)
	if err == nil {
		err = f.Sync()
	}
	err = errors.Join(err, f.Close())
	if err != nil {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok && pathErr.Path == temporary {
			return &fs.PathError{Op: pathErr.Op, Path: path, Err: pathErr.Err}
		}
		return err
	}
	return os.Rename(temporary, path)
}
