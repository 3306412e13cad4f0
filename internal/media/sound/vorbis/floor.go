package vorbis

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// floor describes the envelope of a spectrum, as straight lines between points on a scale of decibels.
type floor struct {
	partitions []*floorClass
	multiplier int
	// xs has the points in the order in which they are coded, and fromLeft their indices from left to right.
	xs, fromLeft []int
	// neighbours are the nearest earlier points on each side.
	neighbours [][2]int
}

// floorClass says how a few points are coded: the master book chooses a book for each, which may be nil.
type floorClass struct {
	points, choiceBits int
	master             *codebook
	books              []*codebook
}

func (d *Decoder) readFloor(r *reader) *floor {
	if kind := r.index(16, 2); kind == 0 && r.isIntact() {
		r.err = fmt.Errorf("%w: Vorbis with floor 0, from encoders before 2002: convert it with ffmpeg",
			errors.ErrUnsupported)
		return nil
	}
	f := &floor{partitions: make([]*floorClass, r.read(5))}
	var classes [16]floorClass
	used := 0
	for i := range f.partitions {
		class := r.read(4)
		f.partitions[i] = &classes[class]
		used = max(used, class+1)
	}
	for i := range used {
		classes[i] = d.readFloorClass(r)
	}
	f.multiplier = r.read(2) + 1
	xBits := r.read(4)
	f.xs = []int{0, 1 << xBits}
	for _, class := range f.partitions {
		for range class.points {
			f.xs = append(f.xs, r.read(xBits))
		}
	}
	distinct := slices.Compact(slices.Sorted(slices.Values(f.xs)))
	if r.require(len(distinct) == len(f.xs), "a floor whose points differ") {
		f.arrange()
	}
	return f
}

func (d *Decoder) readFloorClass(r *reader) (c floorClass) {
	c.points, c.choiceBits = r.read(3)+1, r.read(2)
	if c.choiceBits > 0 {
		c.master = d.readBook(r)
	}
	c.books = make([]*codebook, 1<<c.choiceBits)
	for i := range c.books {
		if book := r.index(8, len(d.books)+1); book > 0 {
			c.books[i] = d.books[book-1]
		}
	}
	return c
}

func (f *floor) arrange() {
	for i, x := range f.xs {
		low, high := 0, 1
		for j, other := range f.xs[:i] {
			if f.xs[low] < other && other < x {
				low = j
			}
			if x < other && other < f.xs[high] {
				high = j
			}
		}
		f.neighbours = append(f.neighbours, [2]int{low, high})
		f.fromLeft = append(f.fromLeft, i)
	}
	slices.SortFunc(f.fromLeft, func(a, b int) int { return cmp.Compare(f.xs[a], f.xs[b]) })
}

func (f *floor) heights() int { return [...]int{256, 128, 86, 64}[f.multiplier-1] }

// decode appends the code of each point's height, or none if the channel is silent.
func (f *floor) decode(r *reader, codes []int) []int {
	if !r.flag() {
		return codes
	}
	size := width(f.heights() - 1)
	codes = append(codes, r.read(size), r.read(size))
	for _, class := range f.partitions {
		choices := 0
		if class.master != nil {
			choices = class.master.entry(r)
		}
		for range class.points {
			code := 0
			if book := class.books[choices%len(class.books)]; book != nil {
				code = book.entry(r)
			}
			codes = append(codes, code)
			choices >>= class.choiceBits
		}
	}
	if r.ended {
		return codes[:0]
	}
	return codes
}

// unwrap turns codes into heights, in place. Each is an offset from the line between the point's neighbours.
// It returns which points are corners of the envelope.
func (f *floor) unwrap(ys []int) (isCorner []bool) {
	isCorner = make([]bool, len(ys))
	isCorner[0], isCorner[1] = true, true
	for i := 2; i < len(ys); i++ {
		low, high := f.neighbours[i][0], f.neighbours[i][1]
		predicted := ys[low] + (ys[high]-ys[low])*(f.xs[i]-f.xs[low])/(f.xs[high]-f.xs[low])
		above, below := f.heights()-predicted, predicted
		code := ys[i]
		if code != 0 {
			isCorner[low], isCorner[high], isCorner[i] = true, true, true
		}
		switch isOneSided := code != 0 && code >= 2*min(above, below); {
		case isOneSided && above > below:
			ys[i] = code
		case isOneSided:
			ys[i] = f.heights() - 1 - code
		case code%2 == 1:
			ys[i] = predicted - (code+1)/2
		default:
			ys[i] = predicted + code/2
		}
	}
	return isCorner
}

// addShaped adds a channel's residue, times its envelope, to a spectrum.
func (f *floor) addShaped(spectrum, residue []float32, ys []int, gains *[256]float32) {
	isCorner := f.unwrap(ys)
	x0, y0 := 0, ys[0]*f.multiplier
	lineTo := func(x1, y1 int) {
		for x := x0; x < min(x1, len(spectrum)); x++ {
			y := y0 + (y1-y0)*(x-x0)/(x1-x0)
			spectrum[x] += residue[x] * gains[min(max(y, 0), 255)]
		}
		x0, y0 = x1, y1
	}
	for _, i := range f.fromLeft[1:] {
		if isCorner[i] {
			lineTo(f.xs[i], ys[i]*f.multiplier)
		}
	}
	lineTo(len(spectrum), y0)
}
