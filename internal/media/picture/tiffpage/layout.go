package tiffpage

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
)

// Photometric interpretations.
const whiteIsZero, blackIsZero, rgb, palette, cmyk, yCbCr = 0, 1, 2, 3, 5, 6

// Compressions.
const (
	uncompressed = 1
	faxRuns      = 2
	group3       = 3
	group4       = 4
	lzw          = 5
	jpeg         = 7
	deflate      = 8
	packBits     = 32773
	oldDeflate   = 32946
)

// The meanings of the sample that follows a pixel's colours.
const noAlpha, premultipliedAlpha, straightAlpha = 0, 1, 2

const maxSamples = 8

// colourSamples has the photometric interpretations that are read.
var colourSamples = map[int]int{whiteIsZero: 1, blackIsZero: 1, rgb: 3, palette: 1, cmyk: 4, yCbCr: 3}

// layout is how a page's pixels are stored.
type layout struct {
	width, height            int
	samples, bits            int // in a pixel, and in a sample
	photometric, compression int
	alpha                    int
	planar                   bool // each sample has a plane of its own
	differences              bool // each sample is stored less the one to its left
}

func (p Page) layout() layout {
	l := layout{
		samples:     p.number(tagSamples, max(len(p.numbers(tagBits)), 1)),
		bits:        p.number(tagBits, 1),
		photometric: p.number(tagPhotometric, whiteIsZero),
		compression: cmp.Or(p.number(tagCompression, 0), uncompressed),
	}
	l.width, l.height = p.Size()
	l.planar = l.samples > 1 && p.number(tagPlanar, 1) == 2
	// As in libtiff, the other compressions take no notice of a predictor.
	l.differences = p.number(tagPredictor, 1) == 2 && slices.Contains([]int{lzw, deflate, oldDeflate}, l.compression)
	if l.samples > colourSamples[l.photometric] {
		l.alpha = min(p.number(tagExtraSamples, straightAlpha), straightAlpha)
	}
	return l
}

func (l layout) isFax() bool { return faxRuns <= l.compression && l.compression <= group4 }

func (l layout) isGrey() bool { return l.photometric == whiteIsZero || l.photometric == blackIsZero }

var (
	otherCompressions = map[int]string{
		6: "old-style JPEG", 32771: "word-aligned fax", 34661: "JBIG", 33003: "JPEG 2000", 33005: "JPEG 2000",
		34712: "JPEG 2000", 34887: "LERC", 34925: "LZMA", 50000: "Zstandard", 50001: "WebP", 50002: "JPEG XL",
	}
	otherColours = map[int]string{8: "Lab", 9: "Lab", 10: "Lab", 32803: "raw camera", 34892: "raw camera"}
)

// unsupported names the feature that keeps a page from being read, if there is one.
func (p Page) unsupported(l layout) string {
	colours := colourSamples[l.photometric]
	switch {
	case !l.isFax() && !slices.Contains([]int{uncompressed, lzw, jpeg, deflate, packBits, oldDeflate}, l.compression):
		return cmp.Or(otherCompressions[l.compression], fmt.Sprint("type ", l.compression)) + " compression"
	case l.compression == group3 && p.number(tagGroup3Options, 0)&twoDimensions != 0:
		return "two-dimensional Group 3 fax compression"
	case l.compression == group3 && p.number(tagGroup3Options, 0)&fillBits != 0 && p.has(tagTileWidth):
		return "Group 3 fax compression with fill bits in tiles"
	case colours == 0:
		return cmp.Or(otherColours[l.photometric], fmt.Sprint("type ", l.photometric)) + " colours"
	case l.photometric == cmyk && p.number(tagInkSet, 1) != 1:
		return "inks other than CMYK"
	case l.photometric == yCbCr && l.compression != jpeg:
		return "YCbCr colours but no JPEG compression"
	case p.number(tagSampleFormat, 1) != 1:
		return "signed or floating-point samples"
	case l.samples < colours || l.samples > maxSamples:
		return fmt.Sprintf("%d samples in a pixel", l.samples)
	case slices.ContainsFunc(p.numbers(tagBits), func(bits int) bool { return bits != l.bits }):
		return "samples of different sizes"
	case !l.readsBits():
		return fmt.Sprintf("samples of %d bits", l.bits)
	case l.isFax() && !l.isGrey():
		return "fax compression of colours"
	case l.compression == jpeg && l.photometric == yCbCr && l.planar:
		return "JPEG compression of separate YCbCr planes"
	case l.compression == jpeg && !l.planar && l.samples != 1 && (l.samples != 3 || colours != 3):
		return "JPEG compression of CMYK or transparency"
	case l.compression == jpeg && l.photometric == rgb && !l.planar && !p.hasRGBStream():
		return "RGB colours in a JPEG stream that is not marked as RGB"
	}
	return ""
}

// hasRGBStream reports whether the page's JPEG data has one of the two marks
// without which package jpeg takes it for YCbCr: components named R, G and B, or Adobe's.
func (p Page) hasRGBStream() bool {
	const longestHeader = 2048
	start := p.number(tagStripOffsets, p.number(tagTileOffsets, 0))
	stream := p.data[min(start, len(p.data)):]
	header := stream[:min(len(stream), longestHeader)]
	return bytes.Contains(header, []byte("\x03R\x11")) || bytes.Contains(header, []byte("\xff\xee\x00\x0eAdobe"))
}

func (l layout) readsBits() bool {
	switch {
	case l.isFax():
		return l.bits == 1 && l.samples == 1
	case l.compression == jpeg:
		return l.bits == 8
	case l.bits == 1 || l.bits == 2 || l.bits == 4:
		return l.samples == 1 && !l.differences
	}
	return l.bits == 8 || l.bits == 16 && l.photometric != palette
}
