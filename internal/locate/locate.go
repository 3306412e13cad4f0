// Package locate finds a model's files, whether its name is a path, on disk or in
// an fs.FS, or starts with hf:.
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
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/format/checkpoint"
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
	// FS, if set, holds every model, in place of the disk and the hub.
	FS fs.FS

	made *hub.Client
}

// Site is where one model's files are.
type Site struct {
	name      string
	client    *hub.Client // nil unless the model is on the hub
	ref       hub.Ref
	named     File      // what the name stands for, unless the model is on the hub
	dir       File      // named, or the folder that it is in
	subfolder string    // see Within
	snapshot  *snapshot // set if dir is in the hub's cache
	adapter   *adapter  // set if the name was that of one
	// tokenizerErr is why a task would not download a GGUF model. A server must not then fetch it as a bare network.
	tokenizerErr error
}

// Find returns the site of a file, a folder or hf:ORG/NAME[@REVISION][/FILE or :QUANT].
func (f *Finder) Find(name string) (*Site, error) {
	if f.FS != nil {
		return f.inFS(name)
	}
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
	site := localSite(File{Path: name}, info)
	site.snapshot = f.snapshotAt(site.dir.Path)
	return site, nil
}

func (f *Finder) inFS(name string) (*Site, error) {
	named := File{f.FS, path.Clean(name)}
	if strings.HasPrefix(name, hub.Prefix) || !fs.ValidPath(named.Path) {
		const advice = `name the model's folder there, or "." for its root`
		return nil, fmt.Errorf("%s is not a path within the fs.FS: %s", name, advice)
	}
	info, err := named.stat()
	if err != nil {
		return nil, fmt.Errorf("the fs.FS: %w", err)
	}
	return localSite(named, info), nil
}

func localSite(named File, info fs.FileInfo) *Site {
	site := &Site{name: named.Path, named: named, dir: named}
	if !info.IsDir() {
		site.dir = named.parent()
	}
	return site
}

// namesFile reports whether the name chose one of the models that a folder or a repository may have.
func (s *Site) namesFile() bool {
	return s.named.Path != s.dir.Path || s.ref.File != "" || s.ref.Quant != ""
}

// Within returns the site of a network that lies in a subfolder, with its companions.
// If the name chose a file, that remains the network.
func (s *Site) Within(folder string) (*Site, error) {
	if !filepath.IsLocal(path.Clean(folder)) {
		return nil, fmt.Errorf("%s: the path %.80q leaves the model's folder", s, folder)
	}
	inner := *s
	if folder = path.Join(s.subfolder, folder); folder != "." {
		inner.subfolder = folder
	}
	return &inner, nil
}

// Source returns the model, having downloaded it if need be.
func (s *Site) Source(ctx context.Context) (*engine.Source, error) {
	fetch := s.Model
	if s.adapter != nil && !s.namesFile() && s.subfolder == "" && !isNamedForGGUF(s.ref.Repo) {
		fetch = s.ownWeights // and no export, which an adapter could not change
	}
	local, err := fetch(ctx)
	if err != nil {
		return nil, err
	}
	return s.sourceAt(local)
}

// local returns the place of a path that one of the site's methods gave.
func (s *Site) local(path string) File { return File{s.dir.FS, path} }

// String returns the name that the site was found by.
func (s *Site) String() string { return s.name }

// Model returns a path that skiff.Load takes, having downloaded the model and
// its external weights if need be. Tasks use [Site.Source], since the path may be in an fs.FS.
func (s *Site) Model(ctx context.Context) (string, error) {
	if s.subfolder != "" && !s.namesFile() {
		if s.client == nil {
			return s.dir.join(s.subfolder).Path, nil
		}
		return s.fetchCheckpoint(ctx, path.Join(s.subfolder, checkpoint.Config))
	}
	if s.snapshot != nil && !s.namesFile() {
		return s.name, s.snapshot.checkChoice(ctx, s.dir.Path)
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

// Companion returns a file that goes with the model, such as
// its tokenizer. It looks beside the model, and then in the folder above if the
// model's is called onnx or is within a repository. If there is no such file,
// the error matches fs.ErrNotExist. That a cache lacks it is another error.
func (s *Site) Companion(ctx context.Context, file string) (File, error) {
	if !filepath.IsLocal(file) {
		return File{}, fmt.Errorf("%s: the path %q leaves the model's folder", s, file)
	}
	file = path.Join(s.subfolder, file)
	if s.adapter != nil {
		if local, err := s.adapter.site.Companion(ctx, file); !errors.Is(err, fs.ErrNotExist) {
			return local, err
		}
	}
	if s.client != nil {
		dir := path.Dir(s.ref.File)
		local, err := s.client.File(ctx, s.ref.Repo, path.Join(dir, file))
		if errors.Is(err, fs.ErrNotExist) && dir != "." {
			local, err = s.client.File(ctx, s.ref.Repo, path.Join(path.Dir(dir), file))
		}
		return File{Path: local}, err
	}
	local, err := s.inFolder(ctx, s.dir, file)
	if dir := s.dir.absolute(); errors.Is(err, fs.ErrNotExist) && filepath.Base(dir.Path) == "onnx" {
		return s.inFolder(ctx, dir.parent(), file)
	}
	return local, err
}

func (s *Site) inFolder(ctx context.Context, dir File, file string) (File, error) {
	local := dir.join(file)
	info, err := local.stat()
	switch {
	case err == nil && !info.Mode().IsRegular(): // reading a pipe could wait for ever
		return File{}, fmt.Errorf("%s is not a regular file", local)
	case !errors.Is(err, fs.ErrNotExist):
		return local, err
	case s.snapshot != nil:
		fetched, err := s.snapshot.fetch(ctx, dir.Path, file)
		return File{Path: fetched}, err
	}
	if target, notLink := fs.ReadLink(dir.contents(), file); notLink == nil {
		return File{}, fmt.Errorf("%s is a link to %s, which is missing: copy the files, not the links", local, target)
	}
	return local, err
}
