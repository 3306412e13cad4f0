package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"io/fs"
	"slices"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/media/picture"
	"github.com/skiff/skiff/tensor"
)

const (
	boxesOutput    = "pred_boxes"
	pixelMaskInput = "pixel_mask"
)

// queryDetector is a model of DETR's kind. Each of its queries gives the logits of the classes, and a box.
type queryDetector struct {
	model        *skiff.Model
	classes      classes
	preprocessor preprocessor
	// scoresApart has each class scored by a sigmoid. Otherwise they compete, and the last is that of no object.
	scoresApart bool
}

func (s *settingsReader) queryDetector(model *skiff.Model) *queryDetector {
	d := &queryDetector{model: model, classes: s.classes()}
	var config struct {
		FocalLoss *bool `json:"use_focal_loss"`
	}
	s.read("config.json", &config, true)
	switch d.classes.ModelType {
	case "detr":
	case "rt_detr", "rt_detr_v2":
		d.scoresApart = true
		if config.FocalLoss != nil && !*config.FocalLoss {
			s.refusef("config.json: the setting use_focal_loss = false is not supported")
		}
	default:
		s.refusef("the architecture %.60q is not one of those that detect objects here: detr, rt_detr, rt_detr_v2",
			d.classes.ModelType)
	}
	d.preprocessor = s.preprocessor(d.classes.ModelType)
	if errors.Is(s.err, fs.ErrNotExist) {
		s.err = fmt.Errorf("%s needs a config.json and a %s with it: %w", s.site, preprocessorFile, s.err)
	}
	pixels, _ := portNamed(model.Inputs(), pixelInput)
	if _, hasLogits := portNamed(model.Outputs(), "logits"); !hasLogits || !pixels.DType.IsFloat() {
		s.failf("want the input %s and the output logits, got %v and %v", pixelInput, model.Inputs(), model.Outputs())
	}
	return d
}

func (d *queryDetector) find(ctx context.Context, m picture.RGB, options DetectOptions) ([]Object, error) {
	size := m.Bounds().Size()
	scaled, part, err := d.preprocessor.frame(size)
	if err != nil {
		return nil, err
	}
	pixels, err := d.preprocessor.pixels(m)
	if err != nil {
		return nil, err
	}
	canvas := image.Pt(pixels.Shape().At(3), pixels.Shape().At(2))
	port, _ := portNamed(d.model.Inputs(), pixelInput)
	inputs := map[string]*tensor.Tensor{pixelInput: castTo(port.DType, pixels)}
	if port, takesMask := portNamed(d.model.Inputs(), pixelMaskInput); takesMask {
		inputs[pixelMaskInput], err = pixelMask(port, canvas, part.Size())
		if err != nil {
			return nil, err
		}
	}
	outputs, err := d.model.Run(ctx, inputs)
	if err != nil {
		return nil, err
	}
	objects, err := d.decode(outputs["logits"], outputs[boxesOutput], *cmp.Or(options.Threshold, new(0.5)))
	// A box is in shares of all that the model saw, with any padding, as transformers' processors have it in training.
	for i, object := range objects {
		box := object.Box.scaled(float64(canvas.X), float64(canvas.Y)).moved(part.Min)
		objects[i].Box = box.scaled(float64(size.X)/float64(scaled.X), float64(size.Y)/float64(scaled.Y))
	}
	return objects, err
}

// pixelMask has 1 for the part of a canvas that is no padding. Some exports fix its size, and scale it themselves.
func pixelMask(port skiff.Port, canvas, used image.Point) (*tensor.Tensor, error) {
	size := canvas
	if port.Shape.Rank() == 3 && port.Shape.At(1) > 0 && port.Shape.At(2) > 0 {
		size = image.Pt(port.Shape.At(2), port.Shape.At(1))
	}
	if !isSide(size.X) || !isSide(size.Y) || !port.DType.IsInteger() && !port.DType.IsFloat() {
		return nil, fmt.Errorf("want a mask of numbers, of up to %d a side, got the input %v", largestFixedSide, port)
	}
	mask := make([]int64, size.X*size.Y)
	for y := range size.Y * used.Y / canvas.Y {
		for x := range size.X * used.X / canvas.X {
			mask[y*size.X+x] = 1
		}
	}
	return castTo(port.DType, tensor.Of(mask, 1, size.Y, size.X)), nil
}

// decode returns at most as many objects as there are queries, with boxes in shares of the model's input.
func (d *queryDetector) decode(logits, boxes *tensor.Tensor, threshold float64) (objects []Object, err error) {
	shape := logits.Shape()
	isShaped := shape.Rank() == 3 && shape.At(0) == 1 && boxes.Shape() == shape.With(2, 4)
	if !isShaped || shape.Size() == 0 || !logits.DType().IsFloat() || !boxes.DType().IsFloat() {
		return nil, fmt.Errorf("want logits and a box for each query, got %v and %v", logits.Meta(), boxes.Meta())
	}
	queries, width := shape.At(1), shape.At(2)
	labels := width
	if !d.scoresApart {
		labels--
	}
	if labels == 0 || len(d.classes.Names) > 0 && len(d.classes.Names) != labels {
		return nil, fmt.Errorf("the model has %d classes, but its config.json has %d", labels, len(d.classes.Names))
	}
	allLogits, allBoxes := floats(logits), floats(boxes)
	if err := cmp.Or(checkFinite(allLogits), checkFinite(allBoxes)); err != nil {
		return nil, err
	}
	for query := range queries {
		row, box := allLogits[query*width:][:width], allBoxes[4*query:]
		offer := func(class int, score float64) {
			if score > threshold {
				objects = append(objects, Object{d.classes.name(class), class, score, boxAbout(box)})
			}
		}
		if !d.scoresApart {
			best := slices.Index(row, slices.Max(row[:labels]))
			offer(best, softmax(row)[best])
			continue
		}
		for class, logit := range row {
			offer(class, sigmoid(float64(logit)))
		}
	}
	return surest(objects, queries), nil
}
