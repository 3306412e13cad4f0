package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"runtime"
	"slices"
	"strings"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/private"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/locate"
	"github.com/skiff/skiff/tensor"
)

const defaultImageEmbedder = "hf:facebook/dinov2-small"

// ImageEmbedder turns images into vectors, which are near for images that look alike.
// It is safe for any number of goroutines.
type ImageEmbedder struct {
	processor *ImageProcessor
	model     *skiff.Model
	output    string
	width     int
	normalize bool
	workers   int // that each run one image
}

// NewImageEmbedder loads a model, or for "" DINOv2-small from the hub.
//
// CLIP and SigLIP give vectors of length 1, in the same space as those that an [Embedder] with that model
// gives for texts. Any other model gives its pooled features, which are not normalised. A classifier's
// checkpoint gives those that its last layer would take.
func NewImageEmbedder(ctx context.Context, model string, options ...Option) (*ImageEmbedder, error) {
	site, o, err := locate.With(ctx, cmp.Or(model, defaultImageEmbedder), options)
	if err != nil {
		return nil, err
	}
	files := &settingsReader{ctx: ctx, site: site}
	modelType := files.modelType()
	e := &ImageEmbedder{normalize: isTwoTowers(strings.TrimSuffix(modelType, "_vision_model"))}
	e.processor, err = files.imageProcessor("embed images")
	if err != nil {
		return nil, err
	}
	source, err := sourceFor(ctx, site, nil, format.Use{Images: true})
	if err != nil {
		return nil, err
	}
	config, _ := engine.Configure(o.Model) // checked already
	loaded, err := engine.Load(source, config)
	if err != nil {
		return nil, err
	}
	e.model = private.New[skiff.Model](loaded)
	// A run takes helpers while any core is free, so several could exceed a limit on threads.
	cores := runtime.GOMAXPROCS(0)
	e.workers = generic.Pick(loaded.Config().Threads >= cores, cores, 1)
	if err := e.findPorts(modelType); err != nil {
		return nil, errors.Join(fmt.Errorf("%s does not embed images: %w", site, err), e.Close())
	}
	return e, nil
}

func (e *ImageEmbedder) findPorts(modelType string) error {
	inputs := slices.DeleteFunc(e.model.Inputs(), func(p skiff.Port) bool { return p.Optional })
	if len(inputs) != 1 || inputs[0].Name != pixelInput {
		return fmt.Errorf("want the one input %s, got %v", pixelInput, inputs)
	}
	names := []string{"image_embeds", "pooler_output"}
	if modelType == "vit" || strings.HasPrefix(modelType, "dinov2") { // whose first state is the class token's
		names = append(names, "last_hidden_state")
	}
	outputs := e.model.Outputs()
	for _, name := range names {
		at := slices.IndexFunc(outputs, func(p skiff.Port) bool { return p.Name == name })
		if at < 0 || !outputs[at].DType.IsFloat() || outputs[at].Shape.Rank() < 2 {
			continue
		}
		e.output = name
		e.width = outputs[at].Shape.At(generic.Pick(name == "last_hidden_state", -1, 1))
		if e.width > 0 {
			return nil
		}
	}
	return fmt.Errorf("want an output of a stated width among %s, got %v", strings.Join(names, ", "), outputs)
}

// Dim returns the length of each vector.
func (e *ImageEmbedder) Dim() int { return e.width }

// Embed returns a vector for each image, in order. It works on several at once, so give it
// a few for each core. [DecodeImage] reads one from a file.
func (e *ImageEmbedder) Embed(ctx context.Context, images []image.Image) ([][]float32, error) {
	vectors := make([][]float32, len(images))
	err := forEach(ctx, len(images), e.workers, func(ctx context.Context, i int) (err error) {
		vectors[i], _, err = e.embed(ctx, images[i])
		if err != nil {
			return fmt.Errorf("image %d: %w", i, err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return vectors, nil
}

// embed also returns all of the network's outputs.
func (e *ImageEmbedder) embed(ctx context.Context, m image.Image) ([]float32, map[string]*tensor.Tensor, error) {
	pixels, err := e.processor.Pixels(m)
	if err != nil {
		return nil, nil, err
	}
	outputs, err := e.model.Run(ctx, map[string]*tensor.Tensor{pixelInput: pixels})
	if err != nil {
		return nil, nil, err
	}
	numbers := floats(outputs[e.output])
	if len(numbers) < e.width || len(numbers) > e.width && e.output != "last_hidden_state" {
		return nil, nil, fmt.Errorf("output %q: want %d numbers, got %v", e.output, e.width, outputs[e.output].Meta())
	}
	vector := slices.Clone(numbers[:e.width])
	if e.normalize {
		normalize(vector)
	}
	return vector, outputs, nil
}

// Close releases the model.
func (e *ImageEmbedder) Close() error { return e.model.Close() }
