// Package ocrtest builds tiny OCR models, and pages that they can read, for tests.
//
// The script has the letters r, g and b. Each is a cell of that colour over a
// black foot, with black between cells, so a line is one solid bar. Upside down
// it says nothing.
package ocrtest

import (
	"image"
	"image/color"
	"maps"
	"math"
	"testing"

	"github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
)

const (
	// Height is that of a line's bar, and Pitch the width of a letter in it.
	Height, Pitch = 12, 16
	// A bar fills the middle of its unclipped box, so the colours cross headRow of 48.
	headRow, footRow = 20, 27
)

var input = onnxtest.Input("x", tensor.Float32, "batch", 3, "height", "width")

// Detector finds whatever is dark in any colour.
func Detector() []byte {
	return onnxtest.Model(13, input,
		onnxtest.Initializer("gain", tensor.Of([]float32{-10}, 1)),
		onnxtest.Node("ReduceMin", "x", "darkest", onnxtest.Attr("axes", []int64{1})),
		onnxtest.Node("Mul", "darkest gain", "odds"),
		onnxtest.Node("Sigmoid", "odds", "y"),
		onnxtest.Output("y", tensor.Float32, "batch", 1, "height", "width"))
}

// Classifier calls a line upside down if its foot is brighter than its head.
func Classifier() []byte {
	weights := make([]float32, 2*3*48)
	for plane := range 3 {
		weights[(3+plane)*48+headRow], weights[(3+plane)*48+footRow] = -20, 20
	}
	return onnxtest.Model(13, input,
		onnxtest.Initializer("w", tensor.Of(weights, 2, 3, 48, 1)),
		onnxtest.Node("Conv", "x w", "columns"),
		onnxtest.Node("GlobalAveragePool", "columns", "mean"),
		onnxtest.Node("Flatten", "mean", "odds"),
		onnxtest.Node("Softmax", "odds", "y"),
		onnxtest.Output("y", tensor.Float32, "batch", 2))
}

// Recognizer has the classes blank, red, green, blue and space, and takes BGR.
// Unless characters is empty, it is in the metadata.
func Recognizer(characters string) []byte {
	weights := make([]float32, 5*3*48)
	for class := 1; class <= 3; class++ {
		for plane := range 3 {
			weights[(class*3+plane)*48+headRow] = -20
		}
		weights[(class*3+3-class)*48+headRow] = 20
	}
	parts := []onnxtest.Part{
		input,
		onnxtest.Initializer("w", tensor.Of(weights, 5, 3, 48, 1)),
		onnxtest.Initializer("bias", tensor.Of([]float32{0, -40, -40, -40, -40}, 5)),
		onnxtest.Node("Conv", "x w bias", "columns", onnxtest.Attr("strides", []int64{1, 4})),
		onnxtest.Node("ReduceMax", "columns", "flat", onnxtest.Attr("axes", []int64{2}), onnxtest.Attr("keepdims", 0)),
		onnxtest.Node("Transpose", "flat", "odds", onnxtest.Attr("perm", []int64{0, 2, 1})),
		onnxtest.Node("Softmax", "odds", "y"),
		onnxtest.Output("y", tensor.Float32, "batch", "columns", 5),
	}
	if characters != "" {
		parts = append(parts, onnxtest.Metadata("character", characters))
	}
	return onnxtest.Model(13, parts...)
}

// Folder writes det.onnx, cls.onnx, rec.onnx, bare/model.onnx (a recogniser with
// no characters) and files to a temporary folder.
func Folder(t testing.TB, files map[string]string) string {
	t.Helper()
	all := map[string]string{
		"det.onnx": string(Detector()), "cls.onnx": string(Classifier()),
		"rec.onnx": string(Recognizer("r\ng\nb")), "bare/model.onnx": string(Recognizer("")),
	}
	maps.Copy(all, files)
	return testenv.Folder(t, all)
}

// Side is a page's width and height.
const Side = 256

// Page has lines of up to 8 letters, 40 pixels apart from (64, 64), and is then
// turned clockwise about its middle. A line that starts with ! is upside down.
func Page(degrees float64, lines ...string) *image.NRGBA {
	inks := map[byte]color.NRGBA{'r': {R: 255, A: 255}, 'g': {G: 255, A: 255}, 'b': {B: 255, A: 255}}
	colourAt := func(x, y int) color.NRGBA {
		if x < 0 || y < 0 || y/40 >= len(lines) || y%40 >= Height {
			return color.NRGBA{255, 255, 255, 255}
		}
		line := lines[y/40]
		y %= 40
		if line[0] == '!' {
			line = line[1:]
			x, y = len(line)*Pitch-1-x, Height-1-y
		}
		switch {
		case x < 0 || x >= len(line)*Pitch:
			return color.NRGBA{255, 255, 255, 255}
		case y < Height/2 && x%Pitch >= 3 && x%Pitch < Pitch-3:
			return inks[line[x/Pitch]]
		}
		return color.NRGBA{A: 255}
	}
	m := image.NewNRGBA(image.Rect(0, 0, Side, Side))
	sin, cos := math.Sincos(degrees * math.Pi / 180)
	for y := range Side {
		for x := range Side {
			dx, dy := float64(x-Side/2)+0.5, float64(y-Side/2)+0.5
			across := int(math.Floor(dx*cos+dy*sin)) + Side/2
			down := int(math.Floor(dy*cos-dx*sin)) + Side/2
			m.SetNRGBA(x, y, colourAt(across-64, down-64))
		}
	}
	return m
}
