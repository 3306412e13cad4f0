// Package picture decodes image files to RGB as the usual C libraries do, since
// those made the inputs that models were trained on.
package picture

import (
	"fmt"
	"image"
	"image/color"

	"golang.org/x/image/tiff"

	"github.com/skiff/skiff/internal/media/picture/tiffpage"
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

// Decode returns the pixels of a file as they are stored, without their transparency.
// Of a TIFF file it returns the first page.
func Decode(file []byte) (RGB, error) {
	if tiffpage.Is(file) {
		return decodeFirstPage(file)
	}
	m, video, err := decode(file)
	if err != nil {
		return RGB{}, err
	}
	return flatten(m, video), nil
}

func decodeFirstPage(file []byte) (RGB, error) {
	pages, err := tiffpage.List(file)
	if len(pages) == 0 {
		return RGB{}, err
	}
	m, err := decodePage(pages[0], tiff.Decode)
	if err != nil {
		return RGB{}, err
	}
	return flatten(m, false), nil
}

func decodePage(page tiffpage.Page, library tiffpage.Library) (image.Image, error) {
	if err := checkSize(page.Size()); err != nil {
		return nil, err
	}
	return page.Decode(library)
}

// View returns a file other than a TIFF as a person should see it: turned as its
// metadata says, and on a background that its visible parts stand out from.
func View(file []byte) (RGB, error) {
	m, video, err := decode(file)
	if err != nil {
		return RGB{}, err
	}
	pixels := compose(m, video)
	if find := formatOf(file).metadata; find != nil {
		pixels = pixels.turned(find(file).orientation())
	}
	return pixels, nil
}

// ViewPage is [View] for a page of a TIFF file.
func ViewPage(page tiffpage.Page, library tiffpage.Library) (RGB, error) {
	m, err := decodePage(page, library)
	if err != nil {
		return RGB{}, err
	}
	return compose(m, false).turned(orientation(page.Orientation(), page.XMP())), nil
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

func checkSize(width, height int) error {
	switch {
	case width <= 0 || height <= 0:
		return fmt.Errorf("the image is empty: it has %d×%d pixels", width, height)
	case float64(width)*float64(height) > MaxPixels:
		return fmt.Errorf("the image has %d×%d pixels, but the limit is %d in all: shrink it, or cut it into parts",
			width, height, MaxPixels)
	}
	return nil
}

// Gray returns the luma of BT.601.
func Gray(r, g, b uint8) uint8 {
	return uint8((19595*uint32(r) + 38470*uint32(g) + 7471*uint32(b) + 1<<15) >> 16)
}
