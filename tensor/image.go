package tensor

import (
	"fmt"
	"image"
	"image/color"

	"github.com/skiff/skiff/internal/base/generic"
)

// FromImage returns a batch of one image: [1, channels, height, width] for
// NCHW, or [1, height, width, channels] for NHWC.
//
// The type is Float32, from 0 to 1, or Uint8. The channels are 1 for grey (by
// the weights of ITU-R 601), 3 for RGB or 4 for RGBA. Colours are never
// premultiplied by alpha, so leaving alpha out does not darken them.
func FromImage(img image.Image, dtype DType, layout Layout, channels int) (*Tensor, error) {
	if err := checkPixels(dtype, channels); err != nil {
		return nil, err
	}
	bounds := img.Bounds()
	height, width := bounds.Dy(), bounds.Dx()
	shape := ShapeOf(1, channels, height, width)
	if layout == NHWC {
		shape = ShapeOf(1, height, width, channels)
	}
	t, err := Alloc(DefaultAllocator(), Meta{DType: dtype, Shape: shape, Layout: layout})
	if err != nil || bounds.Empty() {
		return t, err
	}
	pixelStride, channelStride := pixelStrides(layout, channels, height*width)
	var floats []float32
	if dtype == Float32 {
		floats = Data[float32](t)
	}
	colorAt := straightColors(img)
	start := 0
	for y := bounds.Min.Y; y < bounds.Max.Y; y++ {
		for x := bounds.Min.X; x < bounds.Max.X; x++ {
			c := colorAt(x, y)
			pixel := [4]uint16{c.R, c.G, c.B, c.A}
			if channels == 1 {
				pixel[0] = uint16((19595*uint32(c.R) + 38470*uint32(c.G) + 7471*uint32(c.B) + 1<<15) >> 16)
			}
			for channel, level := range pixel[:channels] {
				at := start + channel*channelStride
				if dtype == Float32 {
					floats[at] = float32(level) / 0xffff
				} else {
					t.bytes[at] = uint8((uint32(level) + 0x80) / 0x101)
				}
			}
			start += pixelStride
		}
	}
	return t, nil
}

// straightColors reads pixels without passing through premultiplied colour,
// which loses what is nearly transparent. The common types need no allocation.
func straightColors(img image.Image) func(x, y int) color.NRGBA64 {
	switch img := img.(type) {
	case *image.NRGBA:
		return func(x, y int) color.NRGBA64 { return widen(img.NRGBAAt(x, y)) }
	case *image.NRGBA64:
		return img.NRGBA64At
	case *image.YCbCr:
		return func(x, y int) color.NRGBA64 { return fromYCbCr(img.YCbCrAt(x, y), 0xff) }
	case *image.Paletted:
		var palette [256]color.NRGBA64
		for i, c := range img.Palette[:min(len(img.Palette), len(palette))] {
			palette[i] = straighten(c)
		}
		return func(x, y int) color.NRGBA64 { return palette[img.ColorIndexAt(x, y)] }
	case *image.RGBA, *image.RGBA64, *image.Gray, *image.Gray16, *image.CMYK:
		premultiplied := img.(image.RGBA64Image)
		return func(x, y int) color.NRGBA64 { return divideAlpha(premultiplied.RGBA64At(x, y)) }
	}
	return func(x, y int) color.NRGBA64 { return straighten(img.At(x, y)) }
}

func straighten(c color.Color) color.NRGBA64 {
	switch c := c.(type) {
	case color.NRGBA:
		return widen(c)
	case color.NRGBA64:
		return c
	case color.NYCbCrA:
		return fromYCbCr(c.YCbCr, c.A)
	}
	r, g, b, a := c.RGBA()
	return divideAlpha(color.RGBA64{uint16(r), uint16(g), uint16(b), uint16(a)})
}

func widen(c color.NRGBA) color.NRGBA64 {
	return color.NRGBA64{uint16(c.R) * 0x101, uint16(c.G) * 0x101, uint16(c.B) * 0x101, uint16(c.A) * 0x101}
}

// fromYCbCr gives 8-bit levels, as the decoders that models are trained with do.
func fromYCbCr(c color.YCbCr, alpha uint8) color.NRGBA64 {
	r, g, b := color.YCbCrToRGB(c.Y, c.Cb, c.Cr)
	return widen(color.NRGBA{r, g, b, alpha})
}

func divideAlpha(c color.RGBA64) color.NRGBA64 {
	if c.A == 0 || c.A == 0xffff {
		return color.NRGBA64(c)
	}
	divide := func(level uint16) uint16 { return uint16(uint32(min(level, c.A)) * 0xffff / uint32(c.A)) }
	return color.NRGBA64{divide(c.R), divide(c.G), divide(c.B), c.A}
}

// Image returns a copy of a host tensor as an [*image.Gray] if it has one
// channel, or else an [*image.NRGBA]. The tensor is as [FromImage] makes them,
// read by its layout; it may lack the batch axis, and a matrix is grey. Floats
// are clamped to 0..1, and NaN becomes 0.
func (t *Tensor) Image() (image.Image, error) {
	if t.Released() || !t.place.IsHost() {
		return nil, fmt.Errorf("%v: an image needs a tensor in host memory", t)
	}
	shape, layout := t.meta.Shape, t.meta.Layout
	if shape.Rank() == 2 {
		shape = ShapeOf(1, shape.At(0), shape.At(1))
		layout = NCHW
	}
	if shape.Rank() != 3 && (shape.Rank() != 4 || shape.At(0) != 1) {
		return nil, fmt.Errorf("%v is not one image: want 2 or 3 dimensions, or a batch of one", t.meta)
	}
	channels := shape.At(-3)
	height := shape.At(-2)
	width := shape.At(-1)
	if layout == NHWC {
		height, width, channels = channels, height, width
	}
	if err := checkPixels(t.meta.DType, channels); err != nil {
		return nil, fmt.Errorf("%v in %v: %w", t.meta, layout, err)
	}
	depth := generic.Pick(channels == 1, 1, 4)
	pixels, err := DefaultAllocator().Allocate(ShapeOf(height, width, depth).Size())
	if err != nil {
		return nil, fmt.Errorf("an image of %v %w", t.meta, err)
	}
	levelAt := func(at int) uint8 { return t.bytes[at] }
	if t.meta.DType == Float32 {
		floats := Data[float32](t)
		levelAt = func(at int) uint8 { return quantize(floats[at]) }
	}
	pixelStride, channelStride := pixelStrides(layout, channels, height*width)
	for i := range height * width {
		pixel := pixels[i*depth:][:depth]
		pixel[depth-1] = 0xff // opaque, unless a channel says otherwise
		for channel := range channels {
			pixel[channel] = levelAt(i*pixelStride + channel*channelStride)
		}
	}
	bounds := image.Rect(0, 0, width, height)
	if channels == 1 {
		return &image.Gray{Pix: pixels, Stride: width, Rect: bounds}, nil
	}
	return &image.NRGBA{Pix: pixels, Stride: 4 * width, Rect: bounds}, nil
}

func quantize(x float32) uint8 {
	if x > 0 {
		return uint8(min(x, 1)*0xff + 0.5)
	}
	return 0
}

func checkPixels(dtype DType, channels int) error {
	if dtype != Float32 && dtype != Uint8 {
		return fmt.Errorf("an image is float32 or uint8, not %v", dtype)
	}
	if channels != 1 && channels != 3 && channels != 4 {
		return fmt.Errorf("an image has 1, 3 or 4 channels, not %d", channels)
	}
	return nil
}

func pixelStrides(layout Layout, channels, pixels int) (pixel, channel int) {
	if layout == NHWC {
		return channels, 1
	}
	return 1, pixels
}
