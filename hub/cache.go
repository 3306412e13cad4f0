package hub

import (
	"crypto/rand"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/base/atomicfile"
)

// A repoCache is one repository's folder, in the Python client's layout:
//
//	blobs/ETAG               contents
//	snapshots/COMMIT/FILE    a relative link to a blob
//	.no_exist/COMMIT/FILE    an empty mark: the commit has no such file
//	refs/REVISION            the commit last seen for a branch or a tag
//	trees/COMMIT.json        the commit's files, if Python has listed them
//	listings/COMMIT.json     the same if Skiff has; Python's form needs more than names
//
// Its methods trust names, commits and etags to have been checked.
type repoCache string

func (c *Client) cache(repo string) repoCache {
	folder := "models--" + strings.ReplaceAll(repo, "/", "--")
	return repoCache(filepath.Join(c.cacheDir, folder))
}

func (r repoCache) path(parts ...string) string {
	return filepath.Join(string(r), filepath.Join(parts...))
}

func (r repoCache) lockPath(etag string) string {
	return r.path("..", ".locks", filepath.Base(string(r)), etag+".lock")
}

// ref returns the commit of a branch or a tag, or "" if the cache has no sound record.
func (r repoCache) ref(name string) string {
	saved, _ := os.ReadFile(r.path("refs", name))
	if commit := strings.TrimSpace(string(saved)); sha1Pattern.MatchString(commit) {
		return commit
	}
	return ""
}

func (r repoCache) setRef(name, commit string) {
	if r.ref(name) != commit {
		note(r.path("refs", name), []byte(commit))
	}
}

// note writes down what the hub said. It ignores failure, which costs only a
// request next time, so that a read-only cache is still of use.
func note(path string, content []byte) {
	if os.MkdirAll(filepath.Dir(path), 0o777) != nil {
		return
	}
	_ = atomicfile.Write(path, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

// lookUp returns "" and true for a file that the commit is known to lack.
func (r repoCache) lookUp(commit, file string) (path string, known bool) {
	if commit == "" {
		return "", false
	}
	if path := r.path("snapshots", commit, file); isFile(path) {
		return path, true
	}
	if isFile(r.path(".no_exist", commit, file)) {
		return "", true
	}
	tree := r.tree(commit)
	return "", len(tree) > 0 && !slices.Contains(tree, file)
}

func (r repoCache) markMissing(commit, file string) { note(r.path(".no_exist", commit, file), nil) }

// files returns those of a commit's files that have been fetched.
func (r repoCache) files(commit string) (files []string) {
	if commit == "" {
		return nil
	}
	snapshot := os.DirFS(r.path("snapshots", commit))
	_ = fs.WalkDir(snapshot, ".", func(file string, _ fs.DirEntry, _ error) error {
		if isFile(r.path("snapshots", commit, file)) {
			files = append(files, file)
		}
		return nil
	})
	return files
}

// symlink is a variable so that a test can take links away.
var symlink = os.Symlink

// link gives a blob its name in a snapshot, and returns that path.
func (r repoCache) link(commit, file, etag string) (string, error) {
	path := r.path("snapshots", commit, file)
	blob := r.path("blobs", etag)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return "", err
	}
	target, err := filepath.Rel(filepath.Dir(path), blob)
	if err != nil {
		return "", err
	}
	// The rename replaces a link whose blob was deleted.
	temporary := r.path("blobs", rand.Text()+".incomplete")
	if symlink(target, temporary) == nil {
		defer os.Remove(temporary)
		return path, os.Rename(temporary, path)
	}
	source, err := os.Open(blob)
	if err != nil {
		return "", err
	}
	defer source.Close()
	return path, atomicfile.WriteFile(path, func(f *os.File) error {
		_, err := io.Copy(f, source)
		return err
	})
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
