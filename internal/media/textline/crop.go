package textline

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/media/picture"
)

// mostTaps bounds the samples along each side of a pixel when shrinking.
const mostTaps = 8

// Page is a picture on endless paper.
type Page struct {
	picture.RGB
	paper [3]byte
}

// NewPage takes the paper's colour to be the median of the picture's edge.
func NewPage(m picture.RGB) *Page {
	p := &Page{RGB: m}
	for c := range p.paper {
		edge := make([]byte, 0, 2*(m.Width+m.Height))
		for x := range m.Width {
			edge = append(edge, m.Pix[3*x+c], m.Pix[3*((m.Height-1)*m.Width+x)+c])
		}
		for y := range m.Height {
			edge = append(edge, m.Pix[3*y*m.Width+c], m.Pix[3*((y+1)*m.Width-1)+c])
		}
		slices.Sort(edge)
		p.paper[c] = edge[len(edge)/2]
	}
	return p
}

// Levels says how colours become numbers: plane i is level×Scale[i] + Offset[i].
type Levels struct {
	Scale, Offset [3]float32
	// BGR has blue in the first plane, where otherwise it is red.
	BGR bool
}

// Canvas is a network's input: three planes, of which a crop fills the first
// Used numbers in each row.
type Canvas struct {
	Levels
	Data                []float32
	Width, Height, Used int
}

// Crop fills some rows of a canvas with what a box holds, upright and stretched
// to fit. It interpolates linearly, and averages when it shrinks.
func (p *Page) Crop(c Canvas, b Box, fromRow, toRow int) {
	stepX, stepY := b.Width/float64(c.Used), b.Height/float64(c.Height)
	taps := func(step float64) int { return int(min(max(math.Round(step), 1), mostTaps)) }
	tapsX, tapsY := taps(stepX), taps(stepY)
	corner := b.Corners()[0]
	across := Point{}.plus(b.Along, stepX)
	sums := make([][3]uint32, c.Used)
	for y := fromRow; y < toRow; y++ {
		clear(sums)
		for j := range tapsY {
			down := float64(y) + (float64(j)+0.5)/float64(tapsY)
			start := corner.plus(b.Along.right(), stepY*down)
			for i := range tapsX {
				p.addSamples(sums, start.plus(across, (float64(i)+0.5)/float64(tapsX)), across)
			}
		}
		for plane := range 3 {
			colour := plane
			scale := c.Scale[plane] / float32(tapsX*tapsY<<16)
			offset := c.Offset[plane]
			if c.BGR {
				colour = 2 - plane
			}
			row := c.Data[(plane*c.Height+y)*c.Width:][:len(sums)]
			for x := range row {
				row[x] = float32(sums[x][colour])*scale + offset
			}
		}
	}
}

// addSamples adds 65536 times the colours at evenly spaced points.
func (p *Page) addSamples(sums [][3]uint32, start, step Point) {
	// Positions have 32 bits of fraction, of which weights keep 8, rounded.
	fixed := func(x float64) int64 { return int64(x * (1 << 32)) }
	fx := fixed(start.X-0.5) + 1<<23
	fy := fixed(start.Y-0.5) + 1<<23
	dx := fixed(step.X)
	dy := fixed(step.Y)
	pix, width, height := p.Pix, p.Width, p.Height
	for i := range sums {
		x := int(fx >> 32)
		y := int(fy >> 32)
		right := uint32(fx) >> 24
		down := uint32(fy) >> 24
		fx += dx
		fy += dy
		var upper, lower *[6]byte
		if uint(x) < uint(width-1) && uint(y) < uint(height-1) {
			at := 3 * (y*width + x)
			upper = (*[6]byte)(pix[at:])
			lower = (*[6]byte)(pix[at+3*width:])
		} else {
			a, b := p.pair(x, y), p.pair(x, y+1)
			upper, lower = &a, &b
		}
		w3 := right * down
		w1, w2 := right<<8-w3, down<<8-w3
		w0 := 1<<16 - w1 - w2 - w3
		sum := &sums[i]
		sum[0] += w0*uint32(upper[0]) + w1*uint32(upper[3]) + w2*uint32(lower[0]) + w3*uint32(lower[3])
		sum[1] += w0*uint32(upper[1]) + w1*uint32(upper[4]) + w2*uint32(lower[1]) + w3*uint32(lower[4])
		sum[2] += w0*uint32(upper[2]) + w1*uint32(upper[5]) + w2*uint32(lower[2]) + w3*uint32(lower[5])
	}
}

// pair returns a pixel and the one to its right, anywhere on the paper.
func (p *Page) pair(x, y int) (colours [6]byte) {
	for i := range 2 {
		colour := p.paper
		if uint(x+i) < uint(p.Width) && uint(y) < uint(p.Height) {
			colour = [3]byte(p.Pix[3*(y*p.Width+x+i):])
		}
		*(*[3]byte)(colours[3*i:]) = colour
	}
	return colours
}
