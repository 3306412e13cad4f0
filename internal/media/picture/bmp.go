package picture

import (
	"bytes"
	"encoding/binary"
	"image"
	"io"
	"math/bits"

	"golang.org/x/image/bmp"
)

// masked is a BMP file whose pixels have 16 or 32 bits, with a mask for each
// colour. Screenshots often are, and package bmp reads only one set of masks.
type masked struct {
	width, height, size int
	topDown             bool
	masks               [4]uint32 // red, green, blue and alpha
	offset              uint32
}

func maskedOf(file []byte) (m masked, ok bool) {
	const shortHeader, headerWithAlpha, uncompressed, bitFields = 40, 56, 0, 3
	var head [70]byte
	if copy(head[:], file) < 14+shortHeader {
		return m, false
	}
	word := func(at int) uint32 { return binary.LittleEndian.Uint32(head[at:]) }
	depth := word(26) >> 16
	width, height := int(int32(word(18))), int(int32(word(22)))
	m = masked{width: width, height: max(height, -height), size: int(depth / 8), topDown: height < 0, offset: word(10)}
	switch compression := word(30); {
	case word(14) < shortHeader:
		return m, false
	case depth == 16 && compression == uncompressed:
		m.masks = [4]uint32{0x7c00, 0x3e0, 0x1f}
	case (depth == 16 || depth == 32) && compression == bitFields:
		m.masks = [4]uint32{word(54), word(58), word(62)}
		if word(14) >= headerWithAlpha {
			m.masks[3] = word(66)
		}
	default:
		return m, false
	}
	return m, true
}

func bmpConfig(r io.Reader) (image.Config, error) {
	file, err := io.ReadAll(r)
	if m, ok := maskedOf(file); ok || err != nil {
		return image.Config{Width: m.width, Height: m.height}, err
	}
	return bmp.DecodeConfig(bytes.NewReader(file))
}

func decodeBMP(r io.Reader) (image.Image, error) {
	file, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	m, ok := maskedOf(file)
	if !ok {
		return bmp.Decode(bytes.NewReader(file))
	}
	stride := (m.width*m.size + 3) &^ 3
	if int64(m.offset)+int64(stride)*int64(m.height) > int64(len(file)) {
		return nil, io.ErrUnexpectedEOF
	}
	out := image.NewNRGBA(image.Rect(0, 0, m.width, m.height))
	for y := range m.height {
		stored := m.height - 1 - y
		if m.topDown {
			stored = y
		}
		for x := range m.width {
			var pixel [4]byte
			copy(pixel[:m.size], file[int(m.offset)+stored*stride+x*m.size:])
			levels := m.levels(binary.LittleEndian.Uint32(pixel[:]))
			*(*[4]byte)(out.Pix[out.PixOffset(x, y):]) = levels
		}
	}
	return out, nil
}

func (m masked) levels(pixel uint32) [4]byte {
	levels := [4]byte{3: 255}
	for i, mask := range m.masks {
		if shift := bits.TrailingZeros32(mask); mask != 0 {
			levels[i] = byte(uint64(pixel&mask>>shift) * 255 / uint64(mask>>shift))
		}
	}
	return levels
}
