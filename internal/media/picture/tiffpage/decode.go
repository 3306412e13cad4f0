package tiffpage

import (
	"fmt"
	"image"
	"io"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
)

// maxStoredBytes bounds a page before compression, with the padding of its tiles.
const maxStoredBytes = 1 << 30

// Library decodes the first page of a TIFF file.
type Library func(io.Reader) (image.Image, error)

type decoder struct {
	layout
	page    Page
	library Library
}

// Decode returns the page's pixels as they are stored. The caller bounds its size.
func (p Page) Decode(library Library) (image.Image, error) {
	d := decoder{p.layout(), p, library}
	if feature := p.unsupported(d.layout); feature != "" {
		return nil, fmt.Errorf("this is a valid TIFF image, but Skiff cannot read one with %s: "+
			"save it as PNG, or as an RGB or grey TIFF with LZW compression", feature)
	}
	if size := d.storedBytes(); size > maxStoredBytes {
		return nil, fmt.Errorf("the image takes %.0f MiB uncompressed, but the limit is %d: "+
			"shrink it, or cut it into parts", size/(1<<20), maxStoredBytes>>20)
	}
	if pieces := max(p.count(tagStripOffsets), p.count(tagTileOffsets)); pieces > maxValues {
		return nil, fmt.Errorf("the image has %d strips or tiles, but the limit is %d: save it as PNG",
			pieces, maxValues)
	}
	m, err := d.decode()
	if err != nil {
		// The libraries do not tell a damaged file from one that is new to them.
		return nil, fmt.Errorf("the TIFF image cannot be decoded (%w): if other programs open it, save it as PNG", err)
	}
	return m, nil
}

func (d decoder) storedBytes() float64 {
	padded := func(side int, tileTag uint16) float64 {
		tile := int64(max(d.page.number(tileTag, 1), 1))
		return float64((int64(side) + tile - 1) / tile * tile)
	}
	sampleBytes := generic.CeilDiv(d.bits, 8)
	return padded(d.width, tagTileWidth) * padded(d.height, tagTileHeight) * float64(d.samples*sampleBytes)
}

func (d decoder) decode() (image.Image, error) {
	isRGB := d.photometric == rgb && (d.samples == 3 || d.samples == 4 && d.alpha != noAlpha)
	if !d.planar && (isRGB || d.photometric == yCbCr) {
		return d.call(d.tags())
	}
	samples, err := d.readSamples()
	if err != nil {
		return nil, err
	}
	return d.colour(samples)
}

// tags returns what a library needs to know of the page.
func (d decoder) tags() tags {
	t := tags{
		tagWidth: {d.width}, tagHeight: {d.height}, tagSamples: {d.samples},
		tagBits:        slices.Repeat([]int{d.bits}, d.samples),
		tagPhotometric: {d.photometric}, tagCompression: {d.compression},
	}
	if d.differences {
		t[tagPredictor] = []int{2}
	}
	if d.alpha != noAlpha {
		t[tagExtraSamples] = []int{d.alpha}
	}
	for _, tag := range []uint16{
		tagStripOffsets, tagStripSizes, tagRowsPerStrip, tagTileOffsets, tagTileSizes, tagTileWidth, tagTileHeight,
		tagGroup3Options, tagGroup4Options, tagYCbCrSubsampling,
	} {
		t[tag] = d.page.numbers(tag)
	}
	return t
}

func (d decoder) call(t tags) (m image.Image, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			m = nil
			err = fmt.Errorf("%v", cause)
		}
	}()
	return d.library(d.page.rewrite(t, d.jpegTables()))
}

// jpegTables returns what the page's JPEG streams share.
func (d decoder) jpegTables() []byte {
	if d.compression != jpeg {
		return nil
	}
	tables, _ := d.page.values(tagJPEGTables)
	return tables
}
