package task

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/media/picture"
)

const (
	preprocessorFile = "preprocessor_config.json"
	// processorFile may hold the same settings, and then comes first.
	processorFile = "processor_config.json"
	// From warpedSide up, ConvNeXT's processor squeezes the whole image into its square.
	warpedSide = 384
)

// preprocessor is one of transformers' image processors: resize, crop, rescale,
// normalise and pad.
type preprocessor struct {
	Resize    toggle         `json:"do_resize"`
	Size      extent         `json:"size"`
	Square    toggle         `json:"default_to_square"` // whether a lone size is both sides, or the shorter
	Filter    picture.Filter `json:"resample"`
	Crop      toggle         `json:"do_center_crop"`
	CropSize  extent         `json:"crop_size"`
	CropShare float64        `json:"crop_pct"`
	Rescale   toggle         `json:"do_rescale"`
	Factor    float64        `json:"rescale_factor"`
	Normalize toggle         `json:"do_normalize"`
	Mean      perChannel     `json:"image_mean"`
	Deviation perChannel     `json:"image_std"`
	Pad       toggle         `json:"do_pad"`
	PadSize   extent         `json:"pad_size"`
	Squeezes  toggle         `json:"use_square_size"` // CLIP's
	// LongestSize bounds the longer side in DETR's older files, whose size is a lone number.
	LongestSize int `json:"max_size"`

	// Whether the family takes notice of crop_pct, of do_pad, and of max_size.
	cropsByShare, pads, limitsLoneSize bool
	// roundsMargin is torchvision's crop, whose odd margins are halved to the even number, and not downwards.
	roundsMargin bool
	// resizesAsTorch is for detectors, whose scores show the last level of a pixel.
	resizesAsTorch bool
}

// toggle is a setting that null turns off, as None does in Python.
type toggle bool

func (t *toggle) UnmarshalJSON(data []byte) error {
	*t = false
	return json.Unmarshal(data, (*bool)(t))
}

// perChannel is three numbers, which a file may give as one.
type perChannel []float64

func (p *perChannel) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	numbers := make([]float64, 1)
	if json.Unmarshal(data, &numbers[0]) != nil {
		if err := json.Unmarshal(data, &numbers); err != nil {
			return err
		}
	}
	if len(numbers) == 1 {
		numbers = slices.Repeat(numbers, 3)
	}
	*p = numbers
	return nil
}

// processorDefaults returns what transformers assumes of a family's file.
func processorDefaults(family string) (p preprocessor, known bool) {
	p = preprocessor{
		Resize: true, Filter: picture.Bilinear, CropSize: square(224), Rescale: true, Factor: 1.0 / 255,
		Normalize: true, Mean: perChannel{0.5, 0.5, 0.5}, Deviation: perChannel{0.5, 0.5, 0.5},
	}
	switch family {
	case "vit", "swin":
		p.Size = square(224)
		p.Square = true
		p.pads = true
	case "deit":
		p.Size = square(256)
		p.Square = true
		p.pads = true
		p.Filter = picture.Bicubic
		p.Crop = true
	case "convnext", "convnextv2", "regnet", "resnet":
		p.Size = extent{Shortest: warpedSide}
		p.Filter = picture.Bicubic
		p.CropShare = 224.0 / 256
		p.cropsByShare = true
	case "clip", "clip_vision_model", "bit", "dinov2", "dinov2_with_registers":
		p.Size = extent{Shortest: 224}
		p.pads = true
		p.Filter = picture.Bicubic
		p.Crop = true
		p.Mean = perChannel{0.48145466, 0.4578275, 0.40821073}
		p.Deviation = perChannel{0.26862954, 0.26130258, 0.27577711}
	case "siglip", "siglip_vision_model":
		p.Size = square(224)
		p.pads = true
		p.Filter = picture.Bicubic
	case "detr":
		p.Size = extent{Shortest: 800, Longest: 1333}
		p.LongestSize = 1333
		p.Mean, p.Deviation = imageNetMean, imageNetStd
		p.Pad = true
		p.pads, p.limitsLoneSize = true, true
		p.resizesAsTorch = true
	case "rtdetr", "rt_detr", "rt_detr_v2":
		p.Size = square(640)
		p.Normalize = false
		p.resizesAsTorch = true
		p.Mean, p.Deviation = imageNetMean, imageNetStd
		p.pads = true
	case "mobilenetv2", "mobilenet_v2":
		p.Size = extent{Shortest: 256}
		p.Crop = true
	default:
		return p, false
	}
	return p, true
}

// processorName is how a file names its image processor.
type processorName struct {
	Processor string `json:"image_processor_type"`
	Extractor string `json:"feature_extractor_type"`
}

// processorSettings returns the image processor's settings, and the name of their file.
func (s *settingsReader) processorSettings() (settings json.RawMessage, file string) {
	var whole struct {
		Settings json.RawMessage `json:"image_processor"`
	}
	s.read(processorFile, &whole, false)
	if whole.Settings != nil && string(whole.Settings) != "null" {
		return whole.Settings, processorFile
	}
	s.read(preprocessorFile, &settings, true)
	return settings, preprocessorFile
}

// preprocessor reads the model's files. If they name no processor, it is the
// usual one of the architecture.
func (s *settingsReader) preprocessor(modelType string) preprocessor {
	if timm := s.timmConfig(); timm != nil {
		p, err := timm.preprocessor()
		if err != nil {
			s.failf("config.json: %w", err)
		}
		return p
	}
	var inConfig processorName
	s.read("config.json", &inConfig, false)
	settings, file := s.processorSettings()
	if s.err != nil {
		return preprocessor{}
	}
	p, err := parsePreprocessor(settings, cmp.Or(inConfig.Processor, modelType))
	if err != nil {
		s.failf("%s: %w", file, err)
	}
	return p
}

func parsePreprocessor(settings []byte, usualName string) (preprocessor, error) {
	var named processorName
	if err := json.Unmarshal(settings, &named); err != nil {
		return preprocessor{}, err
	}
	name := cmp.Or(named.Processor, named.Extractor, usualName)
	modernName := strings.Replace(name, "FeatureExtractor", "ImageProcessor", 1)
	family, _, _ := strings.Cut(modernName, "ImageProcessor")
	p, known := processorDefaults(strings.ToLower(family))
	if !known {
		return p, fmt.Errorf("the image processor %.60q is not supported: "+
			"want ViT's, DeiT's, ConvNext's, MobileNetV2's, BiT's, CLIP's, SigLIP's, DETR's or RT-DETR's", name)
	}
	if err := json.Unmarshal(settings, &p); err != nil {
		return p, err
	}
	if err := p.settle(); err != nil {
		return p, err
	}
	return p, p.check()
}

// settle gives lone sizes their meaning, and puts ConvNeXT's crop_pct in the other settings' terms.
func (p *preprocessor) settle() error {
	if p.limitsLoneSize && p.Size.lone > 0 {
		p.Size = extent{Shortest: p.Size.lone, Longest: p.LongestSize}
	}
	// It weighs the whole of each side, which nothing bounds before a crop.
	p.resizesAsTorch = p.resizesAsTorch && !bool(p.Crop)
	p.Size = p.Size.settled(bool(p.Square))
	p.CropSize = p.CropSize.settled(true)
	p.PadSize = p.PadSize.settled(true)
	// With no size, padding is to the largest image of a batch, and ours have one.
	p.Pad = p.Pad && toggle(p.pads) && p.PadSize != extent{}

	if !p.cropsByShare || !bool(p.Resize) || !p.Size.isEdge() {
		return nil
	}
	switch side := p.Size.Shortest; {
	case bool(p.Crop):
		return errors.New("do_center_crop is not supported together with crop_pct")
	case p.CropShare < 0.1 || p.CropShare > 1:
		return fmt.Errorf("crop_pct is %v, want 0.1 to 1", p.CropShare)
	case side >= warpedSide:
		p.Size = square(side)
	default:
		p.Size = extent{Shortest: int(float64(side) / p.CropShare)}
		p.Crop = true
		p.CropSize = square(side)
	}
	return nil
}

func (p *preprocessor) check() error {
	switch {
	case bool(p.Squeezes):
		return errors.New("the setting use_square_size is not supported")
	case bool(p.Resize) && !p.Size.isBox() && !p.Size.isEdge() && !p.Size.isLimit():
		return fmt.Errorf("size: want a height and a width, a shortest_edge, or a max_height and a max_width, "+
			"from 1 to %d", largestFixedSide)
	case bool(p.Crop) && !p.CropSize.isBox():
		return fmt.Errorf("crop_size: want a height and a width from 1 to %d", largestFixedSide)
	case bool(p.Pad) && !p.PadSize.isBox():
		return fmt.Errorf("pad_size: want a height and a width from 1 to %d", largestFixedSide)
	case bool(p.Resize) && (p.Filter < picture.Nearest || p.Filter > picture.Bicubic):
		return fmt.Errorf("resample %d is not supported: want 0 (nearest), 1 (Lanczos), 2 (bilinear) or 3 (bicubic)",
			p.Filter)
	case bool(p.Normalize) && (len(p.Mean) != 3 || len(p.Deviation) != 3 || slices.Contains(p.Deviation, 0)):
		return errors.New("want three numbers in image_mean, and three that are not 0 in image_std")
	}
	return nil
}
