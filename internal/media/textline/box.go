// Package textline is the geometry of reading a page: it finds boxes in a map of
// probabilities, cuts them out of a picture, and puts them in reading order.
//
// Pixel (x, y) covers the square from (x, y) to (x+1, y+1), and y runs down.
package textline

import (
	"cmp"
	"math"
	"slices"
)

// Point is a position or a direction.
type Point struct{ X, Y float64 }

func (p Point) plus(q Point, times float64) Point { return Point{p.X + q.X*times, p.Y + q.Y*times} }
func (p Point) dot(q Point) float64               { return p.X*q.X + p.Y*q.Y }

// right returns a direction turned clockwise by a quarter.
func (p Point) right() Point { return Point{-p.Y, p.X} }

func (p Point) unit() Point { return Point{}.plus(p, 1/math.Hypot(p.X, p.Y)) }

// Box is a rectangle at any angle.
type Box struct {
	Center Point
	// Along is the direction of reading, of length 1. Width is measured along it.
	Along         Point
	Width, Height float64
}

// Corners run clockwise from the top left of the text.
func (b Box) Corners() [4]Point {
	at := func(along, down float64) Point {
		return b.Center.plus(b.Along, along*b.Width).plus(b.Along.right(), down*b.Height)
	}
	return [4]Point{at(-0.5, -0.5), at(0.5, -0.5), at(0.5, 0.5), at(-0.5, 0.5)}
}

// Turned returns the same rectangle, read in a direction some quarters further clockwise.
func (b Box) Turned(quarters int) Box {
	for range quarters & 3 {
		b.Along = b.Along.right()
		b.Width, b.Height = b.Height, b.Width
	}
	return b
}

// Facing returns the same rectangle, read as nearly as it can be in a direction.
func (b Box) Facing(direction Point) Box {
	best := b
	for quarters := 1; quarters < 4; quarters++ {
		if turned := b.Turned(quarters); turned.Along.dot(direction) > best.Along.dot(direction) {
			best = turned
		}
	}
	return best
}

// Unclipped moves each side out by ratio × area / perimeter. That undoes the
// shrinking that a DB detector is trained to do, to keep lines apart.
func (b Box) Unclipped(ratio float64) Box {
	growth := ratio * b.Width * b.Height / (b.Width + b.Height)
	b.Width += growth
	b.Height += growth
	return b
}

// Within takes a box in an image of some width that shows frame, and returns it
// in the picture that the frame is in. The frame is upright and not stretched.
func (b Box) Within(frame Box, width int) Box {
	scale := frame.Width / float64(width)
	return Box{frame.Corners()[0].plus(b.Center, scale), b.Along, b.Width * scale, b.Height * scale}
}

// Axis returns the direction in which the boxes' long sides mostly lie, or its
// opposite: the one that points to the right, or down if they are nearly vertical.
func Axis(boxes []Box) Point {
	// With angles doubled, opposite directions agree. One unit to the right settles
	// it for square boxes, and for tall ones that may be single letters.
	sum := Point{X: 1}
	for _, b := range boxes {
		if b.Height > b.Width {
			b = b.Turned(1)
		}
		if excess := b.Width - 2*b.Height; excess > 0 {
			doubled := Point{b.Along.X*b.Along.X - b.Along.Y*b.Along.Y, 2 * b.Along.X * b.Along.Y}
			sum = sum.plus(doubled, excess)
		}
	}
	angle := math.Atan2(sum.Y, sum.X) / 2
	if angle < -math.Pi/3 {
		angle += math.Pi
	}
	return Point{math.Cos(angle), math.Sin(angle)}
}

// enclose returns the box of least area round points that are not all in line,
// which it reorders. One side of that box lies along a side of their hull.
func enclose(points []Point) Box {
	corners := hull(points)
	best := Box{Width: math.Inf(1), Height: 1}
	for i, p := range corners {
		along := corners[(i+1)%len(corners)].plus(p, -1).unit()
		x := spanOf(corners, along)
		y := spanOf(corners, along.right())
		if x.size()*y.size() < best.Width*best.Height {
			center := Point{}.plus(along, x.middle()).plus(along.right(), y.middle())
			best = Box{center, along, x.size(), y.size()}
		}
	}
	return best
}

// hull returns the corners of the convex hull, by Andrew's monotone chain.
func hull(points []Point) []Point {
	slices.SortFunc(points, func(p, q Point) int { return cmp.Or(cmp.Compare(p.Y, q.Y), cmp.Compare(p.X, q.X)) })
	var chain []Point
	for range 2 {
		start := len(chain)
		for _, p := range points {
			for n := len(chain); n >= start+2 && clockwise(chain[n-2], chain[n-1], p) <= 0; n-- {
				chain = chain[:n-1]
			}
			chain = append(chain, p)
		}
		chain = chain[:len(chain)-1]
		slices.Reverse(points)
	}
	return chain
}

// clockwise is positive if the path from a through b to c turns that way, and 0 if it is straight.
func clockwise(a, b, c Point) float64 { return b.plus(a, -1).right().dot(c.plus(b, -1)) }

type span struct{ from, to float64 }

func (s span) size() float64   { return s.to - s.from }
func (s span) middle() float64 { return (s.from + s.to) / 2 }

func spanOf(points []Point, direction Point) span {
	s := span{math.Inf(1), math.Inf(-1)}
	for _, p := range points {
		s = span{min(s.from, p.dot(direction)), max(s.to, p.dot(direction))}
	}
	return s
}
