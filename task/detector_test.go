package task

import (
	"errors"
	"image"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/internal/media/picture"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/internal/testing/yolotest"
	"github.com/skiff/skiff/tensor"
)

func detect(t *testing.T, model string, m image.Image, options DetectOptions) ([]Object, error) {
	t.Helper()
	d, err := NewDetector(t.Context(), model)
	if err != nil {
		return nil, err
	}
	defer d.Close()
	d, err = d.With(options)
	if err != nil {
		return nil, err
	}
	return d.Detect(t.Context(), m)
}

// expectObjects lets those of nearly one score come in either order.
func expectObjects(t *testing.T, got, want []Object, pixels float64) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("got %v, want %v", got, want)
	}
	for i, w := range want {
		isSame := func(g Object) bool {
			off := max(math.Abs(g.Box.Left-w.Box.Left), math.Abs(g.Box.Top-w.Box.Top),
				math.Abs(g.Box.Right-w.Box.Right), math.Abs(g.Box.Bottom-w.Box.Bottom))
			return g.Label == w.Label && off <= pixels && math.Abs(g.Score-w.Score) < 1e-3
		}
		if !slices.ContainsFunc(got, isSame) || math.Abs(got[i].Score-w.Score) >= 1e-3 {
			t.Errorf("object %d: got %v, want %v", i, got[i], w)
		}
	}
}

func yoloFile(t *testing.T, model string) string {
	return filepath.Join(testenv.Folder(t, files{"yolo.onnx": model}), "yolo.onnx")
}

const catAndDog = "{0: 'cat', 1: 'dog'}"

// wideImage is scaled by a tenth for a YOLO of 64×64, and has a bar of 16 above it.
var wideImage = image.NewGray(image.Rect(0, 0, 640, 320))

func TestYOLOLayouts(t *testing.T) {
	// The second cat overlaps the first by 0.6, and the dog is where the first is.
	v8 := yolotest.Columns(
		[]float32{20, 30, 20, 10, 0.9, 0.3}, []float32{25, 30, 20, 10, 0.8, 0}, []float32{20, 30, 20, 10, 0, 0.7},
		[]float32{60, 16, 20, 10, 0.2, 0})
	v5 := yolotest.Rows(3*yolotest.Cells,
		[]float32{20, 30, 20, 10, 1, 0.9, 0.3}, []float32{25, 30, 20, 10, 1, 0.8, 0},
		[]float32{20, 30, 20, 10, 0.8, 0, 0.875}, []float32{60, 16, 20, 10, 0.4, 0.5, 0})
	chosen := yolotest.Rows(300, []float32{10, 25, 30, 35, 0.7, 1}, []float32{10, 25, 30, 35, 0.9, 0})
	oneClass := yolotest.Rows(3*yolotest.Cells, []float32{20, 30, 20, 10, 1, 0.9})
	halves := onnxtest.Input("x", tensor.Float16, "batch", 3, 64, 64)
	open := onnxtest.Input("x", tensor.Float32, 1, 3, "height", "width")

	cat, dog := Object{"cat", 0, 0.9, Box{100, 90, 300, 190}}, Object{"dog", 1, 0.7, Box{100, 90, 300, 190}}
	second, cut := Object{"cat", 0, 0.8, Box{150, 90, 350, 190}}, Object{"cat", 0, 0.2, Box{500, 0, 640, 50}}
	for name, c := range map[string]struct {
		model   string
		options DetectOptions
		want    []Object
	}{
		"v8": {yolotest.Model(v8, "names", catAndDog), DetectOptions{}, []Object{cat, second, dog}},
		"options": {
			yolotest.Model(v8, "names", catAndDog), DetectOptions{new(0.1), new(0.5)}, []Object{cat, dog, cut},
		},
		"v5":        {yolotest.Model(v5, "names", "['cat', 'dog']"), DetectOptions{}, []Object{cat, dog}},
		"one class": {yolotest.Model(oneClass), DetectOptions{}, []Object{{"LABEL_0", 0, 0.9, cat.Box}}},
		"chosen":    {yolotest.Model(chosen, "names", catAndDog), DetectOptions{}, []Object{cat, dog}},
		"float16":   {yolotest.ModelOf(halves, chosen, "names", catAndDog), DetectOptions{}, []Object{cat, dog}},
		"no bars": {
			yolotest.ModelOf(open, chosen, "names", catAndDog, "imgsz", "[64, 64]"), DetectOptions{Threshold: new(0.8)},
			[]Object{{"cat", 0, 0.9, Box{100, 250, 300, 320}}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := detect(t, yoloFile(t, c.model), wideImage, c.options)
			if err != nil {
				t.Fatal(err)
			}
			expectObjects(t, got, c.want, 1e-6)
		})
	}
}

func TestDetectorRefusals(t *testing.T) {
	v8 := yolotest.Columns([]float32{20, 30, 20, 10, 0.9, 0.3})
	chosen := yolotest.Model(yolotest.Rows(300, []float32{10, 25, 30, 35, 0.7, 1}))
	for want, model := range map[string]string{
		"for segmentation, and only":  yolotest.Model(v8, "task", "segment"),
		"for pose, and only":          yolotest.Model(v8, "kpt_shape", "[17, 3]"),
		"for rotated boxes (obb)":     yolotest.Model(v8, "task", "obb"),
		"for classify":                yolotest.Model(v8, "task", "classify"),
		"export of RT-DETR":           yolotest.Model(v8, "head", "RTDETRDecoder"),
		"2 classes, but it names 1":   yolotest.Model(v8, "names", "['cat']"),
		"the names in its metadata":   yolotest.Model(v8, "names", "cat, dog"),
		"is not YOLOv5's":             yolotest.Model(yolotest.Rows(yolotest.Cells, make([]float32, 9))),
		"which is no probability":     yolotest.Model(yolotest.Columns([]float32{20, 30, 20, 10, 0.9, 31})),
		"not finite":                  yolotest.Model(yolotest.Columns([]float32{1, 1, 1, float32(math.NaN()), 1})),
		"want a class in the last":    yolotest.Model(yolotest.Rows(300, []float32{1, 1, 2, 2, 0.7, 0.5})),
		"it does not detect objects":  yolotest.ModelOf(onnxtest.Input("x", tensor.Float32, 8, 3, 64, 64), v8),
		"want 1 to 8192 a side":       yolotest.ModelOf(onnxtest.Input("x", tensor.Float32, 1, 3, 64, 1<<20), v8),
		"so an IoU does not apply":    chosen,
		"the threshold is 50, want 0": chosen,
	} {
		options := DetectOptions{}
		if strings.Contains(want, "IoU") {
			options.IoU = new(0.5)
		} else if strings.Contains(want, "threshold") {
			options.Threshold = new(50.0)
		}
		_, err := detect(t, yoloFile(t, model), wideImage, options)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestLetterbox(t *testing.T) {
	// Shrunk to a quarter, a pixel is the mean of the two in the middle of its four.
	m := picture.RGB{Width: 8, Height: 4}
	for range m.Height {
		for _, level := range []byte{255, 10, 30, 255, 0, 100, 200, 0} {
			m.Pix = append(m.Pix, level, 0, 255)
		}
	}
	pixels := newLetterbox(image.Pt(8, 4), image.Pt(2, 4), 0).pixels(m)
	want := []float32{
		114, 114, 20, 150, 114, 114, 114, 114,
		114, 114, 0, 0, 114, 114, 114, 114,
		114, 114, 255, 255, 114, 114, 114, 114,
	}
	for i := range want {
		want[i] /= 255
	}
	testenv.Near(t, "the pixels", pixels, tensor.Of(want, 1, 3, 4, 2), 1e-6)
}

// An export of DETR whose two queries are the same for any image. The second finds no object.
func TestDETRBoxesAreInTheImage(t *testing.T) {
	network := onnxtest.Model(17,
		onnxtest.Input("pixel_values", tensor.Float32, 1, 3, "height", "width"),
		onnxtest.Input("pixel_mask", tensor.Int64, 1, 64, 64),
		onnxtest.Initializer("l", tensor.Of([]float32{0, float32(math.Log(8)), 0, 0, 0, 9}, 1, 2, 3)),
		onnxtest.Initializer("b", tensor.Of([]float32{0.5, 0.25, 0.5, 0.25, 0, 0, 1, 1}, 1, 2, 4)),
		onnxtest.Node("Identity", "l", "logits"), onnxtest.Node("Identity", "b", "pred_boxes"),
		onnxtest.Output("logits", tensor.Float32, 1, 2, 3), onnxtest.Output("pred_boxes", tensor.Float32, 1, 2, 4))
	const padded = `{"size": {"max_height": 32, "max_width": 32}, "pad_size": {"height": 32, "width": 32}}`
	m := image.NewGray(image.Rect(1000, 2000, 1200, 2100))
	for settings, want := range map[string]Box{
		`{"size": 40, "max_size": 60}`: {1050, 2012.5, 1150, 2037.5}, padded: {1050, 2025, 1150, 2075},
	} {
		dir := testenv.Folder(t, files{
			"model.onnx": string(network), preprocessorFile: settings,
			"config.json": `{"model_type": "detr", "id2label": {"0": "cat", "1": "dog"}}`,
		})
		got, err := detect(t, dir, m, DetectOptions{})
		if err != nil {
			t.Fatal(err)
		}
		expectObjects(t, got, []Object{{"dog", 1, 0.8, want}}, 1e-6)
	}
}

func TestClassNames(t *testing.T) {
	want := map[int]string{0: "men's", 1: "a, 2: 'b'", 2: "caf\u00e9\u00a0\\"}
	for _, text := range []string{
		`{0: "men's", 1: 'a, 2: \'b\'', 2: 'café\xa0\\'}`, ` ["men's", "a, 2: 'b'", 'caf\u00e9\xa0\\',] `,
		`{"2": "café\u00a0\\", "1": "a, 2: 'b'", "0": "men's"}`,
	} {
		if got, err := parseClassNames(text); err != nil || !maps.Equal(got, want) {
			t.Errorf("%s: got %v and %v", text, got, err)
		}
	}
}

func FuzzClassNames(f *testing.F) {
	f.Add(`{0: "men's", 1: 'caf\xe9'}`)
	f.Add(`['a' 'b', '\']`)
	f.Fuzz(func(t *testing.T, text string) {
		if names, err := parseClassNames(text); err == nil && len(names) > len(text)/2 {
			t.Errorf("got %d names from %q", len(names), text)
		}
	})
}

func TestDETRRefusesAnIoUBeforeAnyImage(t *testing.T) {
	d := &Detector{finder: &queryDetector{}}
	if _, err := d.With(DetectOptions{IoU: new(0.5)}); !errors.Is(err, errNoSuppression) {
		t.Errorf("got %v", err)
	}
}
