package imagefile

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"image"
	"image/jpeg"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/media/picture"
	tiff "github.com/skiff/skiff/internal/media/picture/tifftest"
)

// summary gives each page's width and reds, and then any error.
func summary(file []byte) string {
	var parts []string
	pages, err := Pages(file)
	for _, page := range pages {
		m, err := page.view()
		if err != nil {
			parts = append(parts, err.Error())
			continue
		}
		var reds []byte
		for pixel := range slices.Chunk(m.Pix, 3) {
			reds = append(reds, pixel[0])
		}
		parts = append(parts, fmt.Sprintf("%d %s", m.Width, reds))
	}
	if err != nil {
		parts = append(parts, err.Error())
	}
	return strings.Join(parts, "|")
}

func deflated(data string) string {
	var out strings.Builder
	w := zlib.NewWriter(&out)
	_, _ = w.Write([]byte(data))
	_ = w.Close()
	return out.String()
}

func greys(levels ...byte) (pix []byte) {
	for _, level := range levels {
		pix = append(pix, level, level, level)
	}
	return pix
}

// fax is four pixels of zeros and four of ones. In T.4 their runs are 1011 and 011.
func fax(compression, photometric, options uint32, data string) tiff.Page {
	return tiff.Grey(8, 1, tiff.Tags{
		tiff.Bits: {1}, tiff.Compression: {compression}, tiff.Photometric: {photometric}, tiff.Group3Options: {options},
	}, data)
}

var (
	whiteThenBlack = greys(255, 255, 255, 255, 0, 0, 0, 0)
	blackThenWhite = greys(0, 0, 0, 0, 255, 255, 255, 255)
	cyanThenGrey   = []byte{0, 255, 255, 200, 200, 200}
)

var tiffKinds = map[string]struct {
	page tiff.Page
	want []byte
}{
	"fill order":    {tiff.Grey(2, 1, tiff.Tags{tiff.FillOrder: {2}}, "\x80\x0f"), greys(1, 0xf0)},
	"white is zero": {tiff.Grey(2, 1, tiff.Tags{tiff.Photometric: {0}}, "\x00\x37"), greys(255, 200)},
	"4 bits":        {tiff.Grey(3, 2, tiff.Tags{tiff.Bits: {4}}, "\x01\xf0\x23\x40"), greys(0, 17, 255, 34, 51, 68)},
	"16 bits":       {tiff.Grey(2, 1, tiff.Tags{tiff.Bits: {16}}, "\x01\xff\x80\x00"), greys(1, 128)},
	"PackBits, fill order": {
		tiff.Grey(3, 1, tiff.Tags{tiff.Compression: {32773}, tiff.FillOrder: {2}}, "\x7f\x80"), greys(1, 1, 1),
	},
	"palette": {
		tiff.Grey(2, 1, tiff.Tags{
			tiff.Bits: {1}, tiff.Photometric: {3}, tiff.ColorMap: {0xc800, 0, 0xc800, 0xffff, 0xc800, 0xffff},
		}, "\x80"),
		cyanThenGrey,
	},
	"CMYK": {
		tiff.Grey(2, 1, tiff.Tags{tiff.Photometric: {5}, tiff.Samples: {4}}, "\xff\x00\x00\x00\x00\x00\x00\x37"),
		cyanThenGrey,
	},
	"CMYK in differences": {
		tiff.Grey(2, 1, tiff.Tags{tiff.Photometric: {5}, tiff.Samples: {4}, tiff.Compression: {8}, tiff.Predictor: {2}},
			deflated("\xff\x00\x00\x00\x01\x00\x00\x37")),
		cyanThenGrey,
	},
	"planes": {
		tiff.Grey(2, 1, tiff.Tags{tiff.Photometric: {2}, tiff.Samples: {3}, tiff.Planar: {2}},
			"\x00\xc8", "\xff\xc8", "\xff\xc8"),
		cyanThenGrey,
	},
	"RGB and a sample that is not alpha": {
		tiff.Grey(2, 1, tiff.Tags{tiff.Photometric: {2}, tiff.Samples: {4}, tiff.ExtraSamples: {0}},
			"\x00\xff\xff\x09\xc8\xc8\xc8\x00"),
		cyanThenGrey,
	},
	"grey with alpha": {
		tiff.Grey(2, 1, tiff.Tags{tiff.Samples: {2}, tiff.ExtraSamples: {2}}, "\x0a\xff\x00\x37"), greys(10, 200),
	},
	"grey times its alpha": {
		tiff.Grey(1, 1, tiff.Tags{tiff.Samples: {2}, tiff.ExtraSamples: {1}}, "\x33\x33"), greys(51),
	},
	"16 bits with alpha, in differences that carry": {
		tiff.Grey(2, 1, tiff.Tags{tiff.Samples: {2}, tiff.Bits: {16}, tiff.Compression: {8}, tiff.Predictor: {2}},
			deflated("\x01\xff\xff\xff\x00\x01\x00\x00")),
		greys(1, 2),
	},
	"tiles": {
		tiff.Grey(17, 1, tiff.Tags{tiff.TileWidth: {16}, tiff.TileHeight: {16}},
			strings.Repeat("\x01", 256), strings.Repeat("\x02", 256)),
		greys(append(bytes.Repeat([]byte{1}, 16), 2)...),
	},
	"fax runs":                    {fax(2, 0, 0, "\xb6"), whiteThenBlack},
	"Group 3":                     {fax(3, 0, 0, "\x00\x1b\x60"), whiteThenBlack},
	"Group 3 with fill bits":      {fax(3, 0, 4, "\x00\x01\xb6"), whiteThenBlack},
	"Group 4":                     {fax(4, 0, 0, "\x36\xc0\x04\x00\x40"), whiteThenBlack},
	"Group 4 where black is zero": {fax(4, 1, 0, "\x36\xc0\x04\x00\x40"), blackThenWhite},
	"JPEG": {
		tiff.Grey(4, 2, tiff.Tags{tiff.Compression: {7}}, greyJPEG()), bytes.Repeat([]byte{128}, 24),
	},
}

// greyJPEG has 4×2 pixels of 128, which any quality keeps.
func greyJPEG() string {
	var file strings.Builder
	_ = jpeg.Encode(&file, &image.Gray{Pix: bytes.Repeat([]byte{128}, 8), Stride: 4, Rect: image.Rect(0, 0, 4, 2)}, nil)
	return file.String()
}

func TestKindsOfTIFF(t *testing.T) {
	for name, c := range tiffKinds {
		pages, err := Pages(tiff.File(c.page))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if got, err := pages[0].view(); err != nil || !bytes.Equal(got.Pix, c.want) {
			t.Errorf("%s: got %v and %v, want %v", name, got.Pix, err, c.want)
		}
	}
}

func TestTheEngineReadsTIFFWithItsOwnLibrary(t *testing.T) {
	for _, name := range []string{"fill order", "CMYK in differences", "planes", "Group 4 where black is zero"} {
		c := tiffKinds[name]
		if got, err := picture.Decode(tiff.File(c.page)); err != nil || !bytes.Equal(got.Pix, c.want) {
			t.Errorf("%s: got %v and %v, want %v", name, got.Pix, err, c.want)
		}
	}
}

func TestOtherKindsOfTIFFAreNamed(t *testing.T) {
	for want, tags := range map[string]tiff.Tags{
		"Zstandard compression":    {tiff.Compression: {50000}},
		"two-dimensional Group 3":  {tiff.Compression: {3}, tiff.Group3Options: {5}},
		"Lab colours":              {tiff.Photometric: {8}, tiff.Samples: {3}},
		"signed or floating-point": {tiff.SampleFormat: {3}, tiff.Bits: {32}},
		"samples of 12 bits":       {tiff.Bits: {12}},
		"JPEG compression of CMYK": {tiff.Compression: {7}, tiff.Photometric: {5}, tiff.Samples: {4}},
		"RGB colours in a JPEG":    {tiff.Compression: {7}, tiff.Photometric: {2}, tiff.Samples: {3}},
	} {
		got := summary(tiff.File(tiff.Grey(1, 1, tags, "data")))
		if !strings.Contains(got, "valid TIFF image, but Skiff cannot read one with "+want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestPages(t *testing.T) {
	first, second := tiff.Grey(1, 1, nil, "a"), tiff.Grey(2, 1, tiff.Tags{tiff.Orientation: {2}}, "bc")
	thumbnail := tiff.Grey(1, 1, tiff.Tags{tiff.SubfileBits: {1}}, "t")
	two := tiff.File(first, second)
	many := slices.Repeat([]tiff.Page{first}, 10_001)
	hugeTiles := tiff.Tags{tiff.TileWidth: {1024}, tiff.TileHeight: {1024}}
	const tileOffsets = 324
	manyTiles := tiff.Tags{tileOffsets: make([]uint32, 1<<20+1)}
	for name, c := range map[string]struct {
		file []byte
		want string
	}{
		"too many tiles":   {tiff.File(tiff.Grey(1, 1, manyTiles, "a")), "1048577 strips or tiles"},
		"two":              {two, "^1 a\\|2 cb$"},
		"thumbnails":       {tiff.File(thumbnail, first, thumbnail, second), "^1 a\\|2 cb$"},
		"only a thumbnail": {tiff.File(thumbnail), "^1 t$"},
		"a loop":           {slices.Concat(two[:len(two)-4], two[4:8]), "^1 a\\|2 cb$"},
		"cut short":        {two[:len(two)-20], "^1 a\\|[^|]*pages are missing$"},
		"a bad page":       {tiff.File(tiff.Grey(9, 9, nil, "a"), first), "cannot be decoded.*\\|1 a$"},
		"none":             {tiff.File(), "no pages"},
		"too many":         {tiff.File(many...), "^[^|]*limit of 10000"},
		"too large":        {tiff.File(tiff.Grey(1<<20, 1<<20, nil, "a")), "the limit is 134217728"},
		"mostly padding":   {tiff.File(tiff.Grey(1, 1<<27, hugeTiles, "a")), "the limit is 1024"},
	} {
		if got := summary(c.file); !regexp.MustCompile(c.want).MatchString(got) {
			t.Errorf("%s: got %.200q, want %q", name, got, c.want)
		}
	}
}

func TestOrientations(t *testing.T) {
	for i, want := range []string{
		"3 abcdef", "3 cbafed", "3 fedcba", "3 defabc", "2 adbecf", "2 daebfc", "2 fcebda", "2 cfbead", "3 abcdef",
	} {
		page := tiff.Grey(3, 2, tiff.Tags{tiff.Orientation: {uint32(i + 1)}}, "abcdef")
		if got := summary(tiff.File(page)); got != want {
			t.Errorf("orientation %d: got %q, want %q", i+1, got, want)
		}
	}
}
