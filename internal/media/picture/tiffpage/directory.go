// Package tiffpage finds the pages of a TIFF file, and has a library decode them.
//
// The libraries read one directory, and misread several valid kinds without an
// error. So each page is shown to them in a form that they read rightly.
package tiffpage

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
)

const (
	// maxPages bounds a file's directories, which include thumbnails.
	maxPages = 10_000

	maxTags = 4096
	// maxValues bounds the numbers of one tag, and so a page's strips or tiles.
	maxValues = 1 << 20
)

const (
	tagSubfileBits      = 254
	tagSubfileType      = 255
	tagWidth            = 256
	tagHeight           = 257
	tagBits             = 258
	tagCompression      = 259
	tagPhotometric      = 262
	tagFillOrder        = 266
	tagStripOffsets     = 273
	tagOrientation      = 274
	tagSamples          = 277
	tagRowsPerStrip     = 278
	tagStripSizes       = 279
	tagPlanar           = 284
	tagGroup3Options    = 292
	tagGroup4Options    = 293
	tagPredictor        = 317
	tagColorMap         = 320
	tagTileWidth        = 322
	tagTileHeight       = 323
	tagTileOffsets      = 324
	tagTileSizes        = 325
	tagSubdirectories   = 330
	tagInkSet           = 332
	tagExtraSamples     = 338
	tagSampleFormat     = 339
	tagJPEGTables       = 347
	tagThumbnail        = 513
	tagYCbCrSubsampling = 530
	tagXMP              = 700
)

const typeByte, typeText, typeShort, typeLong, typeUndefined, typeDirectory, typeLong8 = 1, 2, 3, 4, 7, 13, 16

var typeSizes = map[uint16]int{
	typeByte: 1, typeText: 1, typeShort: 2, typeLong: 4, typeUndefined: 1, typeDirectory: 4, typeLong8: 8,
}

type byteOrder interface {
	binary.ByteOrder
	binary.AppendByteOrder
}

type file struct {
	data  []byte
	order byteOrder
	// The bytes in an offset, and in a directory's count of tags. BigTIFF has more.
	offsetSize, countSize int
}

// Page is one image in a file. It holds no pixels.
type Page struct {
	file
	entries []byte // each has a tag, a type, a count, and the values or their offset
}

func open(data []byte) (f file, ok bool) {
	switch string(data[:min(len(data), 4)]) {
	case "II*\x00":
		return file{data, binary.LittleEndian, 4, 2}, true
	case "MM\x00*":
		return file{data, binary.BigEndian, 4, 2}, true
	case "II+\x00":
		return file{data, binary.LittleEndian, 8, 8}, true
	case "MM\x00+":
		return file{data, binary.BigEndian, 8, 8}, true
	}
	return file{}, false
}

// Is reports whether data starts as a TIFF or BigTIFF file does.
func Is(data []byte) bool {
	_, ok := open(data)
	return ok
}

// List returns a file's pages, without its thumbnails and masks. If the file breaks
// off, the error comes with the pages before the break. Otherwise there is at least one.
func List(data []byte) ([]Page, error) {
	f, ok := open(data)
	if !ok {
		return nil, errors.New("not a TIFF image")
	}
	all, err := f.directories()
	pages := slices.DeleteFunc(slices.Clone(all), Page.isAuxiliary)
	switch {
	case len(pages) > 0 || err != nil:
		return pages, err
	case len(all) == 0:
		return nil, errors.New("bad TIFF image: it has no pages")
	case all[0].has(tagSubdirectories):
		return nil, errors.New("this is a camera's raw file, which Skiff cannot read: export it as PNG or JPEG")
	}
	return all, nil // with no full image, they are all that there is to read
}

var errCutShort = errors.New("bad TIFF image: it is cut short, and pages are missing")

// directories follows the chain of them. A link back to an earlier one ends it.
func (f file) directories() ([]Page, error) {
	var all []Page
	seen := map[uint64]bool{}
	at, ok := f.uint(uint64(f.offsetSize), f.offsetSize)
	if !ok {
		return nil, errCutShort
	}
	for at != 0 && !seen[at] {
		seen[at] = true
		if len(all) == maxPages {
			return nil, fmt.Errorf("the file has more pages than the limit of %d: split it", maxPages)
		}
		count, ok := f.uint(at, f.countSize)
		if !ok {
			return all, errCutShort
		}
		if count > maxTags {
			return all, fmt.Errorf("bad TIFF image: a page has %d tags, but the limit is %d", count, maxTags)
		}
		start := at + uint64(f.countSize)
		size := count * uint64(f.entrySize())
		entries, ok := f.bytes(start, size)
		if !ok {
			return all, errCutShort
		}
		if count > 0 {
			all = append(all, Page{f, entries})
		}
		at, _ = f.uint(start+size, f.offsetSize) // some writers leave out the last link
	}
	return all, nil
}

func (f file) entrySize() int { return 4 + 2*f.offsetSize }

func (f file) bytes(at, size uint64) ([]byte, bool) {
	if length := uint64(len(f.data)); at > length || size > length-at {
		return nil, false
	}
	return f.data[at:][:size], true
}

func (f file) uint(at uint64, size int) (uint64, bool) {
	b, ok := f.bytes(at, uint64(size))
	return f.parse(b), ok
}

func (f file) parse(number []byte) uint64 {
	switch len(number) {
	case 1:
		return uint64(number[0])
	case 2:
		return uint64(f.order.Uint16(number))
	case 4:
		return uint64(f.order.Uint32(number))
	case 8:
		return f.order.Uint64(number)
	}
	return 0
}

// values returns a tag's values and the size of one, or nothing if they are absent or cut short.
func (p Page) values(tag uint16) (values []byte, size int) {
	for entry := range slices.Chunk(p.entries, p.entrySize()) {
		if p.order.Uint16(entry) != tag {
			continue
		}
		size = typeSizes[p.order.Uint16(entry[2:])]
		count := p.parse(entry[4:][:p.offsetSize])
		inline := entry[4+p.offsetSize:]
		total := min(count, math.MaxUint32) * uint64(size)
		if total <= uint64(len(inline)) {
			return inline[:total], size
		}
		values, _ = p.bytes(p.parse(inline), total)
		return values, size
	}
	return nil, 0
}

func (p Page) has(tag uint16) bool {
	values, _ := p.values(tag)
	return len(values) > 0
}

// count returns how many values a tag has.
func (p Page) count(tag uint16) int {
	values, size := p.values(tag)
	return len(values) / max(size, 1)
}

// numbers returns up to maxValues of a tag's values. None is too large for an int of 32 bits.
func (p Page) numbers(tag uint16) []int {
	var numbers []int
	values, size := p.values(tag)
	for ; len(values) > 0 && len(numbers) < maxValues; values = values[size:] {
		numbers = append(numbers, int(min(p.parse(values[:size]), math.MaxInt32)))
	}
	return numbers
}

// number returns a tag's first value.
func (p Page) number(tag uint16, fallback int) int {
	values, size := p.values(tag)
	if len(values) == 0 {
		return fallback
	}
	return int(min(p.parse(values[:size]), math.MaxInt32))
}

// isAuxiliary holds of a thumbnail or a mask that goes with another image.
func (p Page) isAuxiliary() bool {
	const reducedBit, maskBit, reducedType = 1, 4, 2
	return p.number(tagSubfileBits, 0)&(reducedBit|maskBit) != 0 ||
		p.number(tagSubfileType, 0) == reducedType ||
		p.has(tagThumbnail) && !p.has(tagWidth)
}

// Size returns the page's width and height as it is stored.
func (p Page) Size() (width, height int) { return p.number(tagWidth, 0), p.number(tagHeight, 0) }

// Orientation returns the page's EXIF orientation, or 0 if it states none.
func (p Page) Orientation() int { return p.number(tagOrientation, 0) }

// XMP returns the page's XMP packet, if it has one.
func (p Page) XMP() []byte {
	packet, _ := p.values(tagXMP)
	return packet
}
