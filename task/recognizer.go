package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/locate"
	"github.com/skiff/skiff/internal/media/textline"
)

const (
	lineHeight = 48
	// A line is padded to narrowestLine, as in training, or squeezed to widestLine.
	narrowestLine, widestLine = 320, 8000
	// columnWidth is the pixels for each column of the output.
	columnWidth = 8
)

// recognizer is a CTC network: it gives each character's probability in each
// narrow column of a line.
type recognizer struct {
	*imageNetwork
	classes []string // the first is the blank
}

// reading is what a box says, when read the way that it faces.
type reading struct {
	box        textline.Box
	text       string
	characters int
	confidence float64
}

func newRecognizer(ctx context.Context, n *imageNetwork, characters locate.File) (*recognizer, error) {
	shape, err := n.settings.numbers("RecResizeImg.image_shape", largestFixedSide, 3, lineHeight, narrowestLine)
	if err != nil {
		return nil, err
	}
	n.height = cmp.Or(n.height, int(shape[1]), lineHeight)
	width := cmp.Or(n.width, narrowestLine)
	values, got, err := n.run(ctx, newCanvas(signedLevels, width, n.height, width))
	if err != nil {
		return nil, err
	}
	if got.Rank() != 3 || got.At(0) != 1 || len(values) == 0 {
		return nil, fmt.Errorf("it does not recognise text: want an output of [1, columns, characters], got [%v]", got)
	}
	count := got.At(2)
	sum := 0.0
	for _, p := range values[:count] {
		sum += math.Abs(float64(p))
	}
	if !(math.Abs(sum-1) < 0.05) {
		return nil, errors.New("its outputs are not probabilities: export it with its softmax")
	}
	classes, err := findClasses(n, characters, count)
	if err != nil {
		return nil, err
	}
	return &recognizer{n, classes}, nil
}

// fitted returns a box's width at some height, within a limit.
func fitted(b textline.Box, height, limit int) int {
	return int(min(math.Ceil(float64(height)*b.Width/b.Height), float64(limit)))
}

// read takes one line at a time: a batch is no faster, and would need padding.
func (r *recognizer) read(ctx context.Context, page *textline.Page, box textline.Box) (reading, error) {
	used := fitted(box, r.height, cmp.Or(r.width, widestLine))
	padded := max(generic.RoundUp(used, columnWidth), narrowestLine)
	width := cmp.Or(r.width, padded)
	canvas := newCanvas(signedLevels, width, r.height, used)
	page.Crop(canvas, box, 0, r.height)
	values, shape, err := r.run(ctx, canvas)
	if err == nil && (shape.Rank() != 3 || shape.At(2) != len(r.classes)) {
		err = fmt.Errorf("want an output of [1, columns, %d], got [%v]", len(r.classes), shape)
	}
	if err != nil {
		return reading{}, r.blame(err)
	}
	x := decodeCTC(values, r.classes)
	x.box = box
	return x, nil
}

// decodeCTC takes each column's likeliest class, merges repeats and drops blanks.
func decodeCTC(probabilities []float32, classes []string) (x reading) {
	var text strings.Builder
	previous := 0
	for column := range slices.Chunk(probabilities, len(classes)) {
		best, most := 0, column[0]
		for i := 1; i < len(column) && most <= 0.5; i++ { // nothing can beat a half
			if column[i] > most {
				best, most = i, column[i]
			}
		}
		if best != 0 && best != previous {
			text.WriteString(classes[best])
			x.characters++
			x.confidence += min(float64(most), 1)
		}
		previous = best
	}
	x.text = strings.TrimSpace(text.String())
	x.confidence /= float64(max(x.characters, 1))
	return x
}
