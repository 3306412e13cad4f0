package picture

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"image"
	"image/color"
	"image/jpeg"
	"slices"
	"testing"
)

// tiffOf returns a file whose data starts at byte 8.
func tiffOf(data []byte, tags map[uint16]uint32) []byte {
	d := readDirectory(append([]byte("MM\x00*\xff\xff\xff\xff"), data...))
	for tag, value := range tags {
		d.set(tag, value)
	}
	return d.rewritten()
}

func stripOf(data []byte, width, height, samples, kind uint32, more map[uint16]uint32) []byte {
	const tagHeight, tagOffsets, tagRows, tagCounts = 257, 273, 278, 279
	more[tagWidth], more[tagHeight], more[tagSamples], more[tagPhotometric], more[tagBits] = width, height, samples, kind, 8
	more[tagOffsets], more[tagRows], more[tagCounts] = 8, height, uint32(len(data))
	return tiffOf(data, more)
}

func reds(m RGB) (levels []byte) {
	for pixel := range slices.Chunk(m.Pix, 3) {
		levels = append(levels, pixel[0])
	}
	return levels
}

func TestOrientations(t *testing.T) {
	for i, want := range []string{"3 abcdef", "3 cbafed", "3 fedcba", "3 defabc", "2 adbecf", "2 daebfc", "2 fcebda", "2 cfbead", "3 abcdef"} {
		m, err := View(stripOf([]byte("abcdef"), 3, 2, 1, blackIsZero, map[uint16]uint32{tagOrientation: uint32(i + 1)}))
		if got := fmt.Sprintf("%d %s", m.Width, reds(m)); err != nil || got != want {
			t.Errorf("orientation %d: got %q and %v, want %q", i+1, got, err, want)
		}
	}
}

func turnedJPEG(t testing.TB) []byte {
	var plain bytes.Buffer
	if err := jpeg.Encode(&plain, image.NewGray(image.Rect(0, 0, 4, 2)), nil); err != nil {
		t.Fatal(err)
	}
	exif := append([]byte(exifPrefix), tiffOf(nil, map[uint16]uint32{tagOrientation: 6})...)
	return slices.Concat([]byte("\xff\xd8\xff\xfe\x00\x03!\xff\xe1"), binary.BigEndian.AppendUint16(nil, uint16(2+len(exif))), exif, plain.Bytes()[2:])
}

func TestEXIFInEachContainer(t *testing.T) {
	if m, err := View(turnedJPEG(t)); err != nil || m.Width != 2 || m.Height != 4 {
		t.Errorf("got %d×%d and %v", m.Width, m.Height, err)
	}
	exif := string(tiffOf(nil, map[uint16]uint32{tagOrientation: 6}))
	for _, file := range []string{
		string(turnedJPEG(t)),
		"\x89PNG\r\n\x1a\n\x00\x00\x00\x01abcd!sums\x00\x00\x00\x1aeXIf" + exif,
		"RIFFsizeWEBPabcd\x01\x00\x00\x00!\x00EXIF\x1a\x00\x00\x00" + exif,
	} {
		if got := orientation([]byte(file)); got != 6 {
			t.Errorf("%.4q: got %d", file, got)
		}
		for n := range len(file) {
			if got := orientation([]byte(file[:n])); got != 1 && got != 6 {
				t.Errorf("%.4q cut to %d bytes: got %d", file, n, got)
			}
		}
	}
}

var interleavedTIFFs = map[string]struct{ file, want []byte }{
	"CMYK":                 {stripOf([]byte{255, 0, 0, 0, 0, 0, 0, 55}, 2, 1, 4, inks, map[uint16]uint32{}), []byte{0, 255, 255, 200, 200, 200}},
	"CMYK in differences":  {stripOf([]byte{255, 0, 0, 0, 1, 0, 0, 55}, 2, 1, 4, inks, map[uint16]uint32{tagPredictor: 2}), []byte{0, 255, 255, 200, 200, 200}},
	"grey with alpha":      {stripOf([]byte{10, 255, 0, 55}, 2, 1, 2, blackIsZero, map[uint16]uint32{tagExtraSamples: 2}), []byte{10, 10, 10, 200, 200, 200}},
	"grey times its alpha": {stripOf([]byte{51, 51}, 1, 1, 2, blackIsZero, map[uint16]uint32{tagExtraSamples: 1}), []byte{51, 51, 51}},
}

func TestInterleavedTIFF(t *testing.T) {
	for name, c := range interleavedTIFFs {
		if got, err := View(c.file); err != nil || !bytes.Equal(got.Pix, c.want) {
			t.Errorf("%s: got %v and %v, want %v", name, got.Pix, err, c.want)
		}
	}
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

func FuzzView(f *testing.F) {
	f.Add(turnedJPEG(f))
	for _, c := range interleavedTIFFs {
		f.Add(c.file)
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		if m, err := View(file); err == nil && (len(m.Pix) == 0 || len(m.Pix) != 3*m.Width*m.Height) {
			t.Errorf("%d bytes for %d×%d pixels", len(m.Pix), m.Width, m.Height)
		}
	})
}
