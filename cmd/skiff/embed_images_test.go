package main

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	tiff "github.com/skiff/skiff/internal/media/picture/tifftest"
	tiny "github.com/skiff/skiff/internal/testing/checkpointtest"
)

func colourFiles() tiny.Files {
	page := tiff.Grey(1, 1, nil, "a")
	return tiny.Files{
		"red.ppm": "P6 1 1 255\n\xff\x00\x00", "blue.ppm": "P6 1 1 255\n\x00\x00\xff", "broken.png": "no image",
		"two.tif": string(tiff.File(page, page)), "lines.txt": "blue\n",
	}
}

func TestEmbedImagesAmongTexts(t *testing.T) {
	t.Chdir(tiny.Matcher().Folder(t, colourFiles()))
	inputs := strings.Repeat("red.ppm ", imagesAtOnce) + "blue.ppm red blue.ppm --file lines.txt"
	var rows [][]float64
	if err := json.Unmarshal([]byte(succeed(t, "embed --model . --json "+inputs)), &rows); err != nil {
		t.Fatal(err)
	}
	signs := ""
	for _, row := range rows {
		signs += fmt.Sprintf("%+.0f", row[0]*math.Sqrt2)
	}
	if want := strings.Repeat("+1", imagesAtOnce) + "-1+1-1-1"; signs != want {
		t.Errorf("got %v, want the signs %s", rows, want)
	}
	succeed(t, "embed --model . red.ppm blue.ppm", " 1.000 -1.000  red.ppm\n", "Each image is a vector of 2")

	// All the bad files are named before the model, which is missing, is looked for.
	status, _, stderr := invoke(t, "", "embed --model absent -o out.npy red.ppm broken.png absent.png two.tif")
	complaints, want := slices.Collect(strings.Lines(stderr)), []string{"broken.png: ", "no such file", "several pages"}
	if status != exitFailure || !slices.EqualFunc(complaints, want, strings.Contains) || exists("out.npy") {
		t.Errorf("status %d, error %q", status, stderr)
	}
	wantUsageError(t, "embed red.ppm red", "give a --model that takes both")
	wantUsageError(t, "embed red.ppm --dimensions 1", "are for texts")
}

func TestClassifyImagesByNewLabels(t *testing.T) {
	t.Chdir(tiny.Matcher().Folder(t, colourFiles()))
	const classify = "classify --model . --hypothesis {} --labels blue,red red.ppm"
	succeed(t, classify, fmt.Sprintf("%.4f  red\n", 1/(1+math.Exp(-2))))
	succeed(t, classify+" --multi-label", fmt.Sprintf("0.5000  red\n%.4f  blue\n", 1/(1+math.Exp(2))))
	if status, _, stderr := invoke(t, "", "classify --model . red.ppm"); !strings.Contains(stderr, "with --labels") {
		t.Errorf("status %d, error %q", status, stderr)
	}
}

func TestAClassifierEmbedsButTakesNoNewLabels(t *testing.T) {
	t.Chdir(tiny.Painter().Folder(t, colourFiles()))
	succeed(t, "embed --model . red.ppm blue.ppm", " 1.000  0.000  red.ppm\n")
	for line, want := range map[string]string{
		"classify --labels a,b red.ppm": "want a CLIPModel or a SiglipModel", "embed red.ppm red": "CLIP or SigLIP",
	} {
		if status, _, stderr := invoke(t, "", line+" --model ."); !strings.Contains(stderr, want) {
			t.Errorf("%s: status %d, error %q", line, status, stderr)
		}
	}
}
