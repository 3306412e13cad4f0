package locate

import (
	"context"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/base/private"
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

// With is Apply, and then finds a model. For an adapter, it finds the model that that changes.
func With[Option ~func(*Settings)](ctx context.Context, model string, options []Option) (*Site, Settings, error) {
	s, err := Apply(options)
	if err != nil {
		return nil, s, err
	}
	site, err := s.Find(model)
	if err == nil {
		site, err = s.followAdapter(ctx, site)
	}
	return site, s, err
}

// Load is skiff.Load for a site.
func (s *Site) Load(ctx context.Context, options []skiff.Option) (*skiff.Model, error) {
	config, err := engine.Configure(options)
	if err != nil {
		return nil, err
	}
	source, err := s.Source(ctx)
	if err != nil {
		return nil, err
	}
	model, err := engine.Load(source, config)
	if err != nil {
		return nil, err
	}
	return private.New[skiff.Model](model), nil
}
