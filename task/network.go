package task

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/locate"
	"github.com/skiff/skiff/internal/media/textline"
	"github.com/skiff/skiff/tensor"
)

// largestFixedSide bounds the input that a model's file may demand.
const largestFixedSide = 1 << 13

var (
	// signedLevels run from -1 to 1.
	signedLevels = levelsOf([]float64{0.5, 0.5, 0.5}, []float64{0.5, 0.5, 0.5}, true)
	imageNetMean = []float64{0.485, 0.456, 0.406}
	imageNetStd  = []float64{0.229, 0.224, 0.225}
)

func levelsOf(mean, std []float64, bgr bool) textline.Levels {
	l := textline.Levels{BGR: bgr}
	for c := range 3 {
		l.Scale[c] = float32(1 / (255 * std[c]))
		l.Offset[c] = float32(-mean[c] / std[c])
	}
	return l
}

// imageNetwork is a model from one image to one tensor.
type imageNetwork struct {
	model         *skiff.Model
	name, role    string
	input, output string
	width, height int // of the image, or 0 if that may vary
	settings      inferenceSettings
}

func loadImageNetwork(
	ctx context.Context, finder *locate.Finder, name, role string, options []skiff.Option,
) (*imageNetwork, error) {
	failed := func(err error) (*imageNetwork, error) { return nil, fmt.Errorf("the %s: %w", role, err) }
	site, err := finder.Find(name)
	if err != nil {
		return failed(err)
	}
	n := &imageNetwork{name: name, role: role}
	file, err := site.Companion(ctx, settingsFile)
	if err == nil {
		n.settings, err = readSettings(file)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return failed(err)
	}
	n.model, err = site.Load(ctx, options)
	if err != nil {
		return failed(err)
	}
	if err := n.findPorts(); err != nil {
		return nil, errors.Join(n.blame(err), n.model.Close())
	}
	return n, nil
}

// blame names the network in an error, unless that is nil.
func (n *imageNetwork) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the %s %s: %w", n.role, n.name, err)
}

func (n *imageNetwork) findPorts() error {
	inputs := slices.DeleteFunc(n.model.Inputs(), func(p skiff.Port) bool { return p.Optional })
	if len(inputs) != 1 || len(n.model.Outputs()) == 0 {
		return fmt.Errorf("want one input and an output, got %v and %v", inputs, n.model.Outputs())
	}
	port := inputs[0]
	fits := port.AnyRank
	if shape := port.Shape; shape.Rank() == 4 {
		n.height = max(shape.At(2), 0)
		n.width = max(shape.At(3), 0)
		takesColour := shape.At(1) < 0 || shape.At(1) == 3
		fits = shape.At(0) <= 1 && takesColour && max(n.height, n.width) <= largestFixedSide
	}
	if !fits || port.DType != tensor.Float32 {
		return fmt.Errorf("want an input of float32[1, 3, height, width], got %v", port)
	}
	n.input = port.Name
	n.output = n.model.Outputs()[0].Name
	return nil
}

func newCanvas(levels textline.Levels, width, height, used int) textline.Canvas {
	data := make([]float32, 3*width*height)
	return textline.Canvas{Levels: levels, Data: data, Width: width, Height: height, Used: used}
}

func (n *imageNetwork) run(ctx context.Context, c textline.Canvas) ([]float32, tensor.Shape, error) {
	input := tensor.Of(c.Data, 1, 3, c.Height, c.Width)
	outputs, err := n.model.Run(ctx, map[string]*tensor.Tensor{n.input: input})
	if err != nil {
		return nil, tensor.Shape{}, err
	}
	output := outputs[n.output]
	if !output.DType().IsFloat() {
		return nil, tensor.Shape{}, fmt.Errorf("want an output of probabilities, got %v", output.Meta())
	}
	return floats(output), output.Shape(), nil
}
