package task

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/media/picture"
	"github.com/skiff/skiff/internal/testing/testenv"
)

func TestProcessorSettingsAreApplied(t *testing.T) {
	m := picture.RGB{Width: 4, Height: 2}
	for level := range byte(8) {
		m.Pix = append(m.Pix, level+1, 0, 0)
	}
	const plain = `{"resample": 0, "do_rescale": false, "do_normalize": null, `
	for settings, want := range map[string][]float32{
		`"size": [1, 2]`:                                                 {6, 8},
		`"size": 1, "default_to_square": false`:                          {6, 8},
		`"size": {"shortest_edge": 2, "longest_edge": 2}`:                {6, 8},
		`"size": {"max_height": 9, "max_width": 2}`:                      {6, 8},
		`"size": [1, 2], "do_pad": true, "pad_size": [2, 3]`:             {6, 8, 0, 0, 0, 0},
		`"do_resize": null, "do_center_crop": true, "crop_size": [5, 1]`: {0, 2, 6, 0, 0},
	} {
		p, err := parsePreprocessor([]byte(plain+settings+"}"), "vit")
		must(t, err)
		pixels, err := p.pixels(m)
		must(t, err)
		if all := floats(pixels); !slices.Equal(all[:len(all)/3], want) {
			t.Errorf("%s: the reds are %v, want %v", settings, all[:len(all)/3], want)
		}
	}
	for want, settings := range map[string]string{
		"size: want":      `{"size": [1, 2, 3]}`,
		"pad_size: want":  `{"do_pad": true, "pad_size": {"shortest_edge": 3}}`,
		"resample 5":      `{"resample": 5}`,
		"crop_size: want": `{"do_center_crop": true, "crop_size": "large"}`,
	} {
		if _, err := parsePreprocessor([]byte(settings), "vit"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", settings, err, want)
		}
	}
}

// The nearest pixel is taken throughout, since with it every backend of transformers is exact.
func TestProcessorSettingsMatchTransformers(t *testing.T) {
	python := testenv.Python(t)
	images := []picture.RGB{checkered(333, 250, 41), checkered(100, 401, 9), checkered(20, 21, 7)}
	files := map[string]string{}
	for i, m := range images {
		files[fmt.Sprint(i, ".ppm")] = fmt.Sprintf("P6 %d %d 255\n%s", m.Width, m.Height, m.Pix)
	}
	settings := func(family, rest string) string {
		return fmt.Sprintf(`{"image_processor_type": "%sImageProcessor", "resample": 0, %s}`, family, rest)
	}
	folders := []string{testenv.Folder(t, map[string]string{
		preprocessorFile: settings("ViT", `"size": 9`),
		processorFile:    `{"image_processor": ` + settings("ViT", `"size": 11`) + "}",
	})}
	for _, file := range []string{
		settings("ViT", `"size": [46, 30], "do_normalize": null`),
		settings("ViT", `"size": 30, "default_to_square": false, "image_mean": [0.25]`),
		settings("ViT", `"size": {"shortest_edge": 40, "longest_edge": 50}`),
		settings("ViT", `"size": {"max_height": 70, "max_width": 33}, "do_pad": true, "pad_size": 70`),
		settings("DeiT", `"size": [20, 40], "crop_size": [25, 33], "do_pad": true`),
		settings("DeiT", `"do_resize": false, "crop_size": 125`),
		settings("MobileNetV2",
			`"size": 31, "default_to_square": true, "do_center_crop": null, "do_pad": true, "pad_size": 40`),
		settings("ConvNext", `"size": {"shortest_edge": 28, "longest_edge": 29}, "do_pad": true, "pad_size": 40`),
	} {
		folders = append(folders, testenv.Folder(t, map[string]string{preprocessorFile: file}))
	}
	args := slices.Concat([]string{"testdata/processors.py", testenv.Folder(t, files)}, folders)
	if output, err := exec.CommandContext(t.Context(), python, args...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	for i, folder := range folders {
		t.Run(fmt.Sprint(i), func(t *testing.T) { comparePixels(t, folder, images) })
	}
}
