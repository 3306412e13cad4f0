package task

import (
	"bytes"
	"encoding/json"
	"image"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/image/draw"
	"golang.org/x/image/font"
	"golang.org/x/image/font/gofont/goregular"
	"golang.org/x/image/font/opentype"
	"golang.org/x/image/math/f64"
	"golang.org/x/image/math/fixed"

	"github.com/skiff/skiff/internal/locate"
	"github.com/skiff/skiff/internal/testing/testenv"
)

// typeset returns black lines on nothing, turned clockwise.
func typeset(t *testing.T, lines []string, degrees float64) image.Image {
	t.Helper()
	parsed, err := opentype.Parse(goregular.TTF)
	if err != nil {
		t.Fatal(err)
	}
	face, err := opentype.NewFace(parsed, &opentype.FaceOptions{Size: 28, DPI: 72})
	if err != nil {
		t.Fatal(err)
	}
	const middle = 368
	upright := image.NewRGBA(image.Rect(0, 0, 2*middle, 2*middle))
	page := image.NewRGBA(image.Rect(0, 0, 2*middle, 2*middle))
	for i, line := range lines {
		(&font.Drawer{Dst: upright, Src: image.Black, Face: face, Dot: fixed.P(140, 300+48*i)}).DrawString(line)
	}
	sin, cos := math.Sincos(degrees * math.Pi / 180)
	rotation := f64.Aff3{cos, -sin, middle * (1 - cos + sin), sin, cos, middle * (1 - sin - cos)}
	draw.BiLinear.Transform(page, rotation, upright, upright.Rect, draw.Src, nil)
	return page
}

func TestOCRWithPPOCRv4(t *testing.T) {
	python := testenv.Python(t)
	testenv.Network(t)
	dir := t.TempDir()
	fetch := exec.CommandContext(t.Context(), python, "../bench/ocr/models.py", dir, "v4", "v4-paddle")
	var complaints bytes.Buffer
	fetch.Stderr = &complaints
	output, err := fetch.Output()
	if err != nil {
		t.Fatalf("%v: %s", err, &complaints)
	}
	var sets map[string][3]string
	if err := json.Unmarshal(output, &sets); err != nil {
		t.Fatal(err)
	}
	want := []string{"The ferry leaves the north pier", "and returns before dusk", "Tickets cost 25 pounds each"}
	check := func(reader *OCR, degrees float64) {
		// This recogniser often drops spaces.
		same := func(a, b string) bool { return strings.ReplaceAll(a, " ", "") == strings.ReplaceAll(b, " ", "") }
		if got := readTexts(t, reader, typeset(t, want, degrees)); !slices.EqualFunc(got, want, same) {
			t.Errorf("%v°: got %q", degrees, got)
		}
	}
	onnx, paddle := sets["v4"], sets["v4-paddle"]
	reader := openOCR(t, OCRModels{Detector: onnx[0], Recognizer: onnx[2]})
	for _, degrees := range []float64{0, -10, 90, 185} {
		check(reader, degrees)
	}
	characters := filepath.Join(dir, "keys.txt")
	if err := os.WriteFile(characters, []byte(reader.recognizer.model.Metadata()["character"]), 0o666); err != nil {
		t.Fatal(err)
	}
	fromPaddle := OCRModels{Detector: paddle[0], Classifier: paddle[1], Recognizer: paddle[2], Characters: characters}
	check(openOCR(t, fromPaddle), 180)
}

func TestSettingsOfTheDefaultRecognizer(t *testing.T) {
	path := filepath.Join(testenv.Shared(t), "paddle/PP-OCRv5_mobile_rec_program_only", settingsFile)
	s, err := readSettings(locate.File{Path: path})
	if err != nil {
		t.Fatal(err)
	}
	// The network has 18,385 classes.
	characters := s[charactersKey]
	shape := s["RecResizeImg.image_shape"]
	if len(characters) != 18383 || characters[0] != "\u3000" || !slices.Equal(shape, []string{"3", "48", "320"}) {
		t.Fatalf("got %d characters, and the shape %v", len(characters), shape)
	}
	for c := '!'; c <= '~'; c++ {
		if !slices.Contains(characters, string(c)) {
			t.Errorf("%q is missing", c)
		}
	}
}
