package task

import (
	"encoding/json"
	"image"
	"math"
)

// longestSide bounds a thin image once its shorter side is scaled.
const longestSide = 1 << 30

// extent is a size in an image processor's settings. It is a box, an edge or a limit.
type extent struct {
	Height, Width int
	Shortest      int `json:"shortest_edge"`
	Longest       int `json:"longest_edge"`
	MaxHeight     int `json:"max_height"`
	MaxWidth      int `json:"max_width"`

	lone int // a number that the file gives alone
}

func square(side int) extent { return extent{Height: side, Width: side} }

// UnmarshalJSON takes an object, a list of the height and the width, or a number.
// Anything else leaves an extent of no kind, for an error that names its setting.
func (e *extent) UnmarshalJSON(data []byte) error {
	type plain extent
	var (
		number int
		list   []int
		object plain
	)
	switch {
	case string(data) == "null":
	case json.Unmarshal(data, &number) == nil:
		*e = extent{lone: number}
	case json.Unmarshal(data, &list) == nil && len(list) == 2:
		*e = extent{Height: list[0], Width: list[1]}
	case json.Unmarshal(data, &object) == nil:
		*e = extent(object)
	default:
		*e = square(-1)
	}
	return nil
}

// settled takes a lone number for both sides, or else for the shorter.
func (e extent) settled(asSquare bool) extent {
	switch {
	case e.lone == 0:
		return e
	case asSquare:
		return square(e.lone)
	}
	return extent{Shortest: e.lone}
}

func isSide(length int) bool { return 0 < length && length <= largestFixedSide }

func (e extent) isBox() bool {
	return isSide(e.Height) && isSide(e.Width) && e == extent{Height: e.Height, Width: e.Width}
}

func (e extent) isEdge() bool {
	return isSide(e.Shortest) && e.Longest >= 0 && e == extent{Shortest: e.Shortest, Longest: e.Longest}
}

func (e extent) isLimit() bool {
	return isSide(e.MaxHeight) && isSide(e.MaxWidth) && e == extent{MaxHeight: e.MaxHeight, MaxWidth: e.MaxWidth}
}

func (e extent) point() image.Point { return image.Pt(e.Width, e.Height) }

// scale returns the size that an image is scaled to, rounded as in transformers.
func (e extent) scale(size image.Point) image.Point {
	switch {
	case e.isBox():
		return e.point()
	case e.isLimit():
		width, height := float64(size.X), float64(size.Y)
		factor := min(float64(e.MaxWidth)/width, float64(e.MaxHeight)/height)
		return image.Pt(int(width*factor), int(height*factor))
	case size.X <= size.Y:
		return image.Pt(e.scaleEdges(size.X, size.Y))
	}
	height, width := e.scaleEdges(size.Y, size.X)
	return image.Pt(width, height)
}

func (e extent) scaleEdges(shorter, longer int) (int, int) {
	short, long := float64(shorter), float64(longer)
	exact := float64(e.Shortest)
	if e.Longest > 0 && long/short*exact > float64(e.Longest) {
		exact = float64(e.Longest) * short / long
	}
	rounded := int(math.RoundToEven(exact))
	if rounded == shorter {
		return shorter, longer
	}
	return rounded, int(min(exact*long/short, longestSide))
}
