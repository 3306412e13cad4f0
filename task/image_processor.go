package task

import (
	"context"
	"errors"
	"fmt"
	"image"
	"io/fs"

	"github.com/skiff/skiff/internal/locate"
	"github.com/skiff/skiff/internal/media/picture"
	"github.com/skiff/skiff/tensor"
)

// ImageProcessor prepares images as a model expects them, for programs that run the model themselves.
// It is safe for any number of goroutines.
type ImageProcessor struct{ settings preprocessor }

// NewImageProcessor reads a model's preprocessor_config.json, or for a checkpoint of timm's, the
// pretrained_cfg in its config.json. It neither downloads nor loads the weights.
func NewImageProcessor(ctx context.Context, model string, options ...Option) (*ImageProcessor, error) {
	if model == "" {
		return nil, errors.New("an image processor needs the name of its model")
	}
	site, _, err := locate.With(ctx, model, options)
	if err != nil {
		return nil, err
	}
	files := &settingsReader{ctx: ctx, site: site}
	return files.imageProcessor("prepare images")
}

// imageProcessor names its purpose if the settings are missing.
func (s *settingsReader) imageProcessor(purpose string) (*ImageProcessor, error) {
	settings := s.preprocessor(s.modelType())
	if errors.Is(s.err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s needs a %s with it to %s: %w", s.site, preprocessorFile, purpose, s.err)
	}
	if s.err != nil {
		return nil, s.err
	}
	return &ImageProcessor{settings}, nil
}

// Pixels returns the model's input pixel_values: float32[images, 3, height, width], in RGB. Each image is resized,
// cropped and normalised. If the settings keep an image's proportions, those of one call must come to one size.
func (p *ImageProcessor) Pixels(images ...image.Image) (*tensor.Tensor, error) {
	switch len(images) {
	case 0:
		return nil, errors.New("want at least one image")
	case 1:
		return p.pixelsOf(images[0])
	}
	var data []float32
	var shape tensor.Shape
	for i, m := range images {
		pixels, err := p.pixelsOf(m)
		if err != nil {
			return nil, fmt.Errorf("image %d: %w", i, err)
		}
		if i > 0 && pixels.Shape() != shape {
			return nil, fmt.Errorf("image %d comes to [%v], but image 0 to [%v]: prepare them one at a time",
				i, pixels.Shape(), shape)
		}
		shape = pixels.Shape()
		data = append(data, tensor.Data[float32](pixels)...)
	}
	return tensor.Of(data, len(images), 3, shape.At(2), shape.At(3)), nil
}

func (p *ImageProcessor) pixelsOf(m image.Image) (*tensor.Tensor, error) {
	if m == nil {
		return nil, errors.New("the image is nil")
	}
	rgb, err := picture.From(m)
	if err != nil {
		return nil, err
	}
	return p.settings.pixels(rgb)
}
