package task

import (
	"context"
	"errors"
	"image"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/locate"
	"github.com/skiff/skiff/internal/testing/ocrtest"
)

func openOCR(t *testing.T, models OCRModels, settings ...Option) *OCR {
	t.Helper()
	reader, err := NewOCR(t.Context(), models, settings...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { reader.Close() })
	return reader
}

func readTexts(t *testing.T, reader *OCR, m image.Image) (texts []string) {
	t.Helper()
	lines, err := reader.Read(t.Context(), m)
	if err != nil {
		t.Error(err)
	}
	for _, line := range lines {
		texts = append(texts, line.Text)
	}
	return texts
}

func TestOCRReadsAtAnyAngle(t *testing.T) {
	t.Chdir(ocrtest.Folder(t, nil))
	want := []string{"rgbbgr", "ggrb", "brrgbgrb"}
	for classifier, threads := range map[string]int{"": 0, "cls.onnx": 1} {
		models := OCRModels{Detector: "det.onnx", Classifier: classifier, Recognizer: "rec.onnx"}
		reader := openOCR(t, models, WithModelOptions(skiff.WithThreads(threads)))
		var pages sync.WaitGroup
		for _, degrees := range []float64{0, -20, 90, 172, 270} {
			pages.Go(func() {
				page := ocrtest.Page(degrees, "rgbbgr", "!ggrb", "brrgbgrb")
				if got := readTexts(t, reader, page); !slices.Equal(got, want) {
					t.Errorf("classifier %q, %v°: got %q, want %q", classifier, degrees, got, want)
				}
			})
		}
		pages.Wait()
	}
}

func TestOCRBoxes(t *testing.T) {
	t.Chdir(ocrtest.Folder(t, nil))
	reader := openOCR(t, OCRModels{Detector: "det.onnx", Recognizer: "rec.onnx"})
	// The bar is 64×12 at (64, 64), and grows by 1.6 × 64×12 / 152 = 8 on each side.
	upright := [4]image.Point{{56, 56}, {136, 56}, {136, 84}, {56, 84}}
	for name, c := range map[string]struct {
		page image.Image
		want [4]image.Point
	}{
		"upright":     {ocrtest.Page(0, "rgbr"), upright},
		"upside down": {ocrtest.Page(180, "rgbr"), [4]image.Point{{200, 200}, {120, 200}, {120, 172}, {200, 172}}},
		"a part": {ocrtest.Page(0, "rgbr").SubImage(image.Rect(60, 50, 140, 80)),
			[4]image.Point{{60, 56}, {136, 56}, {136, 80}, {60, 80}}},
	} {
		lines, err := reader.Read(t.Context(), c.page)
		isRight := func(l Line) bool { return l.Text == "rgbr" && l.Box == c.want && 0.8 <= l.Score && l.Score <= 1 }
		if err != nil || len(lines) != 1 || !isRight(lines[0]) {
			t.Errorf("%s: got %v and %v, want the box %v", name, lines, err, c.want)
		}
	}
}

func TestOCROnPagesWithoutText(t *testing.T) {
	t.Chdir(ocrtest.Folder(t, nil))
	reader := openOCR(t, OCRModels{Detector: "det.onnx", Recognizer: "rec.onnx"})
	for _, m := range []image.Image{
		ocrtest.Page(0),
		image.NewGray(image.Rect(0, 0, 1, 1)),
		image.NewGray(image.Rect(0, 0, 2, 3000)),
	} {
		if got := readTexts(t, reader, m); len(got) > 0 {
			t.Errorf("%v: got %q", m.Bounds(), got)
		}
	}
	for want, m := range map[string]image.Image{"nil": nil, "empty": &image.Gray{}, "shrink it": image.White} {
		if _, err := reader.Read(t.Context(), m); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := reader.Read(ctx, ocrtest.Page(0, "rgb")); !errors.Is(err, context.Canceled) {
		t.Errorf("when cancelled, got %v", err)
	}
}

func TestOCRFindsCharacters(t *testing.T) {
	t.Chdir(ocrtest.Folder(t, map[string]string{
		"bare/inference.yml": "Global:\n  name: x\nPostProcess:\n  name: CTCLabelDecode\n" +
			"  character_dict:\n  - \u3000\n  - ''''\n  - \"\\xE9\"\n",
		"keys.txt":   "\ufeff1\r\n2\r\n3\r\n",
		"spaced.txt": "x\ny\nz\n ",
	}))
	for want, models := range map[string]OCRModels{
		"grb":      {Recognizer: "rec.onnx"},
		"'\u3000é": {Recognizer: "bare"},
		"213":      {Recognizer: "rec.onnx", Characters: "keys.txt"},
		"yxz":      {Recognizer: "bare/model.onnx", Characters: "spaced.txt"},
	} {
		models.Detector = "det.onnx"
		if got := readTexts(t, openOCR(t, models), ocrtest.Page(0, "grb")); !slices.Equal(got, []string{want}) {
			t.Errorf("%v: got %q, want %q", models, got, want)
		}
	}
}

func TestOCRRefusesWrongModels(t *testing.T) {
	t.Chdir(ocrtest.Folder(t, map[string]string{
		"short.txt": "a\n", "gbk.txt": "\xd6\xd0\n",
		"odd/model.onnx": string(ocrtest.Detector()), "odd/inference.yml": "PostProcess:\n  thresh: high\n",
	}))
	for want, models := range map[string]OCRModels{
		"the detector: none.onnx":                   {Detector: "none.onnx", Recognizer: "rec.onnx"},
		"the detector rec.onnx: it does not detect": {Detector: "rec.onnx", Recognizer: "rec.onnx"},
		"det.onnx: it does not recognise":           {Detector: "det.onnx", Recognizer: "det.onnx"},
		"the classifier det.onnx: it does not tell": {
			Detector: "det.onnx", Recognizer: "rec.onnx", Classifier: "det.onnx",
		},
		"with --characters": {Detector: "det.onnx", Recognizer: "bare"},
		"but short.txt lists 1": {
			Detector: "det.onnx", Recognizer: "rec.onnx", Characters: "short.txt",
		},
		"gbk.txt: want UTF-8": {
			Detector: "det.onnx", Recognizer: "rec.onnx", Characters: "gbk.txt",
		},
		"PostProcess.thresh: want the like of [0.3]": {Detector: "odd", Recognizer: "rec.onnx"},
	} {
		if _, err := NewOCR(t.Context(), models); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestDetectorFrameHoldsTheImage(t *testing.T) {
	for _, fixed := range []int{0, 640} {
		d := &lineFinder{imageNetwork: &imageNetwork{width: fixed, height: fixed}}
		for _, size := range [][2]int{
			{1, 1}, {300, 20}, {768, 1024}, {1001, 777}, {11000, 12000}, {1, 1 << 27}, {1 << 20, 128},
		} {
			frame, width, height := d.frame(size[0], size[1])
			corners := frame.Corners()
			holdsStart := max(corners[0].X, corners[0].Y) < 1e-6
			holdsEnd := corners[2].X > float64(size[0])-1 && corners[2].Y > float64(size[1])-1
			stretch := frame.Width / float64(width) / (frame.Height / float64(height))
			inSteps := width%sideStep == 0 && height%sideStep == 0
			sized := width*height <= 2*detectedPixels && (fixed == 0 || width == fixed)
			if !holdsStart || !holdsEnd || math.Abs(stretch-1) > 1e-9 || !inSteps || !sized {
				t.Errorf("%v: got %v at %d×%d", size, corners, width, height)
			}
		}
	}
}

func TestDecodeCTC(t *testing.T) {
	got := decodeCTC([]float32{
		0.25, 0.75, 0,
		0, 1, 0, // a repeat
		0.5, 0.25, 0.25,
		0.25, 0.5, 0.25,
		0.3125, 0.3125, 0.375,
	}, []string{"", "a", "字"})
	if got.text != "aa字" || got.characters != 3 || got.confidence != (0.75+0.5+0.375)/3 {
		t.Errorf("got %+v", got)
	}
}

func TestSettings(t *testing.T) {
	t.Chdir(ocrtest.Folder(t, map[string]string{"inference.yml": `# as PaddleX lays it out
PreProcess:
  transform_ops:
  - ResizeImage:
      size:
      - 160
      - 80
  - NormalizeImage:
      mean: [0.5, 0.25, 0]
      order: ''
      std:
        - 0.5
        - 0.5
        - 1 # none
  - ToCHWImage: null
PostProcess:
  character_dict:
  - ':'
  - '#'
  - '- a: b'
  - \
  - "\_"
  - "\U0001F504"
  thresh: 0.2
`, "cut.yml": "a:\n- 'b\n"}))
	s, err := readSettings(locate.File{Path: "inference.yml"})
	if err != nil {
		t.Fatal(err)
	}
	for key, want := range map[string][]string{
		"ResizeImage.size":   {"160", "80"},
		"PostProcess.thresh": {"0.2"},
		charactersKey:        {":", "#", "- a: b", `\`, "\u00a0", "🔄"},
	} {
		if !slices.Equal(s[key], want) {
			t.Errorf("%s: got %q, want %q", key, s[key], want)
		}
	}
	got, err := s.levels(true)
	if err != nil || got.Offset != [3]float32{-1, -0.5, 0} || got.Scale != [3]float32{2. / 255, 2. / 255, 1. / 255} {
		t.Errorf("got %v and %v", got, err)
	}
	if _, err := readSettings(locate.File{Path: "cut.yml"}); err == nil || !strings.Contains(err.Error(), "line 2") {
		t.Errorf("got %v", err)
	}
}
