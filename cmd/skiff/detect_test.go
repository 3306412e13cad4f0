package main

import (
	"bytes"
	"image"
	"image/color"
	"image/png"
	"os"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/internal/testing/yolotest"
)

const tinyDetect = "detect --model yolo.onnx "

func enterPets(t *testing.T) {
	pets := yolotest.Columns([]float32{20, 30, 20, 10, 0.9, 0}, []float32{45, 32, 10, 32, 0, 0.5})
	t.Chdir(testenv.Folder(t, map[string]string{
		"yolo.onnx": yolotest.Model(pets, "names", "{0: 'cat', 1: 'hot dog'}"),
		"a.png":     pngOf(t, image.NewGray(image.Rect(0, 0, 640, 320))), "empty.png": "",
	}))
}

func TestDetect(t *testing.T) {
	enterPets(t)
	const cat, start = "0.9000  cat  100  90  300  190\n", `{"input":"a.png","width":640,"height":320,"objects":[`
	for line, want := range map[string]string{
		"a.png":                        "0.9000  cat      100  90  300  190\n0.5000  hot dog  400  0   500  320\n",
		"a.png a.png --threshold 0.6":  "==> a.png <==\n" + cat + "\n==> a.png <==\n" + cat,
		"a.png --json --threshold 0.6": start + `{"label":"cat","score":0.9,"box":[100,90,300,190]}]}` + "\n",
		"a.png --json --threshold 1":   start + "]}\n",
	} {
		if got := succeed(t, tinyDetect+line); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
	status, stdout, stderr := invoke(t, "", tinyDetect+"empty.png a.png")
	if status != exitFailure || !strings.Contains(stdout, "cat") || !strings.Contains(stderr, "empty.png") {
		t.Errorf("past a bad image: status %d, output %q, error %q", status, stdout, stderr)
	}
	for _, line := range []string{"", "a.png --threshold 50", "a.png --iou NaN", "a.png --draw a.png"} {
		if status, _, stderr := invoke(t, "", tinyDetect+line); status != exitUsage {
			t.Errorf("%s: status %d, error %q", line, status, stderr)
		}
	}
}

func TestDetectDraws(t *testing.T) {
	enterPets(t)
	succeed(t, tinyDetect+"a.png --draw out.png")
	file, err := os.ReadFile("out.png")
	check(t, err)
	drawn, err := png.Decode(bytes.NewReader(file))
	check(t, err)
	for at, want := range map[image.Point]color.RGBA{
		{200, 189}: classColours[0], {100, 80}: classColours[0], {499, 200}: classColours[1], {200, 140}: {A: 255},
	} {
		if got := drawn.At(at.X, at.Y); got != want {
			t.Errorf("at %v: got %v, want %v", at, got, want)
		}
	}
	// The cat's tag is above its box. The dog's box starts at the top, so its tag is inside.
	for _, tag := range []image.Rectangle{image.Rect(100, 70, 160, 90), image.Rect(400, 0, 480, 20)} {
		letters := 0
		for i := range tag.Dx() * tag.Dy() {
			if _, green, _, _ := drawn.At(tag.Min.X+i%tag.Dx(), tag.Min.Y+i/tag.Dx()).RGBA(); green > 0xd000 {
				letters++
			}
		}
		if letters < 30 {
			t.Errorf("%v has %d white pixels", tag, letters)
		}
	}
}
