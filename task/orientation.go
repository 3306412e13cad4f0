package task

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/skiff/skiff/internal/media/textline"
	"github.com/skiff/skiff/tensor"
)

const (
	// A page's way up is judged by the middles of its voters longest lines, each
	// at most voterAspect times as wide as high.
	voters, voterAspect = 3, 6.5
	// A line that is read with sureConfidence is not tried another way up.
	sureConfidence = 0.9
	// A box across the page's lines is a line of its own from tallAspect, and may
	// be one narrow letter up to letterAspect.
	tallAspect, letterAspect = 1.5, 2.5
	// classifiedWidth is for PP-OCR's v2 classifier, whose file may not say.
	classifiedWidth = 192
)

// evidence grows with the number of characters as well as their confidence,
// since a line the wrong way up may give a few that are sure.
func (x reading) evidence() float64 {
	return float64(x.characters) * max(x.confidence-leastConfidence, 0)
}

func (x reading) isSure() bool {
	return x.confidence >= sureConfidence && float64(x.characters) >= x.box.Width/x.box.Height/2
}

// beats wants a clear lead, since 6 upside down is a good 9.
func (x reading) beats(earlier reading) bool { return x.evidence() > 1.25*earlier.evidence() }

// readAll reads each box the way up that the classifier, or else the page,
// suggests, and then other ways while it is unsure.
func (r *OCR) readAll(ctx context.Context, page *textline.Page, boxes []textline.Box) ([]reading, error) {
	axis := textline.Axis(boxes)
	for i, b := range boxes {
		boxes[i] = b.Facing(axis)
	}
	// With the longest first, the workers end together.
	slices.SortStableFunc(boxes, func(a, b textline.Box) int { return cmp.Compare(b.Width/b.Height, a.Width/a.Height) })
	pageTurn := 0
	if r.classifier == nil {
		var err error
		pageTurn, err = r.vote(ctx, page, boxes[:min(len(boxes), voters)])
		if err != nil {
			return nil, err
		}
	}
	readings := make([]reading, len(boxes))
	return readings, forEach(ctx, len(boxes), r.threads, func(ctx context.Context, i int) (err error) {
		readings[i], err = r.readLine(ctx, page, boxes[i].Turned(pageTurn))
		return err
	})
}

// vote returns the quarter turns, 0 or 2, at which boxes read best.
func (r *OCR) vote(ctx context.Context, page *textline.Page, boxes []textline.Box) (int, error) {
	readings := make([]reading, 2*len(boxes))
	err := forEach(ctx, len(readings), r.threads, func(ctx context.Context, i int) (err error) {
		middle := boxes[i/2].Turned(i % 2 * 2)
		middle.Width = min(middle.Width, voterAspect*middle.Height)
		readings[i], err = r.recognizer.read(ctx, page, middle)
		return err
	})
	var evidence [2]float64
	for i, x := range readings {
		evidence[i%2] += x.evidence()
	}
	if evidence[1] > 1.1*evidence[0] {
		return 2, err
	}
	return 0, err
}

func (r *OCR) readLine(ctx context.Context, page *textline.Page, box textline.Box) (best reading, err error) {
	turns := []int{0, 2}
	switch {
	case box.Height >= letterAspect*box.Width:
		box = box.Turned(1)
	case box.Height >= tallAspect*box.Width:
		turns = []int{0, 1, 3, 2}
	}
	if r.classifier != nil {
		turn, err := r.classifier.turn(ctx, page, box)
		if err != nil {
			return best, err
		}
		box = box.Turned(turn)
	}
	for i, turn := range turns {
		x, err := r.recognizer.read(ctx, page, box.Turned(turn))
		if err != nil {
			return best, err
		}
		if i == 0 || x.beats(best) {
			best = x
		}
		if best.isSure() {
			break
		}
	}
	return best, nil
}

// classifier gives the probabilities that a line is upright and upside down.
type classifier struct {
	*imageNetwork
	levels    textline.Levels
	stretches bool // a short line fills the input, and is not padded
}

// newClassifier knows two kinds: PP-OCR's v2, and PP-LCNet, which takes 160×80.
func newClassifier(ctx context.Context, n *imageNetwork) (*classifier, error) {
	c := &classifier{imageNetwork: n, levels: signedLevels}
	size, err := n.settings.numbers("ResizeImage.size", largestFixedSide, 0, 0)
	if err != nil {
		return nil, err
	}
	c.stretches = size[0] >= 1 || n.width == 160 && n.height == 80
	if c.stretches {
		c.levels, err = n.settings.levels(false)
		if err != nil {
			return nil, err
		}
	}
	n.width = cmp.Or(n.width, int(size[0]), classifiedWidth)
	n.height = cmp.Or(n.height, int(size[1]), lineHeight)
	_, err = c.upsideDown(ctx, newCanvas(c.levels, n.width, n.height, n.width))
	return c, err
}

func (c *classifier) upsideDown(ctx context.Context, canvas textline.Canvas) (float32, error) {
	values, shape, err := c.run(ctx, canvas)
	if err != nil {
		return 0, err
	}
	if shape != tensor.ShapeOf(1, 2) {
		return 0, fmt.Errorf("it does not tell a line's way up: want an output of [1, 2], got [%v]", shape)
	}
	return values[1], nil
}

// turn returns the quarter turns, 0 or 2, that make a box upright.
func (c *classifier) turn(ctx context.Context, page *textline.Page, box textline.Box) (int, error) {
	used := c.width
	if !c.stretches {
		used = fitted(box, c.height, c.width)
	}
	// A long line would be squeezed past telling, so only its middle is shown.
	box.Width = min(box.Width, voterAspect*box.Height)
	canvas := newCanvas(c.levels, c.width, c.height, used)
	page.Crop(canvas, box, 0, c.height)
	p, err := c.upsideDown(ctx, canvas)
	if p > sureConfidence {
		return 2, nil
	}
	return 0, c.blame(err)
}
