// Package engine takes a model from its file to its results: it imports,
// compiles and plans it, and checks what callers give it. Package skiff is its
// public face.
package engine

import (
	"fmt"
	"runtime"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu"
	"github.com/skiff/skiff/internal/backend/external"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/exec"
)

// maxThreads is far more than any machine gains from.
const maxThreads = 1024

// Options are the settings of a model or an executor. Zero means the default.
type Options struct {
	Place       device.Place
	Precision   device.Precision
	Threads     int
	MemoryLimit int64
}

// Configure applies options, checks the result and fills in the defaults.
func Configure[Option ~func(*Options)](options []Option) (exec.Config, error) {
	o := Options{Place: device.CPU}
	for _, apply := range options {
		if apply != nil {
			apply(&o)
		}
	}
	config := exec.Config{Precision: o.Precision, Threads: o.Threads, Budget: memory.DefaultBudget()}
	switch {
	case o.Threads < 0 || o.Threads > maxThreads:
		return config, fmt.Errorf("%d threads: want 1 to %d, or 0 for one on each core", o.Threads, maxThreads)
	case o.MemoryLimit < 0:
		return config, fmt.Errorf("the memory limit %d is negative", o.MemoryLimit)
	case o.Precision < device.Normal || o.Precision > device.Low:
		return config, fmt.Errorf("%v is not a precision", o.Precision)
	}
	if o.Threads == 0 {
		config.Threads = min(runtime.GOMAXPROCS(0), maxThreads)
	}
	if o.MemoryLimit > 0 {
		config.Budget = memory.Budget(min(o.MemoryLimit, int64(^uint(0)>>2)))
	}
	var err error
	config.Backend, err = BackendOf(o.Place)
	return config, err
}

// BackendOf opens a place, and returns how it computes.
func BackendOf(place device.Place) (*backend.Backend, error) {
	opened, err := device.Get(place)
	switch {
	case err != nil:
		return nil, err
	case place == device.CPU:
		return cpu.Backend(), nil
	case place == device.Reference:
		return backend.Reference(), nil
	}
	if provider, ok := opened.Driver().(backend.Provider); ok {
		return provider.Backend(), nil
	}
	return external.Backend(place), nil
}
