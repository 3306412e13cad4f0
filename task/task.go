// Package task does whole jobs on raw text and images, with a model's own
// tokenizer and settings.
//
// A model's name is a folder, a model's file with its other files beside it, or
// hf:ORG/NAME[/FILE] for one that package hub fetches.
package task

import (
	"github.com/skiff/skiff"
	"github.com/skiff/skiff/hub"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/locate"
)

// Option is a setting of a task.
type Option func(*options)

type options struct {
	model    []skiff.Option
	client   *hub.Client
	progress func(hub.Progress)
}

// find checks a task's settings before any long download, and finds its model.
func find(model string, settings []Option) (site *locate.Site, o options, err error) {
	for _, apply := range settings {
		if apply != nil {
			apply(&o)
		}
	}
	if _, err := engine.Configure(o.model); err != nil {
		return nil, o, err
	}
	finder := locate.Finder{Client: o.client, Progress: o.progress}
	site, err = finder.Find(model)
	return site, o, err
}

// WithModelOptions loads the task's model with settings such as [skiff.WithThreads].
func WithModelOptions(settings ...skiff.Option) Option {
	return func(o *options) { o.model = append(o.model, settings...) }
}

// WithHub fetches the model with client, and not one set up by the environment.
func WithHub(client *hub.Client) Option { return func(o *options) { o.client = client } }

// WithProgress has report called as the model's files are downloaded. A client
// from [WithHub] reports to its own [hub.WithProgress] instead.
func WithProgress(report func(hub.Progress)) Option {
	return func(o *options) { o.progress = report }
}
