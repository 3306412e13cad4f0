package locate

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/skiff/skiff/hub"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/format/checkpoint"
)

// adapter is a LoRA adapter, whose files come before those of the site that it changes.
type adapter struct {
	site   *Site
	folder *format.Folder
}

// followAdapter returns the site of the model that an adapter changes, or else the site itself.
func (f *Finder) followAdapter(ctx context.Context, s *Site) (*Site, error) {
	if s.namesFile() && !inCheckpoint(filepath.Base(s.name)) {
		return s, nil
	}
	file, err := s.impatient().Companion(ctx, checkpoint.Adapter)
	if s.client != nil && errors.Is(err, hub.ErrNotCached) && !s.isAtHand(ctx) {
		file, err = s.Companion(ctx, checkpoint.Adapter)
	}
	// transformers looks for an adapter only if PEFT is installed, so a whole cache may not know that there is none.
	isUnknown := errors.Is(err, hub.ErrNotCached) || err != nil && s.snapshot != nil
	if errors.Is(err, fs.ErrNotExist) || isUnknown {
		return s, ctx.Err()
	}
	if err != nil {
		return nil, err
	}
	base, err := f.baseOf(ctx, s, file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s, err)
	}
	return base, nil
}

// impatient returns the site with a client that does not wait for a silent hub.
func (s *Site) impatient() *Site {
	quick := *s
	if s.client != nil {
		quick.client = s.client.Impatient()
	}
	if s.snapshot != nil {
		quick.snapshot = s.snapshot.impatient()
	}
	return &quick
}

// isAtHand reports whether a model on the hub can be found with no wait, as one that is cached can.
func (s *Site) isAtHand(ctx context.Context) bool {
	quick := search{client: s.client.Impatient(), repo: s.ref.Repo, skipUncached: true}
	if s.ref.File != "" {
		return probe(ctx, quick.client, s.ref.Repo, s.ref.File) == nil
	}
	found, _ := quick.run(ctx)
	return len(found) > 0
}

func (f *Finder) baseOf(ctx context.Context, s *Site, file File) (*Site, error) {
	for _, name := range []string{checkpoint.AdapterWeights, checkpoint.Config} {
		if _, err := s.Companion(ctx, name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	folder, err := file.Folder()
	if err != nil {
		return nil, err
	}
	defer folder.Rest()
	data, err := checkpoint.ReadJSON(folder, checkpoint.Adapter)
	if err != nil {
		return nil, err
	}
	config, err := checkpoint.ParseAdapterConfig(data)
	if err != nil {
		return nil, err
	}
	base := new(*s)
	if s.client != nil || !hasWeights(s.dir) {
		base, err = f.Find(s.nameOfBase(config))
	}
	if err != nil {
		return nil, fmt.Errorf("the adapter's base_model_name_or_path, %.200q: %w", config.Base, err)
	}
	base.adapter = &adapter{site: s, folder: folder}
	return base, nil
}

// nameOfBase takes a local adapter's for a path if there is one, from the adapter's folder or else from here.
// An adapter on the hub never leads to this machine's files.
func (s *Site) nameOfBase(config checkpoint.AdapterConfig) string {
	if s.client == nil && config.Base != "" {
		for _, place := range []File{s.dir.join(config.Base), s.local(config.Base)} {
			if _, err := place.stat(); err == nil {
				return place.Path
			}
		}
		if filepath.IsAbs(config.Base) {
			return config.Base
		}
	}
	name := hub.Prefix + strings.TrimPrefix(config.Base, hub.Prefix)
	if config.Revision != "" {
		name += "@" + config.Revision
	}
	return name
}

// HasAdapter reports whether the name was that of one. The site is then the model that it changes.
func (s *Site) HasAdapter() bool { return s.adapter != nil }

// sourceAt returns the model at a path that one of the site's methods gave.
func (s *Site) sourceAt(path string) (*engine.Source, error) {
	source, err := s.local(path).Source()
	if err == nil && s.adapter != nil {
		source.Adapter = s.adapter.folder
	}
	return source, err
}

// ownWeights returns the path of the site's checkpoint, or of its folder if it has none.
func (s *Site) ownWeights(ctx context.Context) (string, error) {
	switch {
	case s.client != nil:
		return s.fetchCheckpoint(ctx, checkpoint.Config)
	case hasWeights(s.dir):
		return s.dir.join(checkpoint.Config).Path, nil
	}
	return s.name, nil
}

// NameAsBase returns what the config of an adapter of the site's model should call it, and its revision if any.
func (s *Site) NameAsBase() (name, revision string) {
	switch {
	case s.client == nil:
		return s.named.absolute().Path, ""
	case s.namesFile():
		return strings.TrimPrefix(s.name, hub.Prefix), ""
	}
	name, revision, _ = strings.Cut(s.ref.Repo, "@")
	return name, revision
}
