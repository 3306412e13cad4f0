package picture

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"image"
	"image/jpeg"
	"io"
	"iter"
	"sync"
)

const startOfImage, endOfImage = "\xff\xd8", "\xff\xd9"

// The second bytes of markers.
const (
	markerProgressive = 0xc2
	markerHuffman     = 0xc4
	markerScan        = 0xda
	markerRestarts    = 0xdd
	markerMetadata    = 0xe1
)

// jpegSegments yields the whole segments, each with its marker and its length, that
// come before a file's first scan. Padding and stray bytes between them are skipped.
func jpegSegments(file []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		rest := bytes.TrimPrefix(file, []byte(startOfImage))
		for len(rest) >= 4 {
			if rest[0] != 0xff || rest[1] == 0xff || rest[1] == 0 {
				rest = rest[1:]
				continue
			}
			size := 2 + max(int(binary.BigEndian.Uint16(rest[2:])), 2)
			if rest[1] == markerScan || size > len(rest) || !yield(rest[:size]) {
				return
			}
			rest = rest[size:]
		}
	}
}

// standardHuffmanTables are those of the standard's Annex K, which package jpeg writes.
var standardHuffmanTables = sync.OnceValue(func() (tables []byte) {
	var file bytes.Buffer
	_ = jpeg.Encode(&file, image.NewRGBA(image.Rect(0, 0, 1, 1)), nil) // a buffer takes any write
	for segment := range jpegSegments(file.Bytes()) {
		if segment[1] == markerHuffman {
			tables = append(tables, segment...)
		}
	}
	return tables
})

// decodeJPEG starts from the standard Huffman tables, as libjpeg-turbo does, since
// frames of Motion JPEG leave them out. A file's own tables replace them.
func decodeJPEG(r io.Reader) (image.Image, error) {
	start := io.LimitReader(r, int64(len(startOfImage)))
	tables := bytes.NewReader(standardHuffmanTables())
	return jpeg.Decode(io.MultiReader(start, tables, r))
}

var jpegFeatures = map[jpeg.UnsupportedError]string{
	"luma/chroma subsampling ratio": "unusual sampling factors",
	"precision":                     "more than 8 bits in a sample",
}

// unsupportedInJPEG names the valid feature for which package jpeg gave an error, if there is one.
func unsupportedInJPEG(file []byte, err error) string {
	var progressive, subsampled, restarts bool
	for segment := range jpegSegments(file) {
		switch segment[1] {
		case 0xc3, 0xc7, 0xcb, 0xcf, 0xf7:
			return "lossless compression"
		case 0xc9, 0xca, 0xcd, 0xce:
			return "arithmetic coding"
		case markerRestarts:
			restarts = !bytes.HasSuffix(segment, []byte{0, 0})
		case markerProgressive:
			const firstSampling, oneByOne = 11, 0x11
			progressive = true
			subsampled = len(segment) > firstSampling && segment[firstSampling] != oneByOne
		}
	}
	if unsupported, ok := errors.AsType[jpeg.UnsupportedError](err); ok {
		if unsupported == "unknown marker" { // damage gives these too
			return ""
		}
		return cmp.Or(jpegFeatures[unsupported], "this feature ("+string(unsupported)+")")
	}
	// Package jpeg miscounts the blocks between such a file's restart markers.
	lastScan := max(bytes.LastIndex(file, []byte{0xff, markerScan}), 0)
	if progressive && subsampled && restarts && bytes.Contains(file[lastScan:], []byte(endOfImage)) {
		return "progressive scans, subsampled colour and restart markers together"
	}
	return ""
}
