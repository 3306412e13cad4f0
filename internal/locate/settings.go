package locate

import (
	"context"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/engine"
)

// Settings are what a task's options set.
type Settings struct {
	Finder
	Model []skiff.Option
}

// Apply checks a task's options, before any long download.
func Apply[Option ~func(*Settings)](options []Option) (s Settings, err error) {
	for _, apply := range options {
		if apply != nil {
			apply(&s)
		}
	}
	_, err = engine.Configure(s.Model)
	return s, err
}

// With is Apply, and then finds a model.
func With[Option ~func(*Settings)](model string, options []Option) (*Site, Settings, error) {
	s, err := Apply(options)
	if err != nil {
		return nil, s, err
	}
	site, err := s.Find(model)
	return site, s, err
}

// Load is skiff.Load for a site.
func (s *Site) Load(ctx context.Context, options []skiff.Option) (*skiff.Model, error) {
	local, err := s.Model(ctx)
	if err != nil {
		return nil, err
	}
	if s.dir.FS != nil {
		return skiff.LoadFS(s.dir.FS, local, options...)
	}
	return skiff.Load(local, options...)
}
