package task

import (
	"image"
	"math"
	"slices"

	"github.com/skiff/skiff/internal/media/picture"
	"github.com/skiff/skiff/tensor"
)

// letterboxGrey is the level of the bars that YOLO models are trained with.
const letterboxGrey = 114

// letterbox is an image scaled to fit a canvas, in the middle of it.
type letterbox struct {
	original, canvas image.Point
	part             image.Rectangle // of the canvas
}

// newLetterbox fits an image into a size. With a stride, the bars are no wider than makes the sides multiples of it.
func newLetterbox(original, size image.Point, stride int) letterbox {
	scale := min(float64(size.X)/float64(original.X), float64(size.Y)/float64(original.Y))
	fit := func(length int) int { return max(int(math.RoundToEven(float64(length)*scale)), 1) }
	scaled := image.Pt(fit(original.X), fit(original.Y))
	bars := size.Sub(scaled)
	if stride > 0 {
		bars = image.Pt(bars.X%stride, bars.Y%stride)
	}
	return letterbox{original, scaled.Add(bars), image.Rectangle{Max: scaled}.Add(bars.Div(2))}
}

// neighbours are the two pixels about a point on one axis, and how far it is from the first to the second.
type neighbours struct {
	first, second int
	past          float32
}

func neighboursAlong(inputs, outputs int) []neighbours {
	all := make([]neighbours, outputs)
	for i := range all {
		at := max((float64(i)+0.5)*float64(inputs)/float64(outputs)-0.5, 0)
		first := int(at)
		all[i] = neighbours{first, min(first+1, inputs-1), float32(at - float64(first))}
	}
	return all
}

func (n neighbours) blend(first, second float32) float32 { return first + (second-first)*n.past }

// pixels returns float32[1, 3, height, width], from 0 to 1. It blends only four pixels however far it shrinks,
// as OpenCV does when these models are trained. Pillow's bilinear filter would blur more.
func (l letterbox) pixels(m picture.RGB) *tensor.Tensor {
	area := l.canvas.X * l.canvas.Y
	data := slices.Repeat([]float32{letterboxGrey / 255.0}, 3*area)
	columns := neighboursAlong(m.Width, l.part.Dx())
	for y, row := range neighboursAlong(m.Height, l.part.Dy()) {
		upper, lower := m.Pix[3*m.Width*row.first:], m.Pix[3*m.Width*row.second:]
		start := (l.part.Min.Y+y)*l.canvas.X + l.part.Min.X
		for x, column := range columns {
			for c := range 3 {
				left, right := 3*column.first+c, 3*column.second+c
				above := column.blend(float32(upper[left]), float32(upper[right]))
				below := column.blend(float32(lower[left]), float32(lower[right]))
				level := int(row.blend(above, below) + 0.5)
				data[c*area+start+x] = float32(level) / 255
			}
		}
	}
	return tensor.Of(data, 1, 3, l.canvas.Y, l.canvas.X)
}

// inImage takes a box from the canvas to the image, and cuts off what is beyond that.
func (l letterbox) inImage(b Box) Box {
	width, height := float64(l.original.X), float64(l.original.Y)
	b = b.moved(l.part.Min.Mul(-1)).scaled(width/float64(l.part.Dx()), height/float64(l.part.Dy()))
	clip := func(x, end float64) float64 { return min(max(x, 0), end) }
	return Box{clip(b.Left, width), clip(b.Top, height), clip(b.Right, width), clip(b.Bottom, height)}
}
