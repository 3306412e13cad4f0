// Package locate finds a model's files, whether its name is a path or starts
// with hf:.
package locate

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/skiff/skiff/hub"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/format/paddle"
)

// Finder finds models, one at a time. The zero Finder is ready to use.
type Finder struct {
	// Client, if nil, is made on first use, so that local models ignore HF_* settings.
	Client *hub.Client
	// Progress, if set, is told of the downloads of a client that is made here.
	Progress func(hub.Progress)
}

// Site is where one model's files are.
type Site struct {
	name   string
	client *hub.Client // nil on disk
	ref    hub.Ref
	dir    string
}

// Find returns the site of a file, a folder or hf:ORG/NAME[/FILE].
func (f *Finder) Find(name string) (*Site, error) {
	if !strings.HasPrefix(name, hub.Prefix) {
		return onDisk(name)
	}
	ref, err := hub.ParseRef(name)
	if err != nil {
		return nil, err
	}
	if f.Client == nil {
		if f.Client, err = hub.New(hub.WithProgress(f.Progress)); err != nil {
			return nil, err
		}
	}
	return &Site{name: name, client: f.Client, ref: ref}, nil
}

// extensions end the names of files, and not of repositories.
var extensions = []string{".onnx", ".pdmodel", ".pdiparams", ".json", ".mnn", ".safetensors"}

func onDisk(name string) (*Site, error) {
	info, err := os.Stat(name)
	if errors.Is(err, fs.ErrNotExist) && strings.Count(name, "/") == 1 && !slices.Contains(extensions, path.Ext(name)) {
		if ref, refused := hub.ParseRef(hub.Prefix + name); refused == nil {
			return nil, fmt.Errorf("%s: %w (on the hub, it would be %v)", name, errors.Unwrap(err), ref)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, errors.Unwrap(err))
	}
	if info.IsDir() {
		return &Site{name: name, dir: name}, nil
	}
	return &Site{name: name, dir: filepath.Dir(name)}, nil
}

// String returns the name that the site was found by.
func (s *Site) String() string { return s.name }

// Model returns a path that skiff.Load takes, having downloaded the model and
// its external weights if need be.
func (s *Site) Model(ctx context.Context) (string, error) {
	if s.client == nil {
		return s.name, nil
	}
	file := s.ref.File
	if file == "" {
		var err error
		if file, err = s.mainFile(ctx); err != nil {
			return "", err
		}
	}
	if inCheckpoint(file) {
		return s.fetchCheckpoint(ctx, file)
	}
	local, err := s.client.File(ctx, s.ref.Repo, file)
	if err != nil {
		return "", err
	}
	paired, err := s.fetchPartner(ctx, file)
	if err != nil || paired {
		return local, err
	}
	for _, location := range externalFiles(local) {
		if _, err := s.client.File(ctx, s.ref.Repo, path.Join(path.Dir(file), location)); err != nil {
			return "", err
		}
	}
	return local, nil
}

// fetchPartner downloads the file that a Paddle or MNN file pairs with by name,
// and reports whether there is one.
func (s *Site) fetchPartner(ctx context.Context, file string) (bool, error) {
	var partners []string
	switch dir, name := path.Split(file); {
	case path.Ext(name) == ".mnn":
		partners = []string{file + ".weight"}
	case slices.Contains([]string{".json", ".pdmodel", ".pdiparams"}, path.Ext(name)) || name == "__model__":
		for _, partner := range paddle.Partners(name) {
			partners = append(partners, dir+partner)
		}
	}
	for _, partner := range partners {
		if _, err := s.client.File(ctx, s.ref.Repo, partner); !errors.Is(err, fs.ErrNotExist) {
			return err == nil, err
		}
	}
	return false, nil
}

// mainFile chooses in a repository as skiff.Load does in a folder. It asks for
// plain names one by one, since not every mirror can list files.
func (s *Site) mainFile(ctx context.Context) (string, error) {
	var missing, unlisted error
	list := sync.OnceValues(func() ([]string, error) { return s.client.Files(ctx, s.ref.Repo) })
	found, err := engine.Candidates(func(pattern string) ([]string, error) {
		if !strings.Contains(pattern, "*") {
			if _, missing = s.client.File(ctx, s.ref.Repo, pattern); errors.Is(missing, fs.ErrNotExist) {
				return nil, nil
			}
			return []string{pattern}, missing
		}
		files, err := list()
		if err != nil && unlisted == nil {
			unlisted = fmt.Errorf("%w; %w", missing, err)
		}
		return slices.DeleteFunc(slices.Clone(files), func(file string) bool {
			matches, _ := path.Match(pattern, file)
			return !matches
		}), nil
	}, func(file string) ([]byte, error) { return s.readJSON(ctx, file) })
	switch {
	case err != nil:
		return "", err
	case len(found) == 0 && unlisted != nil:
		return "", unlisted
	case len(found) == 0:
		return "", fmt.Errorf("%s: found no .onnx, .pdmodel, .pdiparams or .mnn file and no config.json at its top or in onnx/: name one as %s/FILE", s, s)
	case len(found) > 1:
		return "", fmt.Errorf("%s holds several models (%s): name one, as in %s/%s", s, strings.Join(found, ", "), s, found[0])
	}
	return found[0], nil
}

// Companion returns the local path of a file that goes with the model, such as
// its tokenizer. It looks beside the model, and then in the folder above if the
// model's is called onnx or is within a repository. If there is no such file,
// the error matches fs.ErrNotExist.
func (s *Site) Companion(ctx context.Context, file string) (string, error) {
	if !filepath.IsLocal(file) {
		return "", fmt.Errorf("%s: the path %q leaves the model's folder", s, file)
	}
	if s.client != nil {
		dir := path.Dir(s.ref.File)
		local, err := s.client.File(ctx, s.ref.Repo, path.Join(dir, file))
		if errors.Is(err, fs.ErrNotExist) && dir != "." {
			return s.client.File(ctx, s.ref.Repo, path.Join(path.Dir(dir), file))
		}
		return local, err
	}
	local := filepath.Join(s.dir, file)
	info, err := os.Stat(local)
	if dir, _ := filepath.Abs(s.dir); errors.Is(err, fs.ErrNotExist) && filepath.Base(dir) == "onnx" {
		local = filepath.Join(filepath.Dir(dir), file)
		info, err = os.Stat(local)
	}
	if err == nil && !info.Mode().IsRegular() { // reading a pipe could wait for ever
		return "", fmt.Errorf("%s is not a regular file", local)
	}
	return local, err
}
