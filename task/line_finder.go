package task

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/media/textline"
	"github.com/skiff/skiff/tensor"
)

const (
	// sideStep divides each side of a detector's input.
	sideStep = 32
	// A small image is enlarged by up to mostEnlargement, until its short side is
	// shortSide or its long side is longSide.
	shortSide, longSide, mostEnlargement = 736, 1280, 3
	// detectedPixels bounds what the detector sees. Lines are still cut from the full image.
	detectedPixels = 4 << 20
	// An image with a side under stripSide may be cropped close to its text, and gets a margin.
	stripSide = 256
	// thinnestLine is in the detector's pixels, before unclipping.
	thinnestLine = 4
	mostLines    = 5000
)

// lineFinder is the detector of OCR, a DB network: it gives each pixel's probability of being in the core of a line.
type lineFinder struct {
	*imageNetwork
	levels                        textline.Levels
	threshold, leastScore, unclip float64
}

func newLineFinder(ctx context.Context, n *imageNetwork) (*lineFinder, error) {
	levels, badLevels := n.settings.levels(true)
	threshold, badThreshold := n.settings.numbers("PostProcess.thresh", 1, 0.3)
	leastScore, badScore := n.settings.numbers("PostProcess.box_thresh", 1, 0.5)
	unclip, badUnclip := n.settings.numbers("PostProcess.unclip_ratio", 10, 1.6)
	if err := errors.Join(badLevels, badThreshold, badScore, badUnclip); err != nil {
		return nil, err
	}
	d := &lineFinder{n, levels, threshold[0], leastScore[0], unclip[0]}
	_, width, height := d.frame(1, 1)
	_, err := d.probabilities(ctx, newCanvas(levels, width, height, width))
	return d, err
}

// frame returns the part of the paper that the detector sees, and the size that
// it sees it at. The image is in its middle, and is padded rather than stretched.
func (d *lineFinder) frame(imageWidth, imageHeight int) (frame textline.Box, width, height int) {
	w, h := float64(imageWidth), float64(imageHeight)
	scale := max(1, min(shortSide/min(w, h), longSide/max(w, h), mostEnlargement))
	scale = min(scale, math.Sqrt(detectedPixels/(w*h)), detectedPixels/(2*sideStep*max(w, h)))
	if d.width > 0 {
		scale = min(scale, float64(d.width)/w)
	}
	if d.height > 0 {
		scale = min(scale, float64(d.height)/h)
	}
	margin := 0.0
	if min(w, h) < stripSide {
		margin = sideStep
	}
	// fit keeps to whole pixels, so that an image at its own size is not blurred.
	fit := func(length float64, fixed int) (side int, middle float64) {
		side = fixed
		if side == 0 {
			scaled := max(math.Round(length*scale), 1)
			side = sideStep * int(math.Ceil((scaled+margin)/sideStep))
		}
		before := math.Floor(max(float64(side)-length*scale, 0) / 2)
		return side, (float64(side)/2 - before) / scale
	}
	width, frame.Center.X = fit(w, d.width)
	height, frame.Center.Y = fit(h, d.height)
	frame.Along.X = 1
	frame.Width = float64(width) / scale
	frame.Height = float64(height) / scale
	return frame, width, height
}

func (d *lineFinder) probabilities(ctx context.Context, c textline.Canvas) ([]float32, error) {
	values, shape, err := d.run(ctx, c)
	if want := tensor.ShapeOf(1, 1, c.Height, c.Width); err == nil && shape != want {
		return nil, fmt.Errorf("it does not detect text: want an output of [%v], got [%v]", want, shape)
	}
	return values, err
}

// find returns the boxes of a page's lines, facing any way.
func (d *lineFinder) find(ctx context.Context, page *textline.Page, threads int) ([]textline.Box, error) {
	frame, width, height := d.frame(page.Width, page.Height)
	canvas := newCanvas(d.levels, width, height, width)
	err := forEach(ctx, threads, threads, func(_ context.Context, part int) error {
		from, to := parallel.Share(height, threads, part)
		page.Crop(canvas, frame, from, to)
		return nil
	})
	if err != nil {
		return nil, err
	}
	values, err := d.probabilities(ctx, canvas)
	if err != nil {
		return nil, d.blame(err)
	}
	var boxes []textline.Box
	for _, region := range textline.Regions(values, width, float32(d.threshold)) {
		if region.Score >= d.leastScore && min(region.Width, region.Height) >= thinnestLine {
			boxes = append(boxes, region.Unclipped(d.unclip).Within(frame, width))
		}
	}
	if len(boxes) > mostLines {
		return nil, fmt.Errorf("the image seems to have %d lines, but the limit is %d: cut it into parts",
			len(boxes), mostLines)
	}
	return boxes, nil
}
