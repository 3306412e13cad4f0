package task

import (
	"encoding/json"
	"image"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/testing/testenv"
)

func TestTimmSettingsAreRefusedByName(t *testing.T) {
	for want, settings := range map[string]string{
		`crop_mode "border"`:  `"crop_mode": "border"`,
		`crop_mode "center"`:  `"input_size": [3, 20, 30]`,
		"input_size is [1":    `"input_size": [1, 20, 20]`,
		"crop_pct is 2":       `"crop_pct": 2`,
		`interpolation "box"`: `"interpolation": "box"`,
	} {
		config := `{"architecture": "resnet18", "pretrained_cfg": {` + settings + "}}"
		_, err := NewImageProcessor(t.Context(), testenv.Folder(t, map[string]string{"config.json": config}))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", settings, err, want)
		}
	}
}

func TestTimmLabelsAreDescribed(t *testing.T) {
	for _, config := range []string{
		`{"label_names": ["n1", "n2"], "label_descriptions": {"n2": "dog"}, "pretrained_cfg": {}}`,
		`{"pretrained_cfg": {"label_names": {"0": "n1", "1": "dog"}}}`,
		`{"labels": ["n1", "dog"]}`,
	} {
		c := timmConfig{Pretrained: &timmSettings{}}
		must(t, json.Unmarshal([]byte(config), &c))
		if got := c.labels(nil, nil); got[0] != "n1" || got[1] != "dog" {
			t.Errorf("%s: got %v", config, got)
		}
	}
}

func FuzzTimmSettings(f *testing.F) {
	f.Add(`{"input_size": [3, 9, 12], "crop_mode": "squash", "crop_pct": 0.5, "mean": [1], "label_names": ["a"]}`)
	f.Fuzz(func(_ *testing.T, settings string) {
		c := timmConfig{Pretrained: &timmSettings{}}
		if json.Unmarshal([]byte(settings), c.Pretrained) != nil {
			return
		}
		if p, err := c.preprocessor(); err == nil && p.CropSize.Height*p.CropSize.Width < 1<<16 {
			_, _ = (&ImageProcessor{p}).Pixels(image.NewGray(image.Rect(0, 0, 3, 7)))
		}
	})
}
