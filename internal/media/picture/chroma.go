package picture

import (
	"image"
	"image/color"
)

// fromLuma reads an image with its chroma interpolated, where package image
// would repeat it.
func fromLuma(m *image.YCbCr, video bool) rowReader {
	halfHigh := m.SubsampleRatio == image.YCbCrSubsampleRatio420 || m.SubsampleRatio == image.YCbCrSubsampleRatio440
	halfWide := m.SubsampleRatio == image.YCbCrSubsampleRatio420 || m.SubsampleRatio == image.YCbCrSubsampleRatio422
	// beside returns a pixel that has the second nearest sample of chroma.
	beside := func(at, from, to int, halved bool) int {
		if !halved {
			return at
		}
		side := at&1*2 - 1 // before an even pixel, and after an odd one
		return min(max(at+side, from), to-1)
	}
	left, top := m.Rect.Min.X, m.Rect.Min.Y
	columns := make([][2]int, m.Rect.Dx())
	for i := range columns {
		x := left + i
		neighbour := beside(x, left, m.Rect.Max.X, halfWide)
		columns[i] = [2]int{m.COffset(x, top), m.COffset(neighbour, top)}
	}
	return func(row []byte, y int) {
		near := m.COffset(left, y)
		far := m.COffset(left, beside(y, top, m.Rect.Max.Y, halfHigh))
		luma := m.Y[m.YOffset(left, y):]
		for i, c := range columns {
			blend := func(plane []byte) uint8 {
				nearRow := 3*int(plane[near+c[0]]) + int(plane[near+c[1]])
				farRow := 3*int(plane[far+c[0]]) + int(plane[far+c[1]])
				return uint8((3*nearRow + farRow + 8) >> 4)
			}
			p := row[4*i:][:4]
			p[3] = 255
			if video {
				p[0], p[1], p[2] = fromVideo(luma[i], blend(m.Cb), blend(m.Cr))
			} else {
				p[0], p[1], p[2] = color.YCbCrToRGB(luma[i], blend(m.Cb), blend(m.Cr))
			}
		}
	}
}

// fromVideo is the studio range of BT.601, in the fixed point of WebP's own decoder.
func fromVideo(y, cb, cr uint8) (r, g, b uint8) {
	times := func(x uint8, factor int) int { return int(x) * factor >> 8 }
	level := func(x int) uint8 { return uint8(min(max(x>>6, 0), 255)) }
	luma := times(y, 19077)
	return level(luma + times(cr, 26149) - 14234),
		level(luma - times(cb, 6419) - times(cr, 13320) + 8708),
		level(luma + times(cb, 33050) - 17685)
}
