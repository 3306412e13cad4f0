package tuning

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/base/atomicfile"
	"github.com/skiff/skiff/internal/base/filelock"
	"github.com/skiff/skiff/tensorfile"
)

const (
	// manifestName lists the files of a result, so that they can be told from a user's.
	manifestName = ".skiff-files.json"
	// lockName is the file that a run locks for as long as it uses the folder.
	lockName = ".skiff-lock"
	// workName is the folder of unfinished runs.
	workName = ".skiff-unfinished"
	// readyName, within that, is a whole result whose files are being moved into place.
	readyName = "ready"
)

// Files are the contents of a result, by paths with forward slashes.
type Files map[string]func(io.Writer) error

// Add adds a file of bytes.
func (f Files) Add(name string, contents []byte) {
	f[name] = func(w io.Writer) error {
		_, err := w.Write(contents)
		return err
	}
}

// AddJSON adds a file of JSON.
func (f Files) AddJSON(name string, value any) {
	f[name] = func(w io.Writer) error {
		encoder := json.NewEncoder(w)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		return encoder.Encode(value)
	}
}

// AddTensors adds a file of safetensors.
func (f Files) AddTensors(name string, tensors *tensorfile.File) {
	f[name] = func(w io.Writer) error { return tensorfile.Encode(w, tensorfile.Safetensors, tensors) }
}

// Folder is the path of a result. All is done within it, since it may be the root of a volume.
type Folder string

func (f Folder) path(names ...string) string {
	return filepath.Join(append([]string{string(f)}, names...)...)
}

// Check refuses a folder with files that Skiff did not write, other than hidden ones. It changes nothing.
func (f Folder) Check() error {
	if f == "" {
		return errors.New("want a folder to write to")
	}
	info, err := os.Stat(string(f))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.IsDir():
		return fmt.Errorf("%s is a file: want a folder to write to", f)
	}
	own := slices.Concat(listed(f.path()), listed(f.path(workName, readyName)))
	return fs.WalkDir(os.DirFS(string(f)), ".", func(name string, entry fs.DirEntry, err error) error {
		isHidden := name != "." && strings.HasPrefix(entry.Name(), ".") || name == "lost+found"
		switch {
		case isHidden && entry.IsDir():
			return fs.SkipDir
		case err != nil || isHidden || entry.IsDir() || slices.Contains(own, name):
			return err
		}
		return fmt.Errorf("%s holds %s, which Skiff did not write: choose a new or an empty folder", f, name)
	})
}

// listed returns the files in a folder's manifest, or none if that cannot be read.
func listed(dir string) (names []string) {
	data, _ := os.ReadFile(filepath.Join(dir, manifestName))
	if json.Unmarshal(data, &names) != nil {
		return nil
	}
	return slices.DeleteFunc(names, func(name string) bool { return !filepath.IsLocal(name) })
}

// Holds reports whether a path that exists is the folder, or lies within it.
func (f Folder) Holds(path string) bool {
	folder, err := os.Stat(string(f))
	if err != nil {
		return false
	}
	path, err = filepath.EvalSymlinks(path)
	if err != nil {
		return false
	}
	for path, _ = filepath.Abs(path); ; path = filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil && os.SameFile(info, folder) {
			return true
		}
		if path == filepath.Dir(path) {
			return false
		}
	}
}

// Claim makes the folder, and keeps other runs out of it until it is released.
func (f Folder) Claim() (release func(), err error) {
	unlock, err := filelock.Try(f.path(lockName))
	if errors.Is(err, filelock.ErrHeld) {
		return nil, fmt.Errorf("another run is writing to %s: wait for it, or choose another folder", f)
	}
	if err != nil {
		return nil, err
	}
	release = func() {
		_ = os.Remove(f.path(lockName)) // one that stays does no harm
		unlock()
	}
	if err := f.prepare(); err != nil {
		release()
		return nil, err
	}
	return release, nil
}

// prepare makes room for unfinished runs, and finishes putting a result in place if that was cut short.
func (f Folder) prepare() error {
	if err := os.MkdirAll(f.path(workName), 0o777); err != nil {
		return err
	}
	return f.moveIn()
}

// Write replaces the result of a folder that is claimed, and then forgets its unfinished runs. The earlier
// result is not touched until all of the new one is on the disk.
func (f Folder) Write(files Files) error {
	if err := errors.Join(f.Check(), f.prepare()); err != nil {
		return err
	}
	staging, err := os.MkdirTemp(f.path(workName), "writing-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	all := maps.Clone(files)
	all.AddJSON(manifestName, slices.Sorted(maps.Keys(files)))
	for name, fill := range all {
		path := filepath.Join(staging, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
		if err := atomicfile.Write(path, fill); err != nil {
			return err
		}
	}
	if err := os.Rename(staging, f.path(workName, readyName)); err != nil {
		return err
	}
	if err := f.moveIn(); err != nil {
		return err
	}
	return os.RemoveAll(f.path(workName))
}

// moveIn puts a result that is ready in place. If it is cut short, it can be called again. The earlier
// files all go first, so that the folder never loads as a mixture of two models.
func (f Folder) moveIn() error {
	ready := f.path(workName, readyName)
	names := listed(ready)
	if names == nil {
		return os.RemoveAll(ready)
	}
	for _, name := range listed(f.path()) {
		if err := os.Remove(f.path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if dir := filepath.Dir(name); dir != "." {
			_ = os.Remove(f.path(dir)) // if it is empty
		}
	}
	if err := os.RemoveAll(f.path(manifestName)); err != nil {
		return err
	}
	// A model without its weights is an error, where one without its pooling would be a wrong answer.
	isWeights := func(name string) bool { return strings.HasSuffix(name, ".safetensors") && filepath.Dir(name) == "." }
	weights := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !isWeights(name) })
	for _, name := range slices.Concat(slices.DeleteFunc(names, isWeights), weights, []string{manifestName}) {
		if err := os.MkdirAll(filepath.Dir(f.path(name)), 0o777); err != nil {
			return err
		}
		if err := os.Rename(filepath.Join(ready, name), f.path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return os.RemoveAll(ready)
}

// Unfinished returns the path of the checkpoint of a run with some fingerprint, and whether other runs have one.
func (f Folder) Unfinished(fingerprint string) (path string, hasOthers bool) {
	name := fingerprint + ".safetensors"
	all, _ := fs.Glob(os.DirFS(f.path(workName)), "*.safetensors") // the pattern is sound
	return f.path(workName, name), slices.ContainsFunc(all, func(other string) bool { return other != name })
}
