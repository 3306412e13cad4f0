package picture

import (
	"bytes"
	"image"
	"image/color"
	"slices"
	"testing"
)

func reds(m RGB) (levels []byte) {
	for pixel := range slices.Chunk(m.Pix, 3) {
		levels = append(levels, pixel[0])
	}
	return levels
}

func TestInkStandsOutFromItsBackground(t *testing.T) {
	black, white, unseen := color.NRGBA{A: 255}, color.NRGBA{255, 255, 255, 255}, color.NRGBA{R: 9}
	for name, c := range map[string]struct {
		pixels []color.Color
		want   []byte
	}{
		"black ink":       {[]color.Color{unseen, black, color.NRGBA{A: 55}}, []byte{255, 0, 200}},
		"white ink":       {[]color.Color{unseen, white}, []byte{0, 255}},
		"both":            {[]color.Color{unseen, white, unseen, black}, []byte{128, 255, 128, 0}},
		"no alpha at all": {[]color.Color{unseen, unseen}, []byte{9, 9}},
	} {
		bounds := image.Rect(3, 5, 3+len(c.pixels), 6)
		plain, paletted := image.NewNRGBA(bounds), image.NewPaletted(bounds, c.pixels)
		for i, pixel := range c.pixels {
			plain.Set(3+i, 5, pixel)
			paletted.Pix[i] = uint8(i)
		}
		for _, m := range []image.Image{plain, paletted} {
			if got, err := From(m); err != nil || !bytes.Equal(reds(got), c.want) {
				t.Errorf("%s in %T: got %v and %v, want %v", name, m, reds(got), err, c.want)
			}
		}
	}
}
