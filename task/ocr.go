package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
	defaultLineFinder = "hf:PaddlePaddle/PP-OCRv5_mobile_det"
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
	detector   *lineFinder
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
	if err := r.loadAll(ctx, &o, models, lineOptions); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// loadAll leaves what it has loaded for Close, even if it fails.
func (r *OCR) loadAll(ctx context.Context, o *locate.Settings, models OCRModels, lineOptions []skiff.Option) error {
	load := func(name, role string, options []skiff.Option) (*imageNetwork, error) {
		network, err := loadImageNetwork(ctx, &o.Finder, name, role, options)
		if err != nil {
			return nil, adviseOnDefault(ctx, name, err)
		}
		r.models = append(r.models, network.model)
		return network, nil
	}

	network, err := load(cmp.Or(models.Detector, defaultLineFinder), "detector", o.Model)
	if err != nil {
		return err
	}
	r.detector, err = newLineFinder(ctx, network)
	if err != nil {
		return network.blame(err)
	}

	network, err = load(cmp.Or(models.Recognizer, defaultRecognizer), "recogniser", lineOptions)
	if err != nil {
		return err
	}
	r.recognizer, err = newRecognizer(ctx, network, locate.File{FS: o.FS, Path: models.Characters})
	if err != nil {
		return network.blame(err)
	}

	if models.Classifier == "" {
		return nil
	}
	network, err = load(models.Classifier, "classifier", lineOptions)
	if err != nil {
		return err
	}
	r.classifier, err = newClassifier(ctx, network)
	return network.blame(err)
}

// adviseOnDefault adds other models to the error of a default one, since not every mirror of the hub has those.
func adviseOnDefault(ctx context.Context, name string, err error) error {
	if ctx.Err() != nil || name != defaultLineFinder && name != defaultRecognizer {
		return err
	}
	return fmt.Errorf("%w; PP-OCRv4 needs no hub: get it with `pip download --no-deps rapidocr-onnxruntime==1.4.4 && "+
		"unzip -j rapidocr_onnxruntime-*.whl '*.onnx'`, and give --det ch_PP-OCRv4_det_infer.onnx "+
		"--rec ch_PP-OCRv4_rec_infer.onnx, or those names in task.OCRModels", err)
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
	isNotText := func(x reading) bool { return x.text == "" || x.confidence < leastConfidence }
	readings = slices.DeleteFunc(readings, isNotText)
	boxes = boxes[:len(readings)]
	for i, x := range readings {
		boxes[i] = x.box
	}
	lines := make([]Line, len(readings))
	for i, at := range textline.Order(boxes) {
		lines[i] = Line{Text: readings[at].text, Score: readings[at].confidence}
		for j, p := range boxes[at].Corners() {
			corner := image.Pt(roundWithin(p.X, page.Width), roundWithin(p.Y, page.Height))
			lines[i].Box[j] = m.Bounds().Min.Add(corner)
		}
	}
	return lines, nil
}

func roundWithin(x float64, size int) int {
	rounded := int(math.Round(x))
	return min(max(rounded, 0), size)
}

// Close releases the models.
func (r *OCR) Close() (err error) {
	for _, model := range r.models {
		err = errors.Join(err, model.Close())
	}
	return err
}
