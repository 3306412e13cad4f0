package skiffbeam

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/device"
)

// Config says which model a transform runs, and how. It is sent to each worker.
type Config struct {
	// Model is a path that every worker can read. For [Embed] it may also be
	// hf:ORG/NAME[/FILE], or "" for the default of task.NewEmbedder.
	Model string
	// BatchSize is the most elements that run together. The default is 64.
	BatchSize int
	// Threads, Device and Precision are as for [skiff.WithThreads],
	// [skiff.WithDevice] and [skiff.WithPrecision], with the same defaults.
	Threads   int
	Device    device.Place
	Precision device.Precision
}

func (c Config) batchSize() int { return cmp.Or(c.BatchSize, 64) }

// mustBeValid panics, as Beam's own transforms do when a pipeline is built wrongly.
func (c Config) mustBeValid() {
	if c.BatchSize < 0 || c.Threads < 0 {
		panic(fmt.Sprintf("skiffbeam: BatchSize is %d and Threads %d, but neither may be negative",
			c.BatchSize, c.Threads))
	}
}

func (c Config) options() []skiff.Option {
	return []skiff.Option{
		skiff.WithThreads(c.Threads),
		skiff.WithDevice(cmp.Or(c.Device, device.CPU)),
		skiff.WithPrecision(c.Precision),
	}
}

// shelf holds a process's models, which Beam would load for each of its many DoFns.
type shelf[M any] struct {
	mu     sync.Mutex
	models map[Config]M
}

// get keeps no failure, so that a bundle which is tried again can succeed.
func (s *shelf[M]) get(c Config, load func() (M, error)) (M, error) {
	c.BatchSize = 0
	s.mu.Lock()
	defer s.mu.Unlock()
	if model, ok := s.models[c]; ok {
		return model, nil
	}
	model, err := load()
	if err != nil {
		return model, err
	}
	if s.models == nil {
		s.models = map[Config]M{}
	}
	s.models[c] = model
	return model, nil
}
