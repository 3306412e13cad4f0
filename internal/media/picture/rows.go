package picture

import (
	"image"
	"image/color"
)

// rowReader fills row with red, green, blue and alpha. The colours are not
// multiplied by the alpha.
type rowReader func(row []byte, y int)

func rowsOf(m image.Image, video bool) rowReader {
	left := m.Bounds().Min.X
	switch m := m.(type) {
	case *image.NRGBA:
		return func(row []byte, y int) { copy(row, m.Pix[m.PixOffset(left, y):]) }
	case *image.RGBA:
		return func(row []byte, y int) {
			copy(row, m.Pix[m.PixOffset(left, y):])
			for i := 0; i < len(row); i += 4 {
				if row[i+3] != 255 {
					*(*[4]byte)(row[i:]) = straight(m.RGBAAt(left+i/4, y))
				}
			}
		}
	case *image.Gray:
		shade := func(i int) color.Color { return color.Gray{uint8(i)} }
		indices := func(y int) []byte { return m.Pix[m.PixOffset(left, y):] }
		return lookUp(shade, 256, indices)
	case *image.Paletted:
		shade := func(i int) color.Color { return m.Palette[i] }
		indices := func(y int) []byte { return m.Pix[m.PixOffset(left, y):] }
		return lookUp(shade, len(m.Palette), indices)
	case *image.YCbCr:
		return fromLuma(m, video)
	case *image.NYCbCrA:
		colours := fromLuma(&m.YCbCr, video)
		return func(row []byte, y int) {
			colours(row, y)
			for i, alpha := range m.A[m.AOffset(left, y):][:len(row)/4] {
				row[4*i+3] = alpha
			}
		}
	}
	return func(row []byte, y int) {
		for i := range len(row) / 4 {
			*(*[4]byte)(row[4*i:]) = straight(m.At(left+i, y))
		}
	}
}

// lookUp reads rows of indices into a palette. An index past its end is black.
func lookUp(palette func(int) color.Color, size int, indices func(y int) []byte) rowReader {
	var table [256][4]byte
	for i := range table {
		table[i][3] = 255
		if i < size {
			table[i] = straight(palette(i))
		}
	}
	return func(row []byte, y int) {
		for i, index := range indices(y)[:len(row)/4] {
			*(*[4]byte)(row[4*i:]) = table[index]
		}
	}
}

func straight(c color.Color) [4]byte {
	if deep, ok := c.(color.NRGBA64); ok {
		return [4]byte{uint8(deep.R >> 8), uint8(deep.G >> 8), uint8(deep.B >> 8), uint8(deep.A >> 8)}
	}
	plain := color.NRGBAModel.Convert(c).(color.NRGBA)
	return [4]byte{plain.R, plain.G, plain.B, plain.A}
}

// flatten drops an image's alpha.
func flatten(m image.Image, video bool) RGB {
	return convert(m, video, func([]byte) {})
}

// convert lets adjust change each row before its alpha is dropped.
func convert(m image.Image, video bool, adjust func(row []byte)) RGB {
	bounds := m.Bounds()
	read := rowsOf(m, video)
	out := RGB{Width: bounds.Dx(), Height: bounds.Dy()}
	out.Pix = make([]byte, 3*out.Width*out.Height)
	row := make([]byte, 4*out.Width)
	for y := range out.Height {
		read(row, bounds.Min.Y+y)
		adjust(row)
		from, to := row, out.Pix[3*y*out.Width:]
		for len(from) >= 4 && len(to) >= 3 {
			to[0], to[1], to[2] = from[0], from[1], from[2]
			from, to = from[4:], to[3:]
		}
	}
	return out
}
