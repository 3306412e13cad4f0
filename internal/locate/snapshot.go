package locate

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"github.com/skiff/skiff/hub"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/format"
)

// A snapshot is a folder of the hub's cache that was named by its path. It holds
// only the files that somebody has fetched, so it is for the hub to say which are absent.
type snapshot struct {
	repo   string // ORG/NAME@COMMIT
	client func() (*hub.Client, error)
}

// snapshotAt returns nil for any other folder.
func (f *Finder) snapshotAt(dir string) *snapshot {
	found := format.SnapshotAt(dir)
	if found == nil {
		return nil
	}
	connect := func() (*hub.Client, error) {
		if f.Client != nil {
			return f.Client, nil
		}
		return hub.New(hub.WithCache(found.Cache), hub.WithProgress(f.Progress))
	}
	return &snapshot{repo: found.Repo + "@" + found.Commit, client: sync.OnceValues(connect)}
}

func (s *snapshot) impatient() *snapshot {
	return &snapshot{repo: s.repo, client: func() (*hub.Client, error) {
		client, err := s.client()
		if err != nil {
			return nil, err
		}
		return client.Impatient(), nil
	}}
}

// fetch returns a file that the folder dir lacks.
func (s *snapshot) fetch(ctx context.Context, dir, file string) (string, error) {
	folder := format.SnapshotAt(dir)
	if folder == nil {
		return "", &fs.PathError{Op: "open", Path: filepath.Join(dir, file), Err: fs.ErrNotExist}
	}
	client, err := s.client()
	if err != nil {
		return "", err
	}
	local, err := client.File(ctx, s.repo, path.Join(folder.Dir, filepath.ToSlash(file)))
	if errors.Is(err, hub.ErrNotCached) {
		return "", fmt.Errorf("%s is in the hub's cache, and may be only a part of a model "+
			"(if it is whole, a copy elsewhere loads as it stands): %w", dir, err)
	}
	if errors.Is(err, fs.ErrNotExist) {
		// A mirror that lacks the commit denies every file, and a client with a cache of its own can't tell.
		if _, denied := client.File(ctx, s.repo, path.Join(folder.Dir, smallestFile(dir))); denied != nil {
			return "", fmt.Errorf("%s lacks %s, and the hub can't say if the model does: %s", dir, file, denied.Error())
		}
	}
	return local, err
}

// smallestFile returns the path of the file in or below dir that is the quickest to fetch.
func smallestFile(dir string) string {
	smallest, least := "", int64(math.MaxInt64)
	folder := os.DirFS(dir)
	_ = fs.WalkDir(folder, ".", func(file string, _ fs.DirEntry, _ error) error {
		info, err := fs.Stat(folder, file)
		if err == nil && info.Mode().IsRegular() && info.Size() < least {
			smallest, least = file, info.Size()
		}
		return nil
	})
	return smallest
}

// checkChoice refuses a folder in which a model with a name of its own, such as a
// quantised one, stands alone only because the others have not been fetched.
func (s *snapshot) checkChoice(ctx context.Context, dir string) error {
	local, err := engine.CandidatesIn(os.DirFS(dir))
	folder := format.SnapshotAt(dir)
	if err != nil || folder == nil || len(local) != 1 || engine.HasUsualName(local[0]) {
		return nil // loading it finds the model, or says what is wrong
	}
	client, err := s.client()
	if err != nil {
		return err
	}
	advice := fmt.Sprintf("%s may hold only some of its repository's models, so name one, as in %s",
		dir, filepath.Join(dir, local[0]))
	files, err := client.Files(ctx, s.repo)
	if err != nil {
		return fmt.Errorf("%s (%w)", advice, err)
	}
	match := func(pattern string) ([]string, error) { return matching(files, path.Join(folder.Dir, pattern)), nil }
	read := func(file string) ([]byte, error) {
		return readJSON(client.File(ctx, s.repo, path.Join(folder.Dir, file)))
	}
	listed, err := engine.Candidates(match, read)
	if err != nil {
		return err
	}
	if !slices.Equal(listed, []string{path.Join(folder.Dir, local[0])}) {
		return errors.New(advice)
	}
	return nil
}
