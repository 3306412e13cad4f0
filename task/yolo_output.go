package task

import (
	"errors"
	"fmt"
	"image"
	"math"
	"slices"

	"github.com/skiff/skiff/tensor"
)

// These limits are Ultralytics'. They also bound the time that suppression takes.
const mostCandidates, mostObjects = 30000, 300

// yoloLayout is how an output holds its boxes.
type yoloLayout struct {
	boxes, fields int
	// transposed has a row for each field, and not for each box.
	transposed bool
	// read makes an object of one box's fields.
	read func(fields []float32) (Object, error)
	// iou is the usual limit of suppression, or 0 if the model needs none.
	iou float64
}

// layoutOf tells the layouts apart by the number of boxes, which follows from the size of the input.
// The number of fields would not do: YOLOv5 with one class has six, as an end-to-end model does.
func (y *yolo) layoutOf(shape tensor.Shape, input image.Point) (yoloLayout, error) {
	const anchorsPerCell, endToEndFields = 3, 6
	if shape.Rank() != 3 || shape.At(0) != 1 {
		return yoloLayout{}, fmt.Errorf("want an output of one table of boxes, got [%v]", shape)
	}
	rows, columns := shape.At(1), shape.At(2)
	cells := cellCounts(input)
	isAnchored := columns > 5 && rows%anchorsPerCell == 0 && slices.Contains(cells, rows/anchorsPerCell)
	named := len(y.classes.Names)
	var layout yoloLayout
	var classes int
	switch {
	case columns == endToEndFields && (y.endToEnd || !isAnchored):
		return yoloLayout{boxes: rows, fields: columns, read: readChosen}, nil
	case isAnchored:
		layout, classes = yoloLayout{boxes: rows, fields: columns, read: readAnchored, iou: 0.45}, columns-5
	case rows > 4 && slices.Contains(cells, columns):
		layout = yoloLayout{boxes: columns, fields: rows, transposed: true, read: readAnchorFree, iou: 0.7}
		classes = rows - 4
	default:
		return layout, fmt.Errorf("its output of [%v] for %d×%d pixels is not YOLOv5's [1, boxes, 5+classes], "+
			"YOLOv8's [1, 4+classes, boxes] or an end-to-end [1, boxes, 6]", shape, input.X, input.Y)
	}
	if named > 0 && named != classes {
		return layout, fmt.Errorf("its output of [%v] has room for %d classes, but it names %d: "+
			"models for segmentation, pose or rotated boxes are not supported", shape, classes, named)
	}
	return layout, nil
}

// cellCounts returns how many cells a model may have in all, with two or more grids of strides from 4 to 128.
func cellCounts(input image.Point) (counts []int) {
	for finest := 4; finest <= 32; finest *= 2 {
		sum := 0
		for stride := finest; stride <= 128; stride *= 2 {
			sum += ((input.X + stride - 1) / stride) * ((input.Y + stride - 1) / stride)
			if stride > finest {
				counts = append(counts, sum)
			}
		}
	}
	return counts
}

// decode returns the objects whose scores exceed a threshold, with their boxes in the input's pixels.
func (l yoloLayout) decode(table []float32, threshold float64) (objects []Object, err error) {
	if slices.ContainsFunc(table, func(x float32) bool { return !isFinite(x) }) {
		return nil, errors.New("the model gave a number that is not finite")
	}
	column := make([]float32, l.fields)
	for box := range l.boxes {
		fields := table[box*l.fields:][:l.fields]
		if l.transposed {
			for i := range column {
				column[i] = table[i*l.boxes+box]
			}
			fields = column
		}
		object, err := l.read(fields)
		if err != nil {
			return nil, err
		}
		// Some slack is left for quantised models.
		if object.Score < -0.05 || object.Score > 1.05 {
			return nil, fmt.Errorf("the model gave the score %.3g, which is no probability: "+
				"models for segmentation, pose or rotated boxes, and raw logits, are not supported", object.Score)
		}
		if object.Score > threshold {
			object.Score = min(object.Score, 1)
			objects = append(objects, object)
		}
	}
	return objects, nil
}

// readAnchorFree takes a box about its centre, and the score of each class.
func readAnchorFree(fields []float32) (Object, error) { return likeliest(fields, fields[4:]), nil }

// readAnchored takes a box about its centre, the chance that it holds an object, and that of each class if so.
func readAnchored(fields []float32) (Object, error) {
	object := likeliest(fields, fields[5:])
	object.Score *= float64(fields[4])
	return object, nil
}

func likeliest(box, scores []float32) Object {
	best := 0
	for class, score := range scores {
		if score > scores[best] {
			best = class
		}
	}
	return Object{Class: best, Score: float64(scores[best]), Box: boxAbout(box)}
}

// readChosen takes a box's edges, its score and its class.
func readChosen(fields []float32) (Object, error) {
	class := float64(fields[5])
	if class != math.Trunc(class) || class < 0 || class > math.MaxInt32 {
		return Object{}, fmt.Errorf("want a class in the last of the output's six columns, got %.3g", class)
	}
	box := Box{float64(fields[0]), float64(fields[1]), float64(fields[2]), float64(fields[3])}
	return Object{Class: int(class), Score: float64(fields[4]), Box: box}, nil
}

// suppress is non-maximum suppression: it drops each box that overlaps a surer one of its class by more than a limit.
func suppress(candidates []Object, iou float64) (kept []Object) {
	for _, candidate := range surest(candidates, mostCandidates) {
		hides := func(o Object) bool { return o.Class == candidate.Class && o.Box.iou(candidate.Box) > iou }
		if len(kept) < mostObjects && !slices.ContainsFunc(kept, hides) {
			kept = append(kept, candidate)
		}
	}
	return kept
}

func (b Box) area() float64 { return max(b.Right-b.Left, 0) * max(b.Bottom-b.Top, 0) }

func (b Box) iou(o Box) float64 {
	shared := Box{max(b.Left, o.Left), max(b.Top, o.Top), min(b.Right, o.Right), min(b.Bottom, o.Bottom)}.area()
	if shared == 0 {
		return 0
	}
	return shared / (b.area() + o.area() - shared)
}
