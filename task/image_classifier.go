package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"io/fs"
	"slices"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/locate"
	"github.com/skiff/skiff/internal/media/picture"
	"github.com/skiff/skiff/tensor"
)

const (
	defaultImageClassifier = "hf:microsoft/resnet-50"
	pixelInput             = "pixel_values"
)

// ImageClassifier labels images, as transformers' image-classification pipeline
// does. It is safe for any number of goroutines.
type ImageClassifier struct {
	classes      classes
	preprocessor preprocessor
	model        *skiff.Model
}

// NewImageClassifier loads a model, or for "" ResNet-50 from the hub, which knows
// ImageNet's 1,000 classes. The labels are those in the model's config.json, and
// images are prepared as its preprocessor_config.json says.
func NewImageClassifier(ctx context.Context, model string, options ...Option) (*ImageClassifier, error) {
	site, o, err := locate.With(cmp.Or(model, defaultImageClassifier), options)
	if err != nil {
		return nil, err
	}
	files := &settingsReader{ctx: ctx, site: site}
	c := &ImageClassifier{classes: files.classes()}
	c.preprocessor = files.preprocessor(c.classes.ModelType)
	if errors.Is(files.err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s needs a %s with it to classify images: %w", site, preprocessorFile, files.err)
	}
	if files.err != nil {
		return nil, files.err
	}
	c.model, err = site.Load(ctx, o.Model)
	if err != nil {
		return nil, err
	}
	_, err = logitsOf(c.model)
	if !slices.ContainsFunc(c.model.Inputs(), func(p skiff.Port) bool { return p.Name == pixelInput }) {
		err = fmt.Errorf("want the input %s, got %v", pixelInput, c.model.Inputs())
	}
	if err != nil {
		err = fmt.Errorf("%s is not an image classifier: %w", site, err)
		return nil, errors.Join(err, c.model.Close())
	}
	return c, nil
}

// Classify returns all the labels for an image, the best first. [DecodeImage]
// reads one from a file, and [DecodePages] each page of a TIFF file.
func (c *ImageClassifier) Classify(ctx context.Context, m image.Image) ([]Label, error) {
	if m == nil {
		return nil, errors.New("the image is nil")
	}
	rgb, err := picture.From(m)
	if err != nil {
		return nil, err
	}
	pixels, err := c.preprocessor.pixels(rgb)
	if err != nil {
		return nil, err
	}
	outputs, err := c.model.Run(ctx, map[string]*tensor.Tensor{pixelInput: pixels})
	if err != nil {
		return nil, err
	}
	logits := outputs["logits"]
	if logits.Shape().Rank() != 2 || logits.Shape().At(0) != 1 || logits.Shape().At(1) == 0 {
		return nil, fmt.Errorf("want one row of logits, got %v", logits.Meta())
	}
	return c.classes.rank(floats(logits))
}

// Close releases the model.
func (c *ImageClassifier) Close() error { return c.model.Close() }
