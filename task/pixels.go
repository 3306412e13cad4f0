package task

import (
	"fmt"
	"image"
	"math"

	"github.com/skiff/skiff/internal/media/picture"
	"github.com/skiff/skiff/tensor"
)

// frame returns the size that an image is scaled to, and the part of that which is
// kept. A crop may reach past the image.
func (p *preprocessor) frame(size image.Point) (image.Point, image.Rectangle, error) {
	if p.Resize {
		size = p.Size.scale(size)
	}
	part := image.Rectangle{Max: size}
	if p.Crop {
		kept := p.CropSize.point()
		part = image.Rectangle{Max: kept}.Add(image.Pt(p.margin(size.X-kept.X), p.margin(size.Y-kept.Y)))
	}
	switch {
	case size.X == 0 || size.Y == 0:
		return size, part, fmt.Errorf("the image is too thin: the model would scale it to %d×%d pixels", size.X, size.Y)
	case max(part.Dx(), part.Dy()) > largestFixedSide:
		return size, part, fmt.Errorf("the model would be given %d×%d pixels, but the limit is %d a side",
			part.Dx(), part.Dy(), largestFixedSide)
	case bool(p.Pad) && (part.Dx() > p.PadSize.Width || part.Dy() > p.PadSize.Height):
		return size, part, fmt.Errorf("%d×%d pixels do not fit in the model's pad_size of %d×%d",
			part.Dx(), part.Dy(), p.PadSize.Width, p.PadSize.Height)
	}
	return size, part, nil
}

// margin returns how much of an excess a crop takes from the start.
func (p *preprocessor) margin(excess int) int {
	if p.roundsMargin {
		return int(math.RoundToEven(float64(excess) / 2))
	}
	return excess / 2
}

// levels returns what rescaling and normalising multiply a channel by, and then add.
func (p *preprocessor) levels(channel int) (scale, offset float64) {
	scale = 1
	if p.Rescale {
		scale = p.Factor
	}
	if p.Normalize {
		return scale / p.Deviation[channel], -p.Mean[channel] / p.Deviation[channel]
	}
	return scale, 0
}

// pixels returns float32[1, 3, height, width]. What a crop has beyond the image is
// black, but padding is zeros, at the right and the bottom.
func (p *preprocessor) pixels(m picture.RGB) (*tensor.Tensor, error) {
	size, part, err := p.frame(m.Bounds().Size())
	if err != nil {
		return nil, err
	}
	seen := part.Intersect(image.Rectangle{Max: size})
	filter := p.Filter
	if !p.Resize {
		filter = picture.Nearest
	}
	if p.resizesAsTorch {
		m = m.ResizeAsTorch(size, seen, filter)
	} else {
		m = m.Resize(size, seen, filter)
	}

	out := part.Size()
	if p.Pad {
		out = p.PadSize.point()
	}
	margin := seen.Min.Sub(part.Min)
	data := make([]float32, 3*out.X*out.Y)
	for c := range 3 {
		scale, offset := p.levels(c)
		for y := range part.Dy() {
			row := data[(c*out.Y+y)*out.X:][:part.Dx()]
			for x := range row {
				level := 0.0
				if at := image.Pt(x, y).Sub(margin); at.In(m.Bounds()) {
					level = float64(m.Pix[3*(at.Y*m.Width+at.X)+c])
				}
				row[x] = float32(level*scale + offset)
			}
		}
	}
	return tensor.Of(data, 1, 3, out.Y, out.X), nil
}
