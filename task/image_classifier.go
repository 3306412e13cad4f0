package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"slices"
	"strings"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/locate"
	"github.com/skiff/skiff/tensor"
)

const (
	defaultImageClassifier = "hf:microsoft/resnet-50"
	pixelInput             = "pixel_values"
)

// ImageClassifier labels images, as transformers' image-classification pipeline
// does. It is safe for any number of goroutines.
type ImageClassifier struct {
	classes   classes
	processor *ImageProcessor
	model     *skiff.Model
}

// NewImageClassifier loads a model, or for "" ResNet-50 from the hub, which knows
// ImageNet's 1,000 classes. The labels are those in the model's config.json, and
// images are prepared as its preprocessor_config.json says. A checkpoint of timm's has both in config.json.
func NewImageClassifier(ctx context.Context, model string, options ...Option) (*ImageClassifier, error) {
	site, o, err := locate.With(ctx, cmp.Or(model, defaultImageClassifier), options)
	if err != nil {
		return nil, err
	}
	files := &settingsReader{ctx: ctx, site: site}
	c := &ImageClassifier{classes: files.classes()}
	if isTwoTowers(c.classes.ModelType) && !files.hasClassifier() {
		const advice = "give it some, with --labels or a ZeroShotImageClassifier"
		return nil, fmt.Errorf("%s has no labels of its own: %s", site, advice)
	}
	if timm := files.timmConfig(); timm != nil && c.classes.Names == nil {
		c.classes.Names = timm.labels(files, &o.Finder)
	}
	c.processor, err = files.imageProcessor("classify images")
	if err != nil {
		return nil, err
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

// hasClassifier reports whether config.json names one of transformers' classes that label images.
func (s *settingsReader) hasClassifier() bool {
	var config struct{ Architectures []string }
	s.read("config.json", &config, false)
	return len(config.Architectures) > 0 && strings.HasSuffix(config.Architectures[0], "ForImageClassification")
}

// Classify returns all the labels for an image, the best first. [DecodeImage]
// reads one from a file, and [DecodePages] each page of a TIFF file.
func (c *ImageClassifier) Classify(ctx context.Context, m image.Image) ([]Label, error) {
	pixels, err := c.processor.Pixels(m)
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
