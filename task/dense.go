package task

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/base/private"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/format/checkpoint"
	"github.com/skiff/skiff/internal/locate"
	"github.com/skiff/skiff/internal/models"
	"github.com/skiff/skiff/tensor"
)

// denseRows is how many vectors go through a Dense module at once.
const denseRows = 256

// dense is a Dense module, which projects pooled vectors.
type dense struct {
	models.Dense
	folder  string
	weights locate.File
	// normalizesInput stands for a Normalize module before this one.
	normalizesInput bool
	model           *skiff.Model // nil until it is loaded
}

func (s *settingsReader) dense(m module) *dense {
	d := &dense{Dense: models.DenseDefaults, folder: m.Path}
	s.read(path.Join(m.Path, "config.json"), &d.Dense, true)
	s.checkFeatures(m)
	d.weights = s.moduleWeights(m)
	return d
}

// moduleWeights finds the weights of a module that is not a transformer.
func (s *settingsReader) moduleWeights(m module) (weights locate.File) {
	if s.err != nil {
		return weights
	}
	weights, s.err = s.site.Companion(s.ctx, path.Join(m.Path, checkpoint.Weights))
	if errors.Is(s.err, fs.ErrNotExist) {
		s.err = fmt.Errorf("%s: the module in %.60q: %w. Only Python reads a pytorch_model.bin: "+
			"load the model with sentence-transformers, and save_pretrained writes safetensors", s.site, m.Path, s.err)
	}
	return weights
}

// load makes the module ready for vectors of some width.
func (d *dense) load(width int, options []skiff.Option) error {
	if d.Inputs != width {
		return fmt.Errorf("its in_features is %d, but it is given vectors of %d", d.Inputs, width)
	}
	if d.Outputs > maxWidth {
		return fmt.Errorf("its out_features is over the limit of %d", maxWidth)
	}
	folder, err := d.weights.Folder()
	if err != nil {
		return err
	}
	defer folder.Rest()
	imported, err := d.Import(folder)
	if err != nil {
		return err
	}
	config, _ := engine.Configure(options) // checked already
	loaded, err := engine.New(imported, config)
	if err != nil {
		return err
	}
	d.model = private.New[skiff.Model](loaded)
	return nil
}

// project replaces each vector.
func (d *dense) project(ctx context.Context, vectors [][]float32) error {
	input, output := d.model.Inputs()[0].Name, d.model.Outputs()[0].Name
	for some := range slices.Chunk(vectors, denseRows) {
		if d.normalizesInput {
			normalizeAll(some)
		}
		rows := tensor.Of(slices.Concat(some...), len(some), d.Inputs)
		outputs, err := d.model.Run(ctx, map[string]*tensor.Tensor{input: rows})
		if err != nil {
			return err
		}
		projected := floats(outputs[output])
		for i := range some {
			some[i] = slices.Clone(projected[i*d.Outputs:][:d.Outputs])
		}
	}
	return nil
}
