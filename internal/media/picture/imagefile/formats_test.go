package imagefile

import (
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"
	"image"
	"image/color"
	"image/gif"
	"image/png"
	"strings"
	"testing"

	tiff "github.com/skiff/skiff/internal/media/picture/tifftest"
)

func jpegWith(metadata ...string) string {
	file := "\xff\xd8\xff" // the last byte is padding
	for _, content := range metadata {
		file += "\xff\xe1" + string(binary.BigEndian.AppendUint16(nil, uint16(2+len(content)))) + content
	}
	return file + greyJPEG()[2:]
}

// pngWith has 4×2 pixels, and then a chunk that is given as its kind and its content.
func pngWith(chunk string) string {
	var plain strings.Builder
	_ = png.Encode(&plain, image.NewGray(image.Rect(0, 0, 4, 2)))
	end := plain.Len() - 12
	added := binary.BigEndian.AppendUint32(nil, uint32(len(chunk)-4))
	added = binary.BigEndian.AppendUint32(append(added, chunk...), crc32.ChecksumIEEE([]byte(chunk)))
	return plain.String()[:end] + string(added) + plain.String()[end:]
}

func riffChunk(kind, content string) string {
	size := binary.LittleEndian.AppendUint32(nil, uint32(len(content)))
	return kind + string(size) + content + "\x00"[:len(content)%2]
}

// dot is a lossless WebP stream of one opaque pixel, in which each channel's code has one symbol.
func dot(red byte) string {
	var stream []byte
	used := 0
	put := func(value, bits int) {
		for i := range bits {
			if used%8 == 0 {
				stream = append(stream, 0)
			}
			stream[used/8] |= byte(value>>i&1) << (used % 8)
			used++
		}
	}
	put(0x2f, 8)
	put(0, 32+3) // the size less one, and no transform, cache or further codes
	for _, symbol := range []int{0, int(red), 0, 255, 0} {
		put(0b101, 3)
		put(symbol, 8)
	}
	return riffChunk("VP8L", string(stream))
}

// animatedWebP has 4×2 pixels, and frames of one pixel at (2, 0).
func animatedWebP(lastChunk string) string {
	const frameHeader = "\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x64\x00\x00\x00"
	return riffChunk("RIFF", "WEBP"+riffChunk("VP8X", "\x1e\x00\x00\x00\x03\x00\x00\x01\x00\x00")+
		riffChunk("ANIM", "\x00\x00\x00\x00\x00\x00")+
		riffChunk("ANMF", frameHeader+dot('a'))+riffChunk("ANMF", frameHeader+dot('b'))+lastChunk)
}

// animatedGIF has three pixels, and frames of one in the middle.
func animatedGIF() string {
	colours := color.Palette{color.Gray{'a'}, color.Gray{'b'}, color.Gray{'c'}}
	frame := func(index byte) *image.Paletted {
		return &image.Paletted{Pix: []byte{index}, Stride: 1, Rect: image.Rect(1, 0, 2, 1), Palette: colours}
	}
	var file strings.Builder
	_ = gif.EncodeAll(&file, &gif.GIF{
		Image: []*image.Paletted{frame(1), frame(2)}, Delay: []int{0, 0}, Config: image.Config{Width: 3, Height: 1},
	})
	return file.String()
}

func TestAnimationsGiveTheirFirstFrame(t *testing.T) {
	for file, want := range map[string]string{
		animatedGIF():    "3 aba",
		animatedWebP(""): "4 \xff\xffa\xff\xff\xff\xff\xff",
	} {
		if got := summary([]byte(file)); got != want {
			t.Errorf("%.4q: got %q, want %q", file, got, want)
		}
	}
}

func exifOf(orientation uint32) string {
	return string(tiff.File(tiff.Page{Tags: tiff.Tags{tiff.Orientation: {orientation}}}))
}

const (
	exifPrefix = "Exif\x00\x00"
	xmpPrefix  = "http://ns.adobe.com/xap/1.0/\x00"
	xmpTurned  = `<rdf:Description tiff:Orientation="6"/>`
)

// turnedFiles are stored 4 pixels wide, and are 2 wide when upright.
var turnedFiles = map[string]string{
	"JPEG, EXIF":           jpegWith(exifPrefix + exifOf(6)),
	"JPEG, XMP":            jpegWith(xmpPrefix + xmpTurned),
	"JPEG, an XMP element": jpegWith(xmpPrefix + "<tiff:Orientation>8</tiff:Orientation>"),
	"JPEG, EXIF over XMP":  jpegWith(xmpPrefix+`tiff:Orientation="1"`, exifPrefix+exifOf(6)),
	"JPEG, damaged EXIF":   jpegWith(exifPrefix+"MM\x00*\xff", xmpPrefix+xmpTurned),
	"PNG, EXIF":            pngWith("eXIf" + exifOf(6)),
	"PNG, XMP":             pngWith("iTXtXML:com.adobe.xmp\x00\x00\x00\x00\x00" + xmpTurned),
	"PNG, compressed XMP":  pngWith("iTXtXML:com.adobe.xmp\x00\x01\x00en\x00\x00" + deflated(xmpTurned)),
	"PNG, XMP as text":     pngWith("tEXtXML:com.adobe.xmp\x00" + xmpTurned),
	"PNG, a raw profile": pngWith("zTXtRaw profile type exif\x00\x00" +
		deflated("\nexif\n32\n"+hex.EncodeToString([]byte(exifPrefix+exifOf(6)))+"\n")),
	"WebP, EXIF":          animatedWebP(riffChunk("EXIF", exifOf(6))),
	"WebP, prefixed EXIF": animatedWebP(riffChunk("EXIF", exifPrefix+exifOf(6))),
	"WebP, XMP":           animatedWebP(riffChunk("XMP ", xmpTurned)),
}

func TestOrientationInEachContainer(t *testing.T) {
	for name, file := range turnedFiles {
		if got := summary([]byte(file)); !strings.HasPrefix(got, "2 ") {
			t.Errorf("%s: got %q, want a width of 2", name, got)
		}
	}
}

func TestMotionJPEGNeedsNoHuffmanTables(t *testing.T) {
	file := greyJPEG()
	file = file[:strings.Index(file, "\xff\xc4")] + file[strings.LastIndex(file, "\xff\xda"):]
	if got, want := summary([]byte(file)), "4 "+strings.Repeat("\x80", 8); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestUnreadFilesAreNamed(t *testing.T) {
	frame := func(marker, sampling string) string {
		return "\xff\xd8\xff" + marker + "\x00\x11\x08\x00\x40\x00\x40\x03\x01" + sampling +
			"\x00\x02\x11\x00\x03\x11\x00"
	}
	const restarts, scan = "\xff\xdd\x00\x04\x00\x01", "\xff\xda\x00\x08\x01\x01\x00\x00\x00\x00"
	const valid = "valid JPEG image, but Skiff cannot read one with "
	for file, want := range map[string]string{
		"\x00\x00\x00\x18ftypheic\x00\x00\x00\x00": "a HEIC file",
		"\x00\x00\x00\x1cftypavif\x00\x00\x00\x00": "an AVIF file",
		"\x00\x00\x00\x0cJXL \r\n\x87\n":           "a JPEG XL file",
		"%PDF-1.7\n":                               "pdftoppm",
		"\ufeff<?xml version=\"1.0\"?>\n<svg>":     "an SVG file",
		"RIFF\x00\x00\x00\x00WAVE":                 "not a PNG",
		"PK\x03\x04":                               "not a PNG",

		frame("\xc9", "\x11"):                                valid + "arithmetic coding",
		frame("\xc0", "\x31"):                                valid + "unusual sampling factors",
		frame("\xc2", "\x22") + restarts + scan + "\xff\xd9": valid + "progressive scans",
		frame("\xc2", "\x22") + restarts + scan:              "bad JPEG image",
	} {
		if got := summary([]byte(file)); !strings.Contains(got, want) {
			t.Errorf("%q: got %q, want %q", file, got, want)
		}
	}
}

func FuzzPages(f *testing.F) {
	for _, file := range turnedFiles {
		f.Add([]byte(file))
	}
	for _, c := range tiffKinds {
		f.Add(tiff.File(c.page, c.page))
	}
	f.Add([]byte(animatedGIF()))
	f.Fuzz(func(t *testing.T, file []byte) {
		pages, err := Pages(file)
		if len(pages) == 0 && err == nil {
			t.Error("no pages and no error")
		}
		for _, page := range pages[:min(len(pages), 3)] {
			m, err := page.view()
			if err == nil && (len(m.Pix) == 0 || len(m.Pix) != 3*m.Width*m.Height) {
				t.Errorf("%d bytes for %d×%d pixels", len(m.Pix), m.Width, m.Height)
			}
		}
	})
}
