package picture

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"encoding/hex"
	"io"
	"regexp"

	"github.com/skiff/skiff/internal/media/picture/tiffpage"
)

const (
	exifPrefix = "Exif\x00\x00"
	xmpPrefix  = "http://ns.adobe.com/xap/1.0/\x00"
	// maxMetadata bounds what is read of an XMP packet or of a PNG's text.
	maxMetadata = 16 << 20
)

// metadata is where a file may state its orientation. As in viewers, damage to it is no error.
type metadata struct{ exif, xmp []byte }

func (m metadata) orientation() int {
	stated := 0
	if pages, _ := tiffpage.List(bytes.TrimPrefix(m.exif, []byte(exifPrefix))); len(pages) > 0 {
		stated = pages[0].Orientation()
	}
	return orientation(stated, m.xmp)
}

// xmpOrientation matches an attribute or an element, in a packet that need not be whole XML.
var xmpOrientation = regexp.MustCompile(`tiff:Orientation\s*(?:=\s*["']|>)\s*([1-8])`)

// orientation returns the one in EXIF, unless that is 0 and XMP has one.
func orientation(inEXIF int, xmp []byte) int {
	match := xmpOrientation.FindSubmatch(xmp[:min(len(xmp), maxMetadata)])
	if inEXIF != 0 || match == nil {
		return inEXIF
	}
	return int(match[1][0] - '0')
}

func jpegMetadata(file []byte) (m metadata) {
	for segment := range jpegSegments(file) {
		switch content := segment[4:]; {
		case segment[1] != markerMetadata:
		case m.exif == nil && bytes.HasPrefix(content, []byte(exifPrefix)):
			m.exif = content
		case bytes.HasPrefix(content, []byte(xmpPrefix)):
			m.xmp = content
		}
	}
	return m
}

func webpMetadata(file []byte) (m metadata) {
	m.exif, _ = webpChunk(file, "EXIF")
	m.xmp, _ = webpChunk(file, "XMP ")
	return m
}

func pngMetadata(file []byte) metadata {
	m := metadata{pngChunk(file, "eXIf", ""), pngText(file, "XML:com.adobe.xmp")}
	if m.exif != nil {
		return m
	}
	// ImageMagick writes a blank line, a name, a length, and then lines of hexadecimal digits.
	lines := bytes.SplitN(pngText(file, "Raw profile type exif"), []byte("\n"), 4)
	if len(lines) == 4 {
		m.exif, _ = hex.AppendDecode(nil, bytes.ReplaceAll(lines[3], []byte("\n"), nil))
	}
	return m
}

// pngChunk returns what follows a prefix in the first chunk of a kind that has it.
func pngChunk(file []byte, kind, prefix string) []byte {
	const signatureSize, headerSize, checksumSize = 8, 8, 4
	for rest := file[min(signatureSize, len(file)):]; len(rest) >= headerSize+checksumSize; {
		size := binary.BigEndian.Uint32(rest)
		if uint64(size) > uint64(len(rest)-headerSize-checksumSize) {
			break
		}
		content, found := bytes.CutPrefix(rest[headerSize:][:size], []byte(prefix))
		if found && string(rest[4:headerSize]) == kind {
			return content
		}
		rest = rest[headerSize+size+checksumSize:]
	}
	return nil
}

// pngText returns the text under a keyword, from any of the three kinds of chunk that hold text.
func pngText(file []byte, keyword string) []byte {
	keyword += "\x00"
	if content := pngChunk(file, "zTXt", keyword); len(content) > 0 {
		return inflate(content[1:]) // after the method
	}
	if content := pngChunk(file, "iTXt", keyword); len(content) > 2 {
		// After a flag and the method come a language and a translated keyword.
		parts := bytes.SplitN(content[2:], []byte{0}, 3)
		text := parts[len(parts)-1]
		if compressed := content[0] != 0; compressed {
			return inflate(text)
		}
		return text
	}
	return pngChunk(file, "tEXt", keyword)
}

func inflate(compressed []byte) []byte {
	r, err := zlib.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return nil
	}
	text, _ := io.ReadAll(io.LimitReader(r, maxMetadata))
	return text
}
