package textline

// Region is a connected part of a map.
type Region struct {
	// Box is the least that holds its pixels.
	Box
	// Score is their mean.
	Score float64
}

// run is a stretch of one row that is over the threshold.
type run struct {
	y, from, to int
	sum         float32
	parent      int // an earlier run of the same region, or itself
}

// Regions returns the parts of a map that are over a threshold, from the top
// down. Pixels that touch at a corner are connected.
func Regions(values []float32, width int, threshold float32) []Region {
	runs := connectedRuns(values, width, threshold)
	type outline struct {
		points      []Point
		sum, pixels float64
	}
	var outlines []outline
	outlineOf := make([]int, len(runs))
	for i, r := range runs {
		outlineOf[i] = outlineOf[r.parent]
		if r.parent == i {
			outlineOf[i] = len(outlines)
			outlines = append(outlines, outline{})
		}
		o := &outlines[outlineOf[i]]
		y := float64(r.y)
		from := float64(r.from)
		to := float64(r.to)
		o.points = append(o.points, Point{from, y}, Point{to, y}, Point{from, y + 1}, Point{to, y + 1})
		o.sum += float64(r.sum)
		o.pixels += to - from
	}
	regions := make([]Region, len(outlines))
	for i, o := range outlines {
		regions[i] = Region{enclose(o.points), o.sum / o.pixels}
	}
	return regions
}

func connectedRuns(values []float32, width int, threshold float32) []run {
	var runs []run
	root := func(i int) int {
		for runs[i].parent != i {
			runs[i].parent = runs[runs[i].parent].parent
			i = runs[i].parent
		}
		return i
	}
	above := 0 // the first run of the row above that a run may still touch
	for y := range len(values) / width {
		row := values[y*width:][:width]
		first := len(runs)
		for x := 0; x < len(row); x++ {
			if !(row[x] > threshold) { // NaN is not over it
				continue
			}
			r := run{y: y, from: x, parent: len(runs)}
			for ; x < len(row) && row[x] > threshold; x++ {
				r.sum += row[x]
			}
			r.to = x
			runs = append(runs, r)
			for above < first && runs[above].to < r.from {
				above++
			}
			for i := above; i < first && runs[i].from <= r.to; i++ {
				a, b := root(i), root(len(runs)-1)
				runs[max(a, b)].parent = min(a, b)
			}
		}
		above = first
	}
	return runs
}
