// Package picture decodes image files to RGB as the usual C libraries do, since
// those made the inputs that models were trained on.
package picture

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"io"
	"strings"

	"golang.org/x/image/bmp"
	"golang.org/x/image/tiff"
	"golang.org/x/image/webp"
)

// MaxPixels bounds an image, whose header may claim any size.
const MaxPixels = 1 << 27

// RGB is rows of pixels of three bytes.
type RGB struct {
	Width, Height int
	Pix           []byte
}

// The formats are not looked up in package image, where a program may have added
// others that this package does not know how to bound.
var formats = []struct {
	name, magic string
	header      func(io.Reader) (image.Config, error)
	decode      func(io.Reader) (image.Image, error)
}{
	{"PNG", "\x89PNG", png.DecodeConfig, png.Decode},
	{"JPEG", "\xff\xd8", jpeg.DecodeConfig, jpeg.Decode},
	{"BMP", "BM", bmp.DecodeConfig, bmp.Decode},
	{"TIFF", "II*\x00", tiff.DecodeConfig, tiff.Decode},
	{"TIFF", "MM\x00*", tiff.DecodeConfig, tiff.Decode},
	{"WebP", "RIFF", webp.DecodeConfig, webp.Decode},
	{"PNM", "P", pnmConfig, decodePNM},
}

// Decode returns the pixels of a file, without their transparency.
func Decode(file []byte) (RGB, error) {
	for _, f := range formats {
		if !strings.HasPrefix(string(file[:min(len(file), 4)]), f.magic) {
			continue
		}
		size, err := f.header(bytes.NewReader(file))
		if err != nil {
			return RGB{}, fmt.Errorf("bad %s image: %w", f.name, err)
		}
		if float64(size.Width)*float64(size.Height) > MaxPixels {
			return RGB{}, fmt.Errorf("the image has %d×%d pixels, but the limit is %d", size.Width, size.Height, MaxPixels)
		}
		m, err := f.decode(bytes.NewReader(file))
		if err != nil {
			return RGB{}, fmt.Errorf("bad %s image: %w", f.name, err)
		}
		return flatten(m, f.name == "WebP"), nil
	}
	return RGB{}, errors.New("not a PNG, JPEG, BMP, TIFF, WebP or PNM image")
}

// flatten reads an image whose luma, if it has one, runs from 16 to 235 for video.
func flatten(m image.Image, video bool) RGB {
	bounds := m.Bounds()
	out := RGB{Width: bounds.Dx(), Height: bounds.Dy()}
	out.Pix = make([]byte, 0, 3*out.Width*out.Height)
	pixel := func(x, y int) (r, g, b uint8) { return straight(m.At(x, y)) }
	switch m := m.(type) {
	case *image.NYCbCrA:
		pixel = fromLuma(&m.YCbCr, video)
	case *image.YCbCr:
		pixel = fromLuma(m, video)
	}
	for y := bounds.Min.Y; y < bounds.Max.Y; y++ {
		for x := bounds.Min.X; x < bounds.Max.X; x++ {
			r, g, b := pixel(x, y)
			out.Pix = append(out.Pix, r, g, b)
		}
	}
	return out
}

// straight returns a colour that is not multiplied by its alpha.
func straight(c color.Color) (r, g, b uint8) {
	if deep, ok := c.(color.NRGBA64); ok {
		return uint8(deep.R >> 8), uint8(deep.G >> 8), uint8(deep.B >> 8)
	}
	plain := color.NRGBAModel.Convert(c).(color.NRGBA)
	return plain.R, plain.G, plain.B
}

// Gray returns the luma of BT.601.
func Gray(r, g, b uint8) uint8 {
	return uint8((19595*uint32(r) + 38470*uint32(g) + 7471*uint32(b) + 1<<15) >> 16)
}
