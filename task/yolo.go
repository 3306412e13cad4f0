package task

import (
	"cmp"
	"context"
	"encoding/json"
	"image"
	"slices"
	"strings"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/media/picture"
	"github.com/skiff/skiff/tensor"
)

// yolo is a model as Ultralytics and YOLOv5 export them: from one letterboxed image to one table of boxes.
type yolo struct {
	model   *skiff.Model
	input   skiff.Port
	output  string
	classes classes
	// size is that of the input, or the most that it is if stride is set.
	size image.Point
	// stride divides the sides of an input that may vary, and is otherwise 0.
	stride int
	// endToEnd is whether the metadata says that the model chooses among its boxes itself.
	endToEnd bool
}

func (s *settingsReader) yolo(model *skiff.Model) *yolo {
	notes := model.Metadata()
	s.refuseOtherYOLOTasks(notes, model.Outputs())
	inputs := slices.DeleteFunc(model.Inputs(), func(p skiff.Port) bool { return p.Optional })
	outputs := model.Outputs()
	if len(inputs) != 1 || !takesOneImage(inputs[0]) || len(outputs) == 0 || !mayBeTable(outputs[0]) {
		s.failf("it does not detect objects: want DETR's outputs logits and %s, or YOLO's from one input of "+
			"float32[1, 3, height, width] to one table of boxes, got %v to %v", boxesOutput, inputs, outputs)
		return nil
	}
	y := &yolo{model: model, input: inputs[0], output: outputs[0].Name}
	y.endToEnd = notes["end2end"] == "True" || strings.Contains(notes["args"], "'nms': True")
	y.size, y.stride = s.yoloSize(y.input.Shape, notes)
	y.classes = s.yoloClasses(notes)
	if shape := outputs[0].Shape; s.err == nil && y.stride == 0 && isKnownTable(shape) {
		if _, err := y.layoutOf(shape.With(0, 1), y.size); err != nil {
			s.refusef("%w", err)
		}
	}
	return y
}

func takesOneImage(p skiff.Port) bool {
	return p.DType.IsFloat() && p.Shape.Rank() == 4 && p.Shape.At(0) <= 1 && p.Shape.At(1) == 3
}

func mayBeTable(p skiff.Port) bool { return p.DType.IsFloat() && (p.AnyRank || p.Shape.Rank() == 3) }

// refuseOtherYOLOTasks is needed because their outputs could pass for those of a detector with more classes.
func (s *settingsReader) refuseOtherYOLOTasks(notes map[string]string, outputs []skiff.Port) {
	hasMasks := len(outputs) == 2 && outputs[1].Shape.Rank() == 4
	kind := ""
	switch task := notes["task"]; {
	case task == "segment", hasMasks && outputs[0].Shape.Rank() == 3:
		kind = "segmentation"
	case task == "pose", notes["kpt_shape"] != "":
		kind = "pose"
	case task == "obb":
		kind = "rotated boxes (obb)"
	case task != "" && task != "detect":
		kind = task
	case notes["head"] == "RTDETRDecoder", strings.Contains(strings.ToLower(notes["description"]), "detr"):
		s.refusef("Ultralytics' export of RT-DETR is not supported: use transformers' checkpoint of it")
	}
	if kind != "" {
		s.refusef("it is a YOLO model for %.40s, and only those for detection are supported", kind)
	}
}

// yoloSize takes what the input leaves open from the metadata, or else from Ultralytics' defaults.
func (s *settingsReader) yoloSize(input tensor.Shape, notes map[string]string) (size image.Point, stride int) {
	size = image.Pt(input.At(3), input.At(2))
	if size.X < 0 || size.Y < 0 {
		var sides [2]int
		err := json.Unmarshal([]byte(cmp.Or(notes["imgsz"], "[640, 640]")), &sides)
		err = cmp.Or(err, json.Unmarshal([]byte(cmp.Or(notes["stride"], "32")), &stride))
		if err != nil || !isSide(stride) {
			s.failf("its metadata has the imgsz %.40q and the stride %.40q, want the like of [640, 640] and 32",
				notes["imgsz"], notes["stride"])
		}
		size = image.Pt(sides[1], sides[0])
	}
	if !isSide(size.X) || !isSide(size.Y) {
		s.failf("its input is %d×%d pixels, want 1 to %d a side", size.X, size.Y, largestFixedSide)
	}
	return size, stride
}

func (s *settingsReader) yoloClasses(notes map[string]string) classes {
	if notes["names"] == "" {
		return s.classes()
	}
	names, err := parseClassNames(notes["names"])
	if err != nil {
		s.failf("the names in its metadata: %w", err)
	}
	return classes{Names: names}
}

func (y *yolo) find(ctx context.Context, m picture.RGB, options DetectOptions) ([]Object, error) {
	frame := newLetterbox(m.Bounds().Size(), y.size, y.stride)
	pixels := castTo(y.input.DType, frame.pixels(m))
	outputs, err := y.model.Run(ctx, map[string]*tensor.Tensor{y.input.Name: pixels})
	if err != nil {
		return nil, err
	}
	table := outputs[y.output]
	layout, err := y.layoutOf(table.Shape(), frame.canvas)
	if err != nil {
		return nil, err
	}
	if layout.iou == 0 && options.IoU != nil {
		return nil, errNoSuppression
	}
	objects, err := layout.decode(floats(table), *cmp.Or(options.Threshold, new(0.25)))
	if err != nil {
		return nil, err
	}
	if layout.iou > 0 {
		objects = suppress(objects, *cmp.Or(options.IoU, &layout.iou))
	}
	for i, object := range objects {
		objects[i].Label = y.classes.name(object.Class)
		objects[i].Box = frame.inImage(object.Box)
	}
	return objects, nil
}

func isKnownTable(shape tensor.Shape) bool {
	return shape.Rank() == 3 && shape.At(1) > 0 && shape.At(2) > 0
}
