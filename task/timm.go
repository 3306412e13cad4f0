package task

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/skiff/skiff/hub"
	"github.com/skiff/skiff/internal/locate"
	"github.com/skiff/skiff/internal/media/picture"
)

// timmConfig is the config.json of one of timm's checkpoints.
type timmConfig struct {
	timmSettings               // the oldest files have them all here
	Pretrained   *timmSettings `json:"pretrained_cfg"`
}

type timmSettings struct {
	Input         []int `json:"input_size"` // channels, height and width
	Interpolation string
	CropShare     float64 `json:"crop_pct"`
	CropMode      string  `json:"crop_mode"`
	Mean, Std     perChannel

	Classes  int       `json:"num_classes"`
	Names    timmNames `json:"label_names"`
	OldNames timmNames `json:"labels"`
	// Descriptions are by name, for names that are ids.
	Descriptions map[string]string `json:"label_descriptions"`
}

// timmNames are a list, or an object whose keys are the classes.
type timmNames map[int]string

func (n *timmNames) UnmarshalJSON(data []byte) error {
	var list []string
	if json.Unmarshal(data, &list) != nil {
		return json.Unmarshal(data, (*map[int]string)(n))
	}
	*n = maps.Collect(slices.All(list))
	return nil
}

// timmConfig returns nil for a model that is not timm's.
func (s *settingsReader) timmConfig() *timmConfig {
	var names struct {
		ModelType    string `json:"model_type"`
		Architecture any
	}
	s.read("config.json", &names, false)
	if names.Architecture == nil || names.ModelType != "" && names.ModelType != "timm_wrapper" {
		return nil
	}
	c := &timmConfig{}
	s.read("config.json", c, true)
	c.Pretrained = cmp.Or(c.Pretrained, &c.timmSettings)
	return c
}

// preprocessor is timm's transform for evaluation, at the size that the model was trained with.
func (c *timmConfig) preprocessor() (preprocessor, error) {
	stated := c.Pretrained
	input := orDefault(stated.Input, []int{3, 224, 224})
	if len(input) != 3 || input[0] != 3 || !isSide(input[1]) || !isSide(input[2]) {
		return preprocessor{}, fmt.Errorf("input_size is %.60s, want 3 channels, and a height and a width from 1 to %d",
			fmt.Sprint(input), largestFixedSide)
	}
	share := cmp.Or(stated.CropShare, 0.875)
	if share < 0.1 || share > 1 {
		return preprocessor{}, fmt.Errorf("crop_pct is %v, want 0.1 to 1", share)
	}
	filters := map[string]picture.Filter{
		"nearest": picture.Nearest, "lanczos": picture.Lanczos,
		"bilinear": picture.Bilinear, "bicubic": picture.Bicubic,
	}
	filter, known := filters[cmp.Or(stated.Interpolation, "bicubic")]
	if !known {
		return preprocessor{}, fmt.Errorf("the interpolation %.60q is not supported: want one of %s",
			stated.Interpolation, strings.Join(slices.Sorted(maps.Keys(filters)), ", "))
	}
	p := preprocessor{
		Resize: true, Filter: filter,
		Size: extent{Height: int(float64(input[1]) / share), Width: int(float64(input[2]) / share)},
		Crop: true, CropSize: extent{Height: input[1], Width: input[2]}, roundsMargin: true,
		Rescale: true, Factor: 1.0 / 255,
		Normalize: true, Mean: orDefault(stated.Mean, imageNetMean), Deviation: orDefault(stated.Std, imageNetStd),
	}
	switch mode := cmp.Or(stated.CropMode, "center"); {
	case mode == "center" && input[1] == input[2]:
		p.Size = extent{Shortest: p.Size.Height}
	case mode != "squash":
		return p, fmt.Errorf("the crop_mode %.60q is not supported: want squash, or center with a square input_size",
			mode)
	}
	return p, p.check()
}

func orDefault[List ~[]E, E any](stated, usual List) List {
	if len(stated) == 0 {
		return usual
	}
	return stated
}

// labels returns the names of the classes, or nil if they have none.
func (c *timmConfig) labels(files *settingsReader, finder *locate.Finder) map[int]string {
	for _, stated := range []*timmSettings{&c.timmSettings, c.Pretrained} {
		for _, names := range []timmNames{stated.Names, stated.OldNames} {
			for class, name := range names {
				names[class] = cmp.Or(stated.Descriptions[name], name)
			}
			if len(names) > 0 {
				return names
			}
		}
	}
	const imageNetClasses = 1000
	isOnHub := strings.HasPrefix(files.site.String(), hub.Prefix)
	if cmp.Or(c.Classes, c.Pretrained.Classes) != imageNetClasses || !isOnHub {
		return nil
	}
	// timm takes so many classes for ImageNet's, whose names are in its own package. The default model's
	// config.json has them too. Without that, the classes still have their numbers.
	site, err := finder.Find(defaultImageClassifier)
	if err != nil {
		return nil
	}
	imageNet := &settingsReader{ctx: files.ctx, site: site}
	return imageNet.classes().Names
}
