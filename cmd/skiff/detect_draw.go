package main

import (
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"slices"

	"golang.org/x/image/font"
	"golang.org/x/image/font/gofont/gomedium"
	"golang.org/x/image/font/opentype"
	"golang.org/x/image/math/fixed"

	"github.com/skiff/skiff/task"
)

// classColours are all dark enough for white letters.
var classColours = []color.RGBA{
	{198, 40, 40, 255}, {21, 101, 192, 255}, {46, 125, 50, 255}, {191, 84, 0, 255}, {123, 31, 162, 255},
	{0, 121, 107, 255}, {194, 24, 91, 255}, {109, 76, 65, 255}, {57, 73, 171, 255}, {110, 110, 0, 255},
}

// drawObjects outlines each object in the colour of its class, and tags it with its label and its score.
func drawObjects(out *image.RGBA, objects []task.Object) error {
	side := max(out.Rect.Dx(), out.Rect.Dy())
	typeface, err := opentype.Parse(gomedium.TTF)
	if err != nil {
		return err
	}
	size := min(max(side/60, 12), 200)
	face, err := opentype.NewFace(typeface, &opentype.FaceOptions{Size: float64(size), DPI: 72})
	if err != nil {
		return err
	}
	colourOf := func(o task.Object) image.Image { return image.NewUniform(classColours[o.Class%len(classColours)]) }
	for _, object := range slices.Backward(objects) {
		outline(out, object.Box.Rectangle().Intersect(out.Rect), colourOf(object), max(side/400, 2))
	}
	// Tags go over all the outlines. The surest choose their places first.
	var taken []image.Rectangle
	margin := size / 4
	for _, object := range objects {
		text := fmt.Sprintf("%.60s %.2f", object.Label, object.Score)
		extent := image.Pt(font.MeasureString(face, text).Ceil()+2*margin, face.Metrics().Height.Ceil()+margin)
		tag := placeTag(extent, object.Box.Rectangle().Intersect(out.Rect), out.Rect, taken)
		taken = append(taken, tag)
		draw.Draw(out, tag, colourOf(object), image.Point{}, draw.Src)
		start := fixed.P(tag.Min.X+margin, tag.Min.Y+margin/2+face.Metrics().Ascent.Round())
		pen := font.Drawer{Dst: out, Src: image.White, Face: face, Dot: start}
		pen.DrawString(text)
	}
	return nil
}

func outline(out *image.RGBA, box image.Rectangle, colour image.Image, thickness int) {
	inner := box.Inset(thickness)
	for _, edge := range []image.Rectangle{
		{box.Min, image.Pt(box.Max.X, inner.Min.Y)}, {box.Min, image.Pt(inner.Min.X, box.Max.Y)},
		{image.Pt(box.Min.X, inner.Max.Y), box.Max}, {image.Pt(inner.Max.X, box.Min.Y), box.Max},
	} {
		draw.Draw(out, edge, colour, image.Point{}, draw.Src)
	}
}

// placeTag returns the first free place along a box's left side, from just above it down, that is within bounds.
// If none is free, it is the first.
func placeTag(extent image.Point, box, bounds image.Rectangle, taken []image.Rectangle) image.Rectangle {
	left := max(min(box.Min.X, bounds.Max.X-extent.X), bounds.Min.X)
	top := max(box.Min.Y-extent.Y, bounds.Min.Y)
	first := image.Rectangle{Max: extent}.Add(image.Pt(left, top))
	for tag := first; tag.Min.Y <= box.Max.Y && tag.Max.Y <= bounds.Max.Y; tag = tag.Add(image.Pt(0, extent.Y)) {
		if !slices.ContainsFunc(taken, tag.Overlaps) {
			return tag
		}
	}
	return first
}
