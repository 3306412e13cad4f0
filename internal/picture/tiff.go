package picture

import (
	"bytes"
	"encoding/binary"
	"errors"
	"image"
	"image/color"
	"io"
	"maps"
	"slices"

	"golang.org/x/image/tiff"
)

const (
	tagWidth        = 256
	tagBits         = 258
	tagPhotometric  = 262
	tagOrientation  = 274
	tagSamples      = 277
	tagPlanar       = 284
	tagPredictor    = 317
	tagTileWidth    = 322
	tagExtraSamples = 338
	tagSampleFormat = 339

	typeShort, typeLong = 3, 4
	blackIsZero, inks   = 1, 5 // photometric interpretations
)

// directory is the first list of tags in TIFF or EXIF data.
type directory struct {
	data  []byte
	order interface {
		binary.ByteOrder
		binary.AppendByteOrder
	}
	entries map[uint16][]byte // 12 bytes each: tag, type, count, and the values or their offset
}

// readDirectory returns as many entries as are whole.
func readDirectory(data []byte) directory {
	d := directory{data: data, order: binary.LittleEndian, entries: map[uint16][]byte{}}
	if bytes.HasPrefix(data, []byte("MM\x00*")) {
		d.order = binary.BigEndian
	} else if !bytes.HasPrefix(data, []byte("II*\x00")) {
		return d
	}
	if len(data) < 8 || uint64(d.order.Uint32(data[4:]))+2 > uint64(len(data)) {
		return d
	}
	list := data[d.order.Uint32(data[4:]):]
	for n, rest := d.order.Uint16(list), list[2:]; n > 0 && len(rest) >= 12; n, rest = n-1, rest[12:] {
		d.entries[d.order.Uint16(rest)] = rest[:12]
	}
	return d
}

// number returns a tag's first value, or 0.
func (d directory) number(tag uint16) uint32 {
	entry := d.entries[tag]
	if entry == nil {
		return 0
	}
	kind, count, values := d.order.Uint16(entry[2:]), d.order.Uint32(entry[4:]), entry[8:]
	if kind == typeShort && count > 2 || kind == typeLong && count > 1 {
		values = d.data[min(uint64(d.order.Uint32(values)), uint64(len(d.data))):]
	}
	switch {
	case kind == typeShort && len(values) >= 2:
		return uint32(d.order.Uint16(values))
	case kind == typeLong && len(values) >= 4:
		return d.order.Uint32(values)
	}
	return 0
}

func (d directory) set(tag uint16, value uint32) {
	entry := d.order.AppendUint16(d.order.AppendUint16(nil, tag), typeLong)
	d.entries[tag] = d.order.AppendUint32(d.order.AppendUint32(entry, 1), value)
}

// rewritten returns a copy of the data that has the entries as they now are.
func (d directory) rewritten() []byte {
	out := d.order.AppendUint16(slices.Clone(d.data), uint16(len(d.entries)))
	d.order.PutUint32(out[4:], uint32(len(d.data)))
	for _, tag := range slices.Sorted(maps.Keys(d.entries)) {
		out = append(out, d.entries[tag]...)
	}
	return d.order.AppendUint32(out, 0)
}

// interleaved is a TIFF file in CMYK, or in grey with alpha. Package tiff reads
// neither, so it is given the samples as the pixels of a wider grey image.
type interleaved struct {
	samples       int // in a pixel, or 1 for any other file
	period        int // the bytes after which differences start afresh, or 0 if they are not used
	premultiplied bool
	file          []byte
}

func openTIFF(r io.Reader) (interleaved, error) {
	file, err := io.ReadAll(r)
	d := readDirectory(file)
	samples, kind := d.number(tagSamples), d.number(tagPhotometric)
	switch special := kind == inks && samples == 4 || kind == blackIsZero && samples == 2; {
	case err == nil && samples > 1 && d.number(tagPlanar) == 2:
		return interleaved{}, errors.New("its colours are in separate planes: save it as PNG")
	case !special:
		return interleaved{samples: 1, file: file}, err
	case d.number(tagBits) != 8 || max(d.number(tagWidth), d.number(tagTileWidth)) > MaxPixels:
		return interleaved{}, errors.New("want 8 bits a sample and a width within the limit: save it as PNG")
	}
	t := interleaved{samples: int(samples), premultiplied: d.number(tagExtraSamples) == 1}
	for _, tag := range []uint16{tagWidth, tagTileWidth} {
		if width := d.number(tag) * samples; width > 0 {
			d.set(tag, width)
			if d.number(tagPredictor) == 2 {
				t.period = int(width)
			}
		}
	}
	for _, tag := range []uint16{tagPredictor, tagExtraSamples, tagSampleFormat} {
		delete(d.entries, tag)
	}
	d.set(tagBits, 8)
	d.set(tagSamples, 1)
	d.set(tagPhotometric, blackIsZero)
	t.file = d.rewritten()
	return t, nil
}

func tiffConfig(r io.Reader) (image.Config, error) {
	t, err := openTIFF(r)
	if err != nil {
		return image.Config{}, err
	}
	size, err := tiff.DecodeConfig(bytes.NewReader(t.file))
	size.Width /= t.samples
	return size, err
}

func decodeTIFF(r io.Reader) (image.Image, error) {
	t, err := openTIFF(r)
	if err != nil {
		return nil, err
	}
	m, err := tiff.Decode(bytes.NewReader(t.file))
	wide, isGray := m.(*image.Gray)
	if err != nil || t.samples == 1 || !isGray {
		return m, err
	}
	for y := 0; t.period > 0 && y < wide.Rect.Dy(); y++ {
		for part := range slices.Chunk(wide.Pix[y*wide.Stride:][:wide.Rect.Dx()], t.period) {
			for i := t.samples; i < len(part); i++ {
				part[i] += part[i-t.samples]
			}
		}
	}
	bounds := image.Rect(0, 0, wide.Rect.Dx()/t.samples, wide.Rect.Dy())
	if t.samples == 4 {
		return &image.CMYK{Pix: wide.Pix, Stride: wide.Stride, Rect: bounds}, nil
	}
	out := image.NewNRGBA(bounds)
	for i := range bounds.Dx() * bounds.Dy() {
		grey, alpha := wide.Pix[2*i], wide.Pix[2*i+1]
		if t.premultiplied {
			grey = straight(color.RGBA{R: min(grey, alpha), A: alpha})[0]
		}
		*(*[4]byte)(out.Pix[4*i:]) = [4]byte{grey, grey, grey, alpha}
	}
	return out, nil
}
