package picture

import (
	"bytes"
	"image"
	"image/png"
	"strings"
	"testing"
)

var netpbm = map[string][]byte{
	"P1 2 1 01":                         {255, 255, 255, 0, 0, 0},
	"P2\n# two greys\n2 1\n4\n1 4":      {64, 64, 64, 255, 255, 255},
	"P3 1 1 255 1 2 3\n":                {1, 2, 3},
	"P4 1 2\n\x80\x7f":                  {0, 0, 0, 255, 255, 255},
	"P5 1 1 65535\n\x80\x80":            {128, 128, 128},
	"P6 2 1 255\n\n\x02\x03\x04\x05#":   {10, 2, 3, 4, 5, '#'},
	"P6\r\n1 1\r\n255\n\x01\x02\x03end": {1, 2, 3},
}

func TestNetpbm(t *testing.T) {
	for file, want := range netpbm {
		if got, err := Decode([]byte(file)); err != nil || !bytes.Equal(got.Pix, want) {
			t.Errorf("%q gives %v and %v, want %v", file, got.Pix, err, want)
		}
	}
}

func TestTransparentPixelsKeepTheirColour(t *testing.T) {
	var file bytes.Buffer
	invisible := &image.NRGBA{Pix: []byte{10, 20, 30, 0}, Stride: 4, Rect: image.Rect(0, 0, 1, 1)}
	if err := png.Encode(&file, invisible); err != nil {
		t.Fatal(err)
	}
	if got, err := Decode(file.Bytes()); err != nil || !bytes.Equal(got.Pix, []byte{10, 20, 30}) {
		t.Errorf("got %v and %v", got, err)
	}
}

func TestBadFiles(t *testing.T) {
	for file, want := range map[string]string{
		"":                    "not a PNG",
		"<html>":              "not a PNG",
		"\x89PNG\r\n":         "bad PNG image",
		"P6 2 2 255\n\x00":    "unexpected EOF",
		"P6 99999 99999 255 ": "the limit is",
		"P5 1 1 0\n":          "of up to 0",
	} {
		if _, err := Decode([]byte(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", file, err, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for file := range netpbm {
		f.Add([]byte(file))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		if m, err := Decode(file); err == nil && len(m.Pix) != 3*m.Width*m.Height {
			t.Errorf("%d bytes for %d×%d pixels", len(m.Pix), m.Width, m.Height)
		}
	})
}
