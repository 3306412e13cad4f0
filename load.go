package skiff

import (
	"io/fs"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/base/private"
	"github.com/skiff/skiff/internal/engine"
)

// Option is a setting of a model or an executor.
type Option func(*engine.Options)

// WithThreads sets the most cores that one run uses. The default, and 0, is all
// of them. Results are the same for any number.
func WithThreads(n int) Option { return func(o *engine.Options) { o.Threads = n } }

// WithDevice sets where operators run. The default is [device.CPU].
func WithDevice(place device.Place) Option { return func(o *engine.Options) { o.Place = place } }

// WithPrecision sets how much accuracy may be traded for speed. The default is
// [device.Normal].
func WithPrecision(precision device.Precision) Option {
	return func(o *engine.Options) { o.Precision = precision }
}

// WithMemoryLimit sets the most bytes that one tensor may take, or one run for its
// working memory and outputs. Past it a load or a run fails with an error. The
// default, and 0, is three quarters of what the machine or the cgroup has.
func WithMemoryLimit(bytes int64) Option { return func(o *engine.Options) { o.MemoryLimit = bytes } }

// Load compiles the model in a file, or in a folder that holds one. Weights in
// other files must be in the model's folder or below it.
//
// If the model has unsupported operators, the error lists them all and matches
// [errors.ErrUnsupported].
func Load(path string, options ...Option) (*Model, error) {
	source, err := engine.FromPath(path)
	if err != nil {
		return nil, err
	}
	return load(source, options)
}

// LoadFS is [Load] within a file system, such as an embed.FS.
func LoadFS(fsys fs.FS, name string, options ...Option) (*Model, error) {
	source, err := engine.FromFS(fsys, name)
	if err != nil {
		return nil, err
	}
	return load(source, options)
}

// LoadBytes compiles a model from the contents of its one file. The model
// borrows data, to read the original weights again should it need them.
func LoadBytes(data []byte, options ...Option) (*Model, error) {
	return load(engine.FromBytes(data), options)
}

func load(source *engine.Source, options []Option) (*Model, error) {
	config, err := engine.Configure(options)
	if err != nil {
		return nil, err
	}
	loaded, err := engine.Load(source, config)
	if err != nil {
		return nil, err
	}
	return private.New[Model](loaded), nil
}
