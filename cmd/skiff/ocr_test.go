package main

import (
	"bytes"
	"encoding/json"
	"image"
	"image/color"
	"image/png"
	"os"
	"strings"
	"testing"

	tiff "github.com/skiff/skiff/internal/media/picture/tifftest"
	"github.com/skiff/skiff/internal/testing/ocrtest"
)

const tinyOCR = "ocr --det det.onnx --rec rec.onnx "

func pngOf(t *testing.T, m image.Image) string {
	var file strings.Builder
	check(t, png.Encode(&file, m))
	return file.String()
}

func enterPages(t *testing.T) {
	t.Chdir(ocrtest.Folder(t, map[string]string{
		"a.png":     pngOf(t, ocrtest.Page(0, "rgbr", "bbg")),
		"b.png":     pngOf(t, ocrtest.Page(180, "grg")),
		"blank.png": pngOf(t, ocrtest.Page(0)),
		"huge.pgm":  "P5 20000 20000 255 ", "keys.txt": "1\n2\n3\n",
	}))
}

func TestOCR(t *testing.T) {
	enterPages(t)
	for line, want := range map[string]string{
		"a.png":                       "rgbr\nbbg\n",
		"a.png b.png --cls cls.onnx":  "==> a.png <==\nrgbr\nbbg\n\n==> b.png <==\ngrg\n",
		"b.png --characters keys.txt": "212\n",
		"blank.png --json":            `{"input":"blank.png","width":256,"height":256,"lines":[]}` + "\n",
	} {
		if got := succeed(t, tinyOCR+line); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
	if _, stdout, stderr := invoke(t, pngOf(t, ocrtest.Page(0, "gb")), tinyOCR+"-"); stdout != "gb\n" {
		t.Errorf("from standard input: %q, %q", stdout, stderr)
	}

	var page struct {
		Lines []struct {
			Text  string
			Score float64
			Box   [4][2]int
		}
	}
	check(t, json.Unmarshal([]byte(succeed(t, tinyOCR+"a.png --json --draw out.png")), &page))
	box := [4][2]int{{56, 56}, {136, 56}, {136, 84}, {56, 84}}
	if l := page.Lines; len(l) != 2 || l[0].Text != "rgbr" || l[0].Score < 0.8 || l[0].Box != box {
		t.Errorf("got %v", page)
	}
	file, err := os.ReadFile("out.png")
	check(t, err)
	drawn, err := png.Decode(bytes.NewReader(file))
	check(t, err)
	for at, want := range map[image.Point]color.Color{
		{100, 56}: boxColour.C,
		{56, 70}:  startColour.C,
		{72, 66}:  color.RGBA{255, 0, 0, 255},
	} {
		if got := drawn.At(at.X, at.Y); got != want {
			t.Errorf("at %v: got %v, want %v", at, got, want)
		}
	}
}

func TestOCRReadsEveryPage(t *testing.T) {
	scan := string(tiff.File(tiff.Of(ocrtest.Page(0, "rgbr")), tiff.Of(ocrtest.Page(180, "grg"))))
	t.Chdir(ocrtest.Folder(t, map[string]string{"a.tif": scan, "scan-1.png": scan}))
	want := "==> a.tif, page 1 <==\nrgbr\n\n==> a.tif, page 2 <==\ngrg\n"
	if got := succeed(t, tinyOCR+"a.tif"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	lines := strings.Split(succeed(t, tinyOCR+"a.tif --json --draw out.png"), "\n")
	if len(lines) != 3 || !strings.HasPrefix(lines[1], `{"input":"a.tif","page":2,`) ||
		!strings.Contains(lines[1], "grg") {
		t.Errorf("got %q", lines)
	}
	for name, onBox := range map[string]image.Point{"out-1.png": {100, 56}, "out-2.png": {170, 200}} {
		file, err := os.ReadFile(name)
		check(t, err)
		drawn, err := png.Decode(bytes.NewReader(file))
		check(t, err)
		if got := drawn.At(onBox.X, onBox.Y); got != boxColour.C {
			t.Errorf("%s has %v at %v", name, got, onBox)
		}
	}
	status, _, stderr := invoke(t, "", tinyOCR+"scan-1.png --draw scan.png")
	if status != exitFailure || !strings.Contains(stderr, "overwrite") {
		t.Errorf("status %d, error %q", status, stderr)
	}
}

func TestOCRFailures(t *testing.T) {
	enterPages(t)
	for line, want := range map[string]struct {
		status         int
		stdout, stderr string
	}{
		"":                           {exitUsage, "", "want an IMAGE"},
		"a.png --draw out.jpg":       {exitUsage, "", "ends in .png"},
		"a.png b.png --draw out.png": {exitUsage, "", "takes one IMAGE"},
		"a.png --draw ./a.png":       {exitUsage, "", "overwrite"},
		"a.png --draw none/out.png":  {exitFailure, "", "no folder"},
		"huge.pgm": {exitFailure, "",
			"huge.pgm: the image has 20000×20000 pixels, but the limit is 134217728 in all: shrink it"},
		"keys.txt b.png":   {exitFailure, "==> b.png <==\ngrg\n", "keys.txt: not a PNG"},
		"a.png --rec bare": {exitFailure, "", "--characters"},
	} {
		status, stdout, stderr := invoke(t, "", tinyOCR+line)
		printed := strings.TrimLeft(stdout, "\n")
		if status != want.status || printed != want.stdout || !strings.Contains(stderr, want.stderr) {
			t.Errorf("%s: status %d, output %q, error %q", line, status, stdout, stderr)
		}
	}
}
