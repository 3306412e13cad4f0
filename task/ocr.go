package task

import (
	"cmp"
	"context"
	"errors"
	"image"
	"math"
	"runtime"
	"slices"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/locate"
	"github.com/skiff/skiff/internal/media/picture"
	"github.com/skiff/skiff/internal/media/textline"
)

const (
	defaultDetector   = "hf:PaddlePaddle/PP-OCRv5_mobile_det"
	defaultRecognizer = "hf:PaddlePaddle/PP-OCRv5_mobile_rec"

	// A line that is read with less than leastConfidence is taken for something other than text.
	leastConfidence = 0.5
)

// OCRModels names models of the PP-OCR family, each in ONNX, Paddle or MNN form.
type OCRModels struct {
	// Detector finds lines. The default is PP-OCRv5_mobile_det, from the hub.
	Detector string
	// Classifier, if set, tells which lines are upside down. Without one, the
	// recogniser tells, by reading some both ways up.
	Classifier string
	// Recognizer reads a line. The default is PP-OCRv5_mobile_rec, from the hub.
	Recognizer string
	// Characters is the path of the recogniser's characters, one on each line or
	// in an inference.yml. By default they come from the model's metadata, or
	// else from the inference.yml beside it.
	Characters string
}

// Line is a line of text in an image.
type Line struct {
	Text string
	// Score is the mean probability of its characters, from 0.5 to 1.
	Score float64
	// Box has its corners, clockwise from the top left of the text as it is read.
	Box [4]image.Point
}

// OCR reads the text in images. It is safe for any number of goroutines.
type OCR struct {
	detector   *detector
	classifier *classifier // or nil
	recognizer *recognizer
	models     []*skiff.Model
	threads    int
}

// NewOCR loads the models, or for the zero OCRModels PP-OCRv5's mobile pair.
func NewOCR(ctx context.Context, models OCRModels, options ...Option) (*OCR, error) {
	o, err := locate.Apply(options)
	if err != nil {
		return nil, err
	}
	config, _ := engine.Configure(o.Model) // checked already
	// Lines are read at the same time. A run takes helpers while any core is free,
	// so under a lower limit each must keep to one thread.
	lineOptions := o.Model
	if config.Threads < runtime.GOMAXPROCS(0) {
		lineOptions = append(slices.Clone(o.Model), skiff.WithThreads(1))
	}
	r := &OCR{threads: min(config.Threads, runtime.GOMAXPROCS(0))}
	load := func(name, role string, options []skiff.Option, prepare func(*imageNetwork) error) error {
		network, err := loadImageNetwork(ctx, &o.Finder, name, role, options)
		if err != nil {
			return err
		}
		r.models = append(r.models, network.model)
		return network.blame(prepare(network))
	}
	err = load(cmp.Or(models.Detector, defaultDetector), "detector", o.Model, func(n *imageNetwork) (err error) {
		r.detector, err = newDetector(ctx, n)
		return err
	})
	if err == nil {
		err = load(cmp.Or(models.Recognizer, defaultRecognizer), "recogniser", lineOptions, func(n *imageNetwork) (err error) {
			r.recognizer, err = newRecognizer(ctx, n, models.Characters)
			return err
		})
	}
	if err == nil && models.Classifier != "" {
		err = load(models.Classifier, "classifier", lineOptions, func(n *imageNetwork) (err error) {
			r.classifier, err = newClassifier(ctx, n)
			return err
		})
	}
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// Read returns an image's lines in reading order, whichever way up it is.
// Transparency and the limit on pixels are as for [DecodeImage].
func (r *OCR) Read(ctx context.Context, m image.Image) ([]Line, error) {
	if m == nil {
		return nil, errors.New("the image is nil")
	}
	pixels, err := picture.From(m)
	if err != nil {
		return nil, err
	}
	page := textline.NewPage(pixels)
	boxes, err := r.detector.find(ctx, page, r.threads)
	if err != nil {
		return nil, err
	}
	readings, err := r.readAll(ctx, page, boxes)
	if err != nil {
		return nil, err
	}
	readings = slices.DeleteFunc(readings, func(x reading) bool { return x.text == "" || x.confidence < leastConfidence })
	boxes = boxes[:len(readings)]
	for i, x := range readings {
		boxes[i] = x.box
	}
	lines := make([]Line, len(readings))
	for i, at := range textline.Order(boxes) {
		lines[i] = Line{Text: readings[at].text, Score: readings[at].confidence}
		for j, p := range boxes[at].Corners() {
			inside := func(x float64, size int) int { return min(max(int(math.Round(x)), 0), size) }
			lines[i].Box[j] = m.Bounds().Min.Add(image.Pt(inside(p.X, page.Width), inside(p.Y, page.Height)))
		}
	}
	return lines, nil
}

// Close releases the models.
func (r *OCR) Close() (err error) {
	for _, model := range r.models {
		err = errors.Join(err, model.Close())
	}
	return err
}
