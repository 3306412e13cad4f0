package picture

import (
	"bytes"
	"image"
	"image/color"
	"image/gif"
	"io"
	"slices"
)

// decodeGIF returns the first frame at its position on the file's screen. As in
// Pillow, the rest is transparent if any colour is, and else has the first colour.
func decodeGIF(r io.Reader) (image.Image, error) {
	file, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	size, err := gif.DecodeConfig(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	m, err := gif.Decode(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	frame := m.(*image.Paletted)
	screen := image.NewPaletted(image.Rect(0, 0, size.Width, size.Height), frame.Palette)
	transparent := slices.Index(frame.Palette, color.Color(color.RGBA{}))
	for i := range screen.Pix {
		screen.Pix[i] = uint8(max(transparent, 0))
	}
	for y := range frame.Rect.Dy() {
		row := frame.Pix[y*frame.Stride:][:frame.Rect.Dx()]
		copy(screen.Pix[screen.PixOffset(frame.Rect.Min.X, frame.Rect.Min.Y+y):], row)
	}
	return screen, nil
}
