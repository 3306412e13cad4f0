// Package locate finds a model's files, whether its name is a path or starts
// with hf:.
package locate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skiff/skiff/hub"
	"github.com/skiff/skiff/internal/format/gguf"
	"github.com/skiff/skiff/internal/format/paddle"
	"github.com/skiff/skiff/internal/models"
)

// Finder finds models, one at a time. The zero Finder is ready to use.
type Finder struct {
	// Client, if nil, is made when needed, so that local models ignore HF_* settings.
	Client *hub.Client
	// Progress, if set, is told of the downloads of a client that is made here.
	Progress func(hub.Progress)

	made *hub.Client
}

// Site is where one model's files are.
type Site struct {
	name     string
	client   *hub.Client // nil on disk
	ref      hub.Ref
	dir      string
	snapshot *snapshot // set if dir is in the hub's cache
	// tokenizerErr is why a task would not download a GGUF model. A server must not then fetch it as a bare network.
	tokenizerErr error
}

// Find returns the site of a file, a folder or hf:ORG/NAME[@REVISION][/FILE or :QUANT].
func (f *Finder) Find(name string) (*Site, error) {
	if !strings.HasPrefix(name, hub.Prefix) {
		return f.onDisk(name)
	}
	ref, err := hub.ParseRef(name)
	if err != nil {
		return nil, err
	}
	if f.Client == nil && f.made == nil {
		f.made, err = hub.New(hub.WithProgress(f.Progress))
		if err != nil {
			return nil, err
		}
	}
	return &Site{name: name, client: cmp.Or(f.Client, f.made), ref: ref}, nil
}

// extensions end the names of files, and not of repositories.
var extensions = []string{".onnx", ".pdmodel", ".pdiparams", ".json", ".mnn", ".safetensors", gguf.Extension}

func (f *Finder) onDisk(name string) (*Site, error) {
	info, err := os.Stat(name)
	likeRepo := strings.Count(name, "/") == 1 && !slices.Contains(extensions, path.Ext(name))
	if errors.Is(err, fs.ErrNotExist) && likeRepo {
		if ref, refused := hub.ParseRef(hub.Prefix + name); refused == nil {
			return nil, fmt.Errorf("%s: %w (on the hub, it would be %v)", name, errors.Unwrap(err), ref)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, errors.Unwrap(err))
	}
	dir := name
	if !info.IsDir() {
		dir = filepath.Dir(name)
	}
	return &Site{name: name, dir: dir, snapshot: f.snapshotAt(dir)}, nil
}

// String returns the name that the site was found by.
func (s *Site) String() string { return s.name }

// Model returns a path that skiff.Load takes, having downloaded the model and
// its external weights if need be.
func (s *Site) Model(ctx context.Context) (string, error) {
	if s.snapshot != nil && s.name == s.dir {
		return s.name, s.snapshot.checkChoice(ctx, s.dir)
	}
	if s.client == nil {
		return s.name, nil
	}
	file := s.ref.File
	if file == "" {
		var err error
		file, err = s.mainFile(ctx)
		if err != nil {
			return "", err
		}
	}
	if isGGUF(file) {
		return s.fetchGGUF(ctx, file, func(h *gguf.Header) error { return cmp.Or(models.CheckGGUF(h), s.tokenizerErr) })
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
	dir, name := path.Split(file)
	switch {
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

// Companion returns the local path of a file that goes with the model, such as
// its tokenizer. It looks beside the model, and then in the folder above if the
// model's is called onnx or is within a repository. If there is no such file,
// the error matches fs.ErrNotExist. That a cache lacks it is another error.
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
	local, err := s.inFolder(ctx, s.dir, file)
	if dir, _ := filepath.Abs(s.dir); errors.Is(err, fs.ErrNotExist) && filepath.Base(dir) == "onnx" {
		return s.inFolder(ctx, filepath.Dir(dir), file)
	}
	return local, err
}

func (s *Site) inFolder(ctx context.Context, dir, file string) (string, error) {
	local := filepath.Join(dir, file)
	info, err := os.Stat(local)
	switch {
	case err == nil && !info.Mode().IsRegular(): // reading a pipe could wait for ever
		return "", fmt.Errorf("%s is not a regular file", local)
	case !errors.Is(err, fs.ErrNotExist):
		return local, err
	case s.snapshot != nil:
		return s.snapshot.fetch(ctx, dir, file)
	}
	if target, notLink := os.Readlink(local); notLink == nil {
		return "", fmt.Errorf("%s is a link to %s, which is missing: copy the files, not the links", local, target)
	}
	return local, err
}
