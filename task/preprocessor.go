package task

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/picture"
	"github.com/skiff/skiff/tensor"
)

const (
	preprocessorFile = "preprocessor_config.json"
	// From warpedSide up, ConvNeXT's processor squeezes the whole image into its square.
	warpedSide = 384
	// longestSide bounds a thin image once its shorter side is scaled.
	longestSide = 1 << 30
)

// preprocessor is one of transformers' image processors: resize, crop, rescale
// and normalise.
type preprocessor struct {
	Resize    bool           `json:"do_resize"`
	Size      extent         `json:"size"`
	Filter    picture.Filter `json:"resample"`
	Crop      bool           `json:"do_center_crop"`
	CropSize  extent         `json:"crop_size"`
	CropShare float64        `json:"crop_pct"`
	Rescale   bool           `json:"do_rescale"`
	Factor    float64        `json:"rescale_factor"`
	Normalize bool           `json:"do_normalize"`
	Mean      perChannel     `json:"image_mean"`
	Deviation perChannel     `json:"image_std"`
}

// extent is a height and a width, or else the length of the shorter side.
type extent struct {
	Height, Width int
	Shortest      int `json:"shortest_edge"`
	Longest       int `json:"longest_edge"`
}

func square(side int) extent { return extent{Height: side, Width: side} }

// UnmarshalJSON takes a lone number for the kind of extent that e already is.
func (e *extent) UnmarshalJSON(data []byte) error {
	var side int
	switch {
	case string(data) == "null":
	case json.Unmarshal(data, &side) != nil:
		type plain extent
		*e = extent{}
		return json.Unmarshal(data, (*plain)(e))
	case e.Shortest > 0:
		e.Shortest = side
	default:
		*e = square(side)
	}
	return nil
}

func (e extent) isBox() bool {
	return min(e.Height, e.Width) > 0 && max(e.Height, e.Width) <= largestFixedSide && e.Shortest == 0 && e.Longest == 0
}

func (e extent) isEdge() bool {
	return e.Shortest > 0 && e.Shortest <= largestFixedSide && e == extent{Shortest: e.Shortest}
}

// perChannel is three numbers, which a file may give as one.
type perChannel []float64

func (p *perChannel) UnmarshalJSON(data []byte) error {
	var all float64
	if string(data) == "null" {
		return nil
	} else if json.Unmarshal(data, &all) != nil {
		return json.Unmarshal(data, (*[]float64)(p))
	}
	*p = perChannel{all, all, all}
	return nil
}

// processorDefaults returns what transformers assumes of a family's file.
func processorDefaults(family string) (p preprocessor, known bool) {
	p = preprocessor{
		Resize: true, Filter: picture.Bilinear, CropSize: square(224), Rescale: true, Factor: 1.0 / 255,
		Normalize: true, Mean: perChannel{0.5, 0.5, 0.5}, Deviation: perChannel{0.5, 0.5, 0.5},
	}
	switch family {
	case "vit":
		p.Size = square(224)
	case "deit":
		p.Size, p.Filter, p.Crop = square(256), picture.Bicubic, true
	case "convnext", "resnet":
		p.Size, p.Filter, p.CropShare = extent{Shortest: warpedSide}, picture.Bicubic, 224.0/256
	case "mobilenetv2", "mobilenet_v2":
		p.Size, p.Crop = extent{Shortest: 256}, true
	default:
		return p, false
	}
	return p, true
}

// preprocessor reads the model's file. One that names no processor means the
// usual one of the architecture.
func (s *settingsReader) preprocessor(modelType string) preprocessor {
	var named struct {
		Processor string `json:"image_processor_type"`
		Extractor string `json:"feature_extractor_type"`
	}
	s.read(preprocessorFile, &named, true)
	name := cmp.Or(named.Processor, named.Extractor, modelType)
	family, _, _ := strings.Cut(strings.Replace(name, "FeatureExtractor", "ImageProcessor", 1), "ImageProcessor")
	p, known := processorDefaults(strings.ToLower(family))
	if !known {
		s.failf("%s: the image processor %.60q is not supported: want ViT's, DeiT's, ConvNext's or MobileNetV2's", preprocessorFile, name)
	}
	byShare := p.CropShare > 0
	s.read(preprocessorFile, &p, true)
	if err := p.settle(byShare); err != nil {
		s.failf("%s: %w", preprocessorFile, err)
	}
	return p
}

// settle checks the settings, and puts ConvNeXT's crop_pct in the others' terms.
func (p *preprocessor) settle(byShare bool) error {
	if side := p.Size.Shortest; byShare && p.Resize && p.Size.isEdge() {
		switch {
		case p.Crop:
			return errors.New("do_center_crop is not supported together with crop_pct")
		case p.CropShare < 0.1 || p.CropShare > 1:
			return fmt.Errorf("crop_pct is %v, want 0.1 to 1", p.CropShare)
		case side >= warpedSide:
			p.Size = square(side)
		default:
			p.Size.Shortest, p.Crop, p.CropSize = int(float64(side)/p.CropShare), true, square(side)
		}
	}
	switch {
	case p.Resize && !p.Size.isBox() && !p.Size.isEdge():
		return fmt.Errorf("size: want a height and a width, or a shortest_edge, from 1 to %d", largestFixedSide)
	case p.Crop && !p.CropSize.isBox():
		return fmt.Errorf("crop_size: want a height and a width from 1 to %d", largestFixedSide)
	case p.Filter < picture.Lanczos || p.Filter > picture.Bicubic:
		return fmt.Errorf("resample %d is not supported: want 1 (Lanczos), 2 (bilinear) or 3 (bicubic)", p.Filter)
	case p.Normalize && (len(p.Mean) != 3 || len(p.Deviation) != 3 || slices.Contains(p.Deviation, 0)):
		return errors.New("want three numbers in image_mean, and three that are not 0 in image_std")
	}
	return nil
}

// frame returns the size that an image is scaled to, and the part of that which is kept.
func (p *preprocessor) frame(size image.Point) (image.Point, image.Rectangle, error) {
	if p.Resize && p.Size.isBox() {
		size = image.Pt(p.Size.Width, p.Size.Height)
	} else if p.Resize {
		shorter := int64(min(size.X, size.Y))
		scaled := func(side int) int { return int(min(int64(side)*int64(p.Size.Shortest)/shorter, longestSide)) }
		size = image.Pt(scaled(size.X), scaled(size.Y))
	}
	part := image.Rectangle{Max: size}
	if p.Crop {
		kept := image.Pt(p.CropSize.Width, p.CropSize.Height)
		if kept.X > size.X || kept.Y > size.Y {
			return size, part, fmt.Errorf("the model's crop of %d×%d pixels does not fit in %d×%d", kept.X, kept.Y, size.X, size.Y)
		}
		part = image.Rectangle{Max: kept}.Add(size.Sub(kept).Div(2))
	}
	if max(part.Dx(), part.Dy()) > largestFixedSide {
		return size, part, fmt.Errorf("the model would be given %d×%d pixels, but the limit is %d a side", part.Dx(), part.Dy(), largestFixedSide)
	}
	return size, part, nil
}

// pixels returns float32[1, 3, height, width].
func (p *preprocessor) pixels(m picture.RGB) (*tensor.Tensor, error) {
	size, part, err := p.frame(m.Bounds().Size())
	if err != nil {
		return nil, err
	}
	m = m.Resize(size, part, p.Filter)
	area := m.Width * m.Height
	data := make([]float32, 3*area)
	for c := range 3 {
		scale, offset := 1.0, 0.0
		if p.Rescale {
			scale = p.Factor
		}
		if p.Normalize {
			scale, offset = scale/p.Deviation[c], -p.Mean[c]/p.Deviation[c]
		}
		for i := range area {
			data[c*area+i] = float32(float64(m.Pix[3*i+c])*scale + offset)
		}
	}
	return tensor.Of(data, 1, 3, m.Height, m.Width), nil
}
