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

// ColorModel is part of [image.Image].
func (m RGB) ColorModel() color.Model { return color.RGBAModel }

// Bounds is part of [image.Image].
func (m RGB) Bounds() image.Rectangle { return image.Rect(0, 0, m.Width, m.Height) }

// At is part of [image.Image].
func (m RGB) At(x, y int) color.Color {
	if !image.Pt(x, y).In(m.Bounds()) {
		return color.RGBA{}
	}
	p := m.Pix[3*(y*m.Width+x):]
	return color.RGBA{p[0], p[1], p[2], 255}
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
	{"BMP", "BM", bmpConfig, decodeBMP},
	{"TIFF", "II*\x00", tiffConfig, decodeTIFF},
	{"TIFF", "MM\x00*", tiffConfig, decodeTIFF},
	{"WebP", "RIFF", webp.DecodeConfig, webp.Decode},
	{"PNM", "P", pnmConfig, decodePNM},
}

// Decode returns the pixels of a file as they are stored, without their transparency.
func Decode(file []byte) (RGB, error) {
	m, video, err := decode(file)
	if err != nil {
		return RGB{}, err
	}
	return flatten(m, video), nil
}

// View returns a file as a person should see it: turned as its EXIF data says,
// and on a background that its visible parts stand out from.
func View(file []byte) (RGB, error) {
	m, video, err := decode(file)
	if err != nil {
		return RGB{}, err
	}
	return compose(m, video).turned(orientation(file)), nil
}

// From is [View] for an image that is already decoded. Its top left pixel becomes (0, 0).
func From(m image.Image) (RGB, error) {
	if own, ok := m.(RGB); ok {
		return own, nil
	}
	if err := checkSize(m.Bounds().Dx(), m.Bounds().Dy()); err != nil {
		return RGB{}, err
	}
	return compose(m, false), nil
}

// decode also reports whether luma, if there is any, runs from 16 to 235 as in video.
func decode(file []byte) (m image.Image, video bool, err error) {
	for _, f := range formats {
		if !strings.HasPrefix(string(file[:min(len(file), 4)]), f.magic) {
			continue
		}
		size, err := f.header(bytes.NewReader(file))
		if err != nil {
			return nil, false, unread(f.name, err)
		}
		if err := checkSize(size.Width, size.Height); err != nil {
			return nil, false, err
		}
		if m, err = f.decode(bytes.NewReader(file)); err != nil {
			return nil, false, unread(f.name, err)
		}
		return m, f.name == "WebP", nil
	}
	return nil, false, errors.New("not a PNG, JPEG, BMP, TIFF, WebP or PNM image")
}

// unread tells a sound file of a kind that has no decoder from a damaged one.
func unread(format string, err error) error {
	if errors.Is(err, bmp.ErrUnsupported) || errors.As(err, new(jpeg.UnsupportedError)) || errors.As(err, new(tiff.UnsupportedError)) {
		return fmt.Errorf("this kind of %s image cannot be read: save it as PNG (%w)", format, err)
	}
	return fmt.Errorf("bad %s image: %w", format, err)
}

func checkSize(width, height int) error {
	switch {
	case width <= 0 || height <= 0:
		return fmt.Errorf("the image is empty: it has %d×%d pixels", width, height)
	case float64(width)*float64(height) > MaxPixels:
		return fmt.Errorf("the image has %d×%d pixels, but the limit is %d in all: shrink it, or cut it into parts", width, height, MaxPixels)
	}
	return nil
}

// Gray returns the luma of BT.601.
func Gray(r, g, b uint8) uint8 {
	return uint8((19595*uint32(r) + 38470*uint32(g) + 7471*uint32(b) + 1<<15) >> 16)
}
