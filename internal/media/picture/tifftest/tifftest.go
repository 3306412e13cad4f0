// Package tifftest builds TIFF files for tests.
package tifftest

import (
	"encoding/binary"
	"image"
	"maps"
	"slices"
)

// The tags that tests set, by their numbers in TIFF 6.0.
const (
	SubfileBits   = 254
	Width         = 256
	Height        = 257
	Bits          = 258
	Compression   = 259
	Photometric   = 262
	FillOrder     = 266
	Orientation   = 274
	Samples       = 277
	Planar        = 284
	Group3Options = 292
	Predictor     = 317
	ColorMap      = 320
	TileWidth     = 322
	TileHeight    = 323
	ExtraSamples  = 338
	SampleFormat  = 339

	stripOffsets, stripSizes, tileOffsets, tileSizes = 273, 279, 324, 325
)

// Tags hold numbers.
type Tags map[uint16][]uint32

// Page is a directory, and its strips or tiles.
type Page struct {
	Tags   Tags
	Blocks []string
}

// Grey returns a page of 8 bits a pixel, unless its tags are changed.
func Grey(width, height uint32, changes Tags, blocks ...string) Page {
	tags := Tags{Width: {width}, Height: {height}, Bits: {8}, Photometric: {1}}
	maps.Copy(tags, changes)
	return Page{tags, blocks}
}

// Of returns an uncompressed page with an image's pixels.
func Of(m *image.NRGBA) Page {
	tags := Tags{Photometric: {2}, Samples: {4}, ExtraSamples: {2}}
	return Grey(uint32(m.Rect.Dx()), uint32(m.Rect.Dy()), tags, string(m.Pix))
}

// File returns a big-endian file. Its last four bytes are the last page's link to a next one.
func File(pages ...Page) []byte {
	order := binary.BigEndian
	file := []byte("MM\x00*\x00\x00\x00\x00")
	for _, page := range pages {
		linkAt := len(file) - 4
		tags := maps.Clone(page.Tags)
		offsets := uint16(stripOffsets)
		sizes := uint16(stripSizes)
		if tags[TileWidth] != nil {
			offsets, sizes = tileOffsets, tileSizes
		}
		for _, block := range page.Blocks {
			tags[offsets] = append(tags[offsets], uint32(len(file)))
			tags[sizes] = append(tags[sizes], uint32(len(block)))
			file = append(file, block...)
		}
		directory := order.AppendUint16(nil, uint16(len(tags)))
		for _, tag := range slices.Sorted(maps.Keys(tags)) {
			const typeLong = 4
			value := tags[tag][0]
			if len(tags[tag]) > 1 {
				value = uint32(len(file))
				file, _ = binary.Append(file, order, tags[tag])
			}
			directory, _ = binary.Append(directory, order, []uint16{tag, typeLong})
			directory, _ = binary.Append(directory, order, []uint32{uint32(len(tags[tag])), value})
		}
		order.PutUint32(file[linkAt:], uint32(len(file)))
		file = order.AppendUint32(append(file, directory...), 0)
	}
	return file
}
