package textline

import (
	"cmp"
	"slices"
)

const (
	// A line of prose is at least proseAspect times as wide as high, which few
	// cells of a table are.
	proseAspect = 8
	// A column has at least columnLines of them.
	columnLines = 3
)

// placed is a box on a page that is turned upright.
type placed struct {
	index int
	x, y  span
}

func (p placed) isProse() bool { return p.x.size() >= proseAspect*p.y.size() }

func (p placed) sharesRowWith(higher placed) bool {
	return p.y.middle()-higher.y.middle() < min(p.y.size(), higher.y.size())/2
}

// Order returns the boxes' indices in reading order. The page's top is where the
// boxes' mostly is. Rows go from left to right, but columns of prose come whole.
func Order(boxes []Box) []int {
	along := direction(boxes)
	lines := make([]placed, len(boxes))
	for i, b := range boxes {
		// A line's own size is used, since one that is askew would span several rows.
		b = b.Facing(along)
		x := b.Center.dot(along)
		y := b.Center.dot(along.right())
		lines[i] = placed{i, span{x - b.Width/2, x + b.Width/2}, span{y - b.Height/2, y + b.Height/2}}
	}
	slices.SortStableFunc(lines, func(a, b placed) int { return cmp.Compare(a.y.middle(), b.y.middle()) })
	return appendOrder(make([]int, 0, len(boxes)), lines)
}

// direction is the mean of the lines that run the commonest way. Long lines
// count for more, since their angles are surer.
func direction(boxes []Box) Point {
	var sums [4]Point
	axis := Box{Along: Axis(boxes)}
	for _, b := range boxes {
		for quarters := range sums {
			if b.Along.dot(axis.Turned(quarters).Along) > 0.7 {
				sums[quarters] = sums[quarters].plus(b.Along, b.Width*b.Width)
			}
		}
	}
	longest := slices.MaxFunc(sums[:], func(p, q Point) int { return cmp.Compare(p.dot(p), q.dot(q)) })
	if longest == (Point{}) {
		return axis.Along
	}
	return longest.unit()
}

// appendOrder takes lines from the top down.
func appendOrder(order []int, lines []placed) []int {
	if from, to, gutter := findColumns(lines); to > from {
		left, right := divide(lines[from:to], gutter)
		for _, part := range [][]placed{lines[:from], left, right, lines[to:]} {
			order = appendOrder(order, part)
		}
		return order
	}
	for len(lines) > 0 {
		n := 1
		for n < len(lines) && lines[n].sharesRowWith(lines[0]) {
			n++
		}
		slices.SortStableFunc(lines[:n], func(a, b placed) int { return cmp.Compare(a.x.from, b.x.from) })
		for _, line := range lines[:n] {
			order = append(order, line.index)
		}
		lines = lines[n:]
	}
	return order
}

// findColumns returns the longest stretch of lines that a gutter parts into columns.
func findColumns(lines []placed) (from, to int, gutter float64) {
	for _, candidate := range lines {
		if !candidate.isProse() {
			continue
		}
		x := candidate.x.from - candidate.y.size()/4
		for start := 0; start < len(lines); {
			end := start
			for end < len(lines) && (lines[end].x.to <= x || lines[end].x.from >= x) {
				end++
			}
			if end-start > to-from && areColumns(divide(lines[start:end], x)) {
				from, to, gutter = start, end, x
			}
			start = end + 1
		}
	}
	return from, to, gutter
}

func divide(lines []placed, gutter float64) (left, right []placed) {
	for _, line := range lines {
		if line.x.middle() < gutter {
			left = append(left, line)
		} else {
			right = append(right, line)
		}
	}
	return left, right
}

// areColumns wants prose on both sides, and level with each other, as the two
// sides of a chat are not.
func areColumns(left, right []placed) bool {
	for _, side := range [][]placed{left, right} {
		prose := 0
		for _, line := range side {
			if line.isProse() {
				prose++
			}
		}
		if prose < columnLines || 2*prose <= len(side) {
			return false
		}
	}
	level := 0
	for l, r := 0, 0; l < len(left) && r < len(right); {
		switch {
		case left[l].y.to <= right[r].y.from:
			l++
		case right[r].y.to <= left[l].y.from:
			r++
		default:
			level++
			l++
			r++
		}
	}
	return 2*level > min(len(left), len(right))
}
