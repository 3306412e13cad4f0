package format

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// The hub's cache has a folder for each repository, and a store for all of them:
//
//	models--ORG--NAME/snapshots/COMMIT/FILE    a link to a blob
//	models--ORG--NAME/blobs/ETAG               contents, or a link to a shared blob
//	blobs/XX/HASH                              a shared blob
var (
	snapshotPattern   = regexp.MustCompile(`^(.*/)(models--[^/]+)/snapshots/([0-9a-f]{40})(?:/(.*))?$`)
	sharedBlobPattern = regexp.MustCompile(`^blobs/[0-9a-f]{2}/[0-9a-f]{64}$`)
)

// maxLinks bounds the chain of links that is searched for a snapshot.
const maxLinks = 8

// A Snapshot is a folder in the hub's cache, which holds those of a commit's files
// that somebody has fetched.
type Snapshot struct {
	Cache  string // the cache's own folder
	Repo   string // ORG/NAME
	Commit string
	Dir    string // the folder's path in the repository, with forward slashes; "" at the top

	blobs string
}

// SnapshotAt returns nil if dir is not in a snapshot, once its links are followed.
func SnapshotAt(dir string) *Snapshot {
	dir, err := realPath(dir)
	if err != nil {
		return nil
	}
	parts := snapshotPattern.FindStringSubmatch(filepath.ToSlash(dir))
	if parts == nil {
		return nil
	}
	cache, folder := filepath.Clean(parts[1]), parts[2]
	repo := strings.ReplaceAll(strings.TrimPrefix(folder, "models--"), "--", "/")
	blobs := filepath.Join(cache, folder, "blobs")
	return &Snapshot{Cache: cache, Repo: repo, Commit: parts[3], Dir: parts[4], blobs: blobs}
}

// snapshotOf returns the snapshot that a file is in or is a link into, or nil.
func snapshotOf(file string) *Snapshot {
	for range maxLinks {
		dir, err := realPath(filepath.Dir(file))
		if err != nil {
			return nil
		}
		if snapshot := SnapshotAt(dir); snapshot != nil {
			return snapshot
		}
		file, err = os.Readlink(file)
		if err != nil {
			return nil
		}
		if !filepath.IsAbs(file) {
			file = filepath.Join(dir, file)
		}
	}
	return nil
}

// stores reports whether a path, which has no links, is one of the repository's
// blobs or a shared one.
func (s *Snapshot) stores(target string) bool {
	inCache, err := filepath.Rel(s.Cache, target)
	isShared := err == nil && sharedBlobPattern.MatchString(filepath.ToSlash(inCache))
	return isShared || filepath.Dir(target) == s.blobs
}

func realPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}
