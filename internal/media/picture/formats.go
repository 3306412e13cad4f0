package picture

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"slices"

	"golang.org/x/image/bmp"
	"golang.org/x/image/webp"
)

// format is a kind of file that has one image to read.
type format struct {
	name     string
	magic    []string // how a file may start, with ? for any byte
	header   func(io.Reader) (image.Config, error)
	decode   func(io.Reader) (image.Image, error)
	metadata func(file []byte) metadata // or nil
}

// The formats are not looked up in package image, where a program may have added
// others that this package does not know how to bound.
var formats = []format{
	{"PNG", []string{"\x89PNG"}, png.DecodeConfig, png.Decode, pngMetadata},
	{"JPEG", []string{startOfImage}, jpeg.DecodeConfig, decodeJPEG, jpegMetadata},
	{"GIF", []string{"GIF87a", "GIF89a"}, gif.DecodeConfig, decodeGIF, nil},
	{"BMP", []string{"BM"}, bmpConfig, decodeBMP, nil},
	{"WebP", []string{"RIFF????WEBP"}, webp.DecodeConfig, decodeWebP, webpMetadata},
	{"PNM", []string{"P1", "P2", "P3", "P4", "P5", "P6"}, pnmConfig, decodePNM, nil},
}

// foreignFormats are known only so that an error can name them.
var foreignFormats = []struct {
	name  string
	magic []string
}{
	{"an AVIF", []string{"????ftypavif", "????ftypavis", "????ftypmif1????avif", "????ftypmif1????mif1avif"}},
	{"a HEIC", []string{"????ftyphei", "????ftyphev", "????ftypmif1", "????ftypmsf1"}},
	{"a JPEG XL", []string{"\xff\x0a", "????JXL \r\n"}},
	{"a JPEG 2000", []string{"\xff\x4f\xff\x51", "????jP  \r\n"}},
	{"a Photoshop", []string{"8BPS"}},
	{"a PostScript", []string{"%!PS", "\xc5\xd0\xd3\xc6"}},
	{"a DjVu", []string{"AT&TFORM"}},
	{"an ICO", []string{"\x00\x00\x01\x00"}},
	{"a QOI", []string{"qoif"}},
	{"an OpenEXR", []string{"v/1\x01"}},
	{"a PAM", []string{"P7\n"}},
	{"a PFM", []string{"PF\n", "Pf\n"}},
}

func startsAs(file []byte, magic []string) bool {
	return slices.ContainsFunc(magic, func(start string) bool {
		for i := range len(start) {
			if i == len(file) || start[i] != '?' && start[i] != file[i] {
				return false
			}
		}
		return true
	})
}

func formatOf(file []byte) format {
	for _, f := range formats {
		if startsAs(file, f.magic) {
			return f
		}
	}
	return format{}
}

// decode also reports whether luma, if there is any, runs from 16 to 235 as in video.
func decode(file []byte) (m image.Image, video bool, err error) {
	f := formatOf(file)
	if f.name == "" {
		return nil, false, foreign(file)
	}
	defer func() {
		if cause := recover(); cause != nil {
			m = nil
			err = fmt.Errorf("bad %s image: %v", f.name, cause)
		}
	}()
	size, err := f.header(bytes.NewReader(file))
	if err != nil {
		return nil, false, unread(f.name, file, err)
	}
	if err := checkSize(size.Width, size.Height); err != nil {
		return nil, false, err
	}
	m, err = f.decode(bytes.NewReader(file))
	if err != nil {
		return nil, false, unread(f.name, file, err)
	}
	return m, f.name == "WebP", nil
}

// foreign returns the error for a file in none of the formats.
func foreign(file []byte) error {
	const refusal = "this is %s file, which Skiff cannot read: %s"
	for _, f := range foreignFormats {
		if startsAs(file, f.magic) {
			return fmt.Errorf(refusal, f.name, "convert it to PNG or JPEG")
		}
	}
	// These two may have other things before their marks.
	head := bytes.TrimLeft(file[:min(len(file), 1024)], "\ufeff \t\r\n")
	switch {
	case bytes.Contains(head, []byte("%PDF-")):
		return fmt.Errorf(refusal, "a PDF", "save its pages as images, as pdftoppm -png -r 200 FILE page does")
	case bytes.HasPrefix(head, []byte("<")) && bytes.Contains(head, []byte("<svg")):
		return fmt.Errorf(refusal, "an SVG", "export it as PNG")
	}
	return errors.New("not a PNG, JPEG, GIF, BMP, TIFF, WebP or PNM image")
}

// unread tells a sound file of a kind that has no decoder from a damaged one.
func unread(format string, file []byte, err error) error {
	feature := ""
	switch {
	case format == "JPEG":
		feature = unsupportedInJPEG(file, err)
	case errors.Is(err, bmp.ErrUnsupported):
		feature = "its compression or depth"
	}
	if feature == "" {
		return fmt.Errorf("bad %s image: %w", format, err)
	}
	return fmt.Errorf("this is a valid %s image, but Skiff cannot read one with %s: save it as PNG", format, feature)
}
