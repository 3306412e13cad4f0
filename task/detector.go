package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"math"
	"slices"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/locate"
	"github.com/skiff/skiff/internal/media/picture"
	"github.com/skiff/skiff/tensor"
)

const defaultDetector = "hf:facebook/detr-resnet-50"

// Object is something that was found in an image.
type Object struct {
	Label string
	// Class is the model's number for the label.
	Class int
	// Score is how sure the model is, from 0 to 1.
	Score float64
	Box   Box
}

// Box is an upright rectangle in an image's pixels. That of a DETR model may reach a little past the image.
type Box struct{ Left, Top, Right, Bottom float64 }

// Rectangle returns the box rounded to whole pixels, as for cropping.
func (b Box) Rectangle() image.Rectangle {
	round := func(x float64) int { return int(math.Round(x)) }
	return image.Rect(round(b.Left), round(b.Top), round(b.Right), round(b.Bottom))
}

// boxAbout takes the x and the y of a centre, a width and a height.
func boxAbout(numbers []float32) Box {
	x, y, width, height := float64(numbers[0]), float64(numbers[1]), float64(numbers[2]), float64(numbers[3])
	return Box{x - width/2, y - height/2, x + width/2, y + height/2}
}

func (b Box) scaled(x, y float64) Box { return Box{b.Left * x, b.Top * y, b.Right * x, b.Bottom * y} }

func (b Box) moved(by image.Point) Box {
	x, y := float64(by.X), float64(by.Y)
	return Box{b.Left + x, b.Top + y, b.Right + x, b.Bottom + y}
}

// DetectOptions say which objects are kept. A field that is nil has the default of the model's own library.
type DetectOptions struct {
	// Threshold is the score to exceed, from 0 to 1. The default is 0.5 for DETR and RT-DETR, and 0.25 for YOLO.
	Threshold *float64
	// IoU is the intersection over union above which a better box of the same class suppresses one. The default is
	// 0.45 for YOLOv5's layout and 0.7 for YOLOv8's. Other models need no suppression, and refuse it.
	IoU *float64
}

func (o DetectOptions) check() error {
	isShare := func(x *float64) bool { return x == nil || *x >= 0 && *x <= 1 }
	switch {
	case !isShare(o.Threshold):
		return fmt.Errorf("the threshold is %v, want 0 to 1", *o.Threshold)
	case !isShare(o.IoU):
		return fmt.Errorf("the IoU is %v, want 0 to 1", *o.IoU)
	}
	return nil
}

var errNoSuppression = errors.New("this model's boxes need no non-maximum suppression, so an IoU does not apply")

// Detector finds objects in images. It is safe for any number of goroutines.
type Detector struct {
	model   *skiff.Model
	finder  objectFinder
	options DetectOptions
}

// objectFinder is how one family of models is run. It gives objects in any order.
type objectFinder interface {
	find(ctx context.Context, m picture.RGB, options DetectOptions) ([]Object, error)
}

// NewDetector loads a DETR or RT-DETR model as transformers saves or exports it, or a YOLO model's ONNX export.
// For "" it is DETR with ResNet-50 from the hub, which knows COCO's 80 kinds of object.
func NewDetector(ctx context.Context, model string, options ...Option) (*Detector, error) {
	site, o, err := locate.With(ctx, cmp.Or(model, defaultDetector), options)
	if err != nil {
		return nil, err
	}
	d := &Detector{}
	d.model, err = site.Load(ctx, o.Model)
	if err != nil {
		return nil, err
	}
	files := &settingsReader{ctx: ctx, site: site}
	if _, hasQueries := portNamed(d.model.Outputs(), boxesOutput); hasQueries {
		d.finder = files.queryDetector(d.model)
	} else {
		d.finder = files.yolo(d.model)
	}
	if files.err != nil {
		return nil, errors.Join(files.err, d.model.Close())
	}
	return d, nil
}

// With returns a detector that has other options. The two share one model, so closing either closes both.
func (d *Detector) With(options DetectOptions) (*Detector, error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	if _, hasQueries := d.finder.(*queryDetector); hasQueries && options.IoU != nil {
		return nil, errNoSuppression
	}
	return &Detector{d.model, d.finder, options}, nil
}

// Detect returns the objects in an image, the surest first. [DecodeImage] reads one from a file.
func (d *Detector) Detect(ctx context.Context, m image.Image) ([]Object, error) {
	if m == nil {
		return nil, errors.New("the image is nil")
	}
	rgb, err := picture.From(m)
	if err != nil {
		return nil, err
	}
	objects, err := d.finder.find(ctx, rgb, d.options)
	if err != nil {
		return nil, err
	}
	for i := range objects {
		objects[i].Box = objects[i].Box.moved(m.Bounds().Min)
	}
	return surest(objects, len(objects)), nil
}

// Close releases the model.
func (d *Detector) Close() error { return d.model.Close() }

// surest sorts objects, and returns up to some number of them.
func surest(objects []Object, most int) []Object {
	slices.SortStableFunc(objects, func(a, b Object) int { return cmp.Compare(b.Score, a.Score) })
	return objects[:min(most, len(objects))]
}

func portNamed(ports []skiff.Port, name string) (skiff.Port, bool) {
	at := slices.IndexFunc(ports, func(p skiff.Port) bool { return p.Name == name })
	if at < 0 {
		return skiff.Port{}, false
	}
	return ports[at], true
}

// castTo converts a tensor of numbers, as for an export that takes its pixels in float16.
func castTo(dtype tensor.DType, t *tensor.Tensor) *tensor.Tensor {
	if t.DType() == dtype {
		return t
	}
	array := graph.FromTensor(t)
	converted := tensor.Zeros(dtype, t.Shape().Dims()...)
	graph.Narrow(converted.Bytes(), dtype, graph.Values[float64](&array))
	return converted
}
