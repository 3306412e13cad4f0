package main

import (
	"image"
	"image/color"
	"image/draw"

	"github.com/skiff/skiff/task"
)

var (
	boxColour   = image.NewUniform(color.RGBA{230, 40, 40, 255})
	startColour = image.NewUniform(color.RGBA{0, 110, 255, 255})
)

// outlineLines gives the side that a line starts at its own colour.
func outlineLines(out *image.RGBA, lines []task.Line) {
	size := 2 + min(out.Rect.Dx(), out.Rect.Dy())/1000
	pen := image.Rect(0, 0, size, size).Sub(image.Pt(size/2, size/2))
	for _, line := range lines {
		for i, colour := range []image.Image{boxColour, boxColour, boxColour, startColour} {
			from := line.Box[i]
			side := line.Box[(i+1)%4].Sub(line.Box[i])
			steps := max(side.X, -side.X, side.Y, -side.Y, 1)
			for step := range steps + 1 {
				centre := from.Add(side.Mul(step).Div(steps))
				draw.Draw(out, pen.Add(centre), colour, image.Point{}, draw.Src)
			}
		}
	}
}
