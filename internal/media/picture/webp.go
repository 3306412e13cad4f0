package picture

import (
	"bytes"
	"encoding/binary"
	"errors"
	"image"
	"io"
	"slices"

	"golang.org/x/image/riff"
	"golang.org/x/image/webp"
)

// decodeWebP returns a still image, or the first frame of an animation, which package webp does not read.
func decodeWebP(r io.Reader) (image.Image, error) {
	file, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	const flagsAt, animated = 20, 1 << 1
	if len(file) <= flagsAt || string(file[12:16]) != "VP8X" || file[flagsAt]&animated == 0 {
		return webp.Decode(bytes.NewReader(file))
	}
	size, err := webp.DecodeConfig(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	frame, err := webpChunk(file, "ANMF")
	if err != nil {
		return nil, err
	}
	return decodeFrame(frame, image.Rect(0, 0, size.Width, size.Height))
}

// webpChunk returns the first chunk of a kind.
func webpChunk(file []byte, kind string) ([]byte, error) {
	_, chunks, err := riff.NewReader(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	for {
		name, _, chunk, err := chunks.Next()
		if err != nil {
			return nil, err
		}
		if string(name[:]) == kind {
			return io.ReadAll(chunk)
		}
	}
}

// decodeFrame lays a frame on a transparent canvas. A frame has four numbers of three
// bytes for its position and size, four bytes more, and then a still image's chunks.
func decodeFrame(frame []byte, canvas image.Rectangle) (image.Image, error) {
	const chunksAt, hasAlpha = 16, 1 << 4
	if len(frame) < chunksAt {
		return nil, io.ErrUnexpectedEOF
	}
	number := func(i int) int { return int(binary.LittleEndian.Uint32(frame[3*i:]) & 0xffffff) }
	area := image.Rect(0, 0, number(2)+1, number(3)+1).Add(image.Pt(2*number(0), 2*number(1)))
	if !area.In(canvas) {
		return nil, errors.New("its first frame is outside its canvas")
	}
	size := frame[6:12]
	chunks := frame[chunksAt:]
	var flags [4]byte
	if bytes.HasPrefix(chunks, []byte("ALPH")) {
		flags[0] = hasAlpha
	}
	body := slices.Concat([]byte("WEBPVP8X\x0a\x00\x00\x00"), flags[:], size, chunks)
	header := binary.LittleEndian.AppendUint32([]byte("RIFF"), uint32(len(body)))
	m, err := webp.Decode(bytes.NewReader(append(header, body...)))
	if err != nil {
		return nil, err
	}
	out := image.NewNRGBA(canvas)
	read := rowsOf(m, true)
	for y := range area.Dy() {
		start := out.PixOffset(area.Min.X, area.Min.Y+y)
		read(out.Pix[start:][:4*area.Dx()], y)
	}
	return out, nil
}
