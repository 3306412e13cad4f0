package picture

import (
	"image"
	"image/color"
)

// fromLuma returns the pixels of an image with its chroma interpolated, where
// package image would repeat it.
func fromLuma(m *image.YCbCr, video bool) func(x, y int) (r, g, b uint8) {
	halfHigh := m.SubsampleRatio == image.YCbCrSubsampleRatio420 || m.SubsampleRatio == image.YCbCrSubsampleRatio440
	halfWide := m.SubsampleRatio == image.YCbCrSubsampleRatio420 || m.SubsampleRatio == image.YCbCrSubsampleRatio422
	// beside returns a pixel that has the second nearest sample of chroma.
	beside := func(at, size int, halved bool) int {
		if !halved {
			return at
		}
		return min(max(at+at%2*2-1, 0), size-1)
	}
	return func(x, y int) (r, g, b uint8) {
		x2, y2 := beside(x, m.Rect.Max.X, halfWide), beside(y, m.Rect.Max.Y, halfHigh)
		near, across, down, far := m.COffset(x, y), m.COffset(x2, y), m.COffset(x, y2), m.COffset(x2, y2)
		blend := func(plane []byte) uint8 {
			return uint8((9*int(plane[near]) + 3*int(plane[across]) + 3*int(plane[down]) + int(plane[far]) + 8) >> 4)
		}
		if video {
			return fromVideo(m.Y[m.YOffset(x, y)], blend(m.Cb), blend(m.Cr))
		}
		return color.YCbCrToRGB(m.Y[m.YOffset(x, y)], blend(m.Cb), blend(m.Cr))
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
