package sound

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
)

const riffHeaderSize = 12

// These are WAV's codes for encodings.
const (
	wavInteger    = 1
	wavFloat      = 3
	wavALaw       = 6
	wavMuLaw      = 7
	wavExtensible = 0xfffe
)

// wav reads a RIFF or RF64 file of uncompressed samples.
type wav struct {
	*file
	rate, channels int
	width          int // the bytes of a sample
	sample         func([]byte) float32
	// claimed is the frames in the data, or 0 if it goes on to the end of the file.
	claimed, read int64

	raw            []byte
	samples, mixed []float32
}

func openWAV(f *file) (*Stream, error) {
	if err := f.skip(riffHeaderSize); err != nil {
		return nil, err
	}
	w := &wav{file: f}
	var longSize uint64 // of RF64's data
	for {
		var chunk struct {
			Name [4]byte
			Size uint32
		}
		if err := binary.Read(f, binary.LittleEndian, &chunk); err != nil {
			return nil, err
		}
		const longestFormat = 40
		body, _ := f.Peek(int(min(chunk.Size, longestFormat)))
		switch string(chunk.Name[:]) {
		case "data":
			return w.start(chunk.Size, longSize)
		case "fmt ":
			if err := w.readFormat(body); err != nil {
				return nil, err
			}
		case "ds64":
			if len(body) >= 16 {
				longSize = binary.LittleEndian.Uint64(body[8:])
			}
		}
		if err := f.skip(int64(chunk.Size) + int64(chunk.Size%2)); err != nil {
			return nil, err
		}
	}
}

func (w *wav) readFormat(body []byte) error {
	var format struct {
		Encoding, Channels   uint16
		Rate, BytesPerSecond uint32
		FrameSize, Bits      uint16
	}
	if _, err := binary.Decode(body, binary.LittleEndian, &format); err != nil {
		return errCutShort
	}
	if format.Encoding == wavExtensible {
		const subFormatAt = 24
		if len(body) < subFormatAt+2 {
			return errCutShort
		}
		format.Encoding = binary.LittleEndian.Uint16(body[subFormatAt:])
	}
	w.rate, w.channels, w.width = int(format.Rate), int(format.Channels), (int(format.Bits)+7)/8
	if err := checkLayout(w.rate, w.channels); err != nil {
		return err
	}
	w.sample = sampleReader(format.Encoding, w.width)
	if w.sample == nil || format.Bits < 8 {
		return unsupported(fmt.Sprintf("WAV with the encoding %#x and %d bits", format.Encoding, format.Bits))
	}
	if int(format.FrameSize) != w.width*w.channels {
		return fmt.Errorf("%d channels of %d bits do not take %d bytes", w.channels, format.Bits, format.FrameSize)
	}
	return nil
}

func sampleReader(encoding uint16, width int) func([]byte) float32 {
	switch [2]int{int(encoding), width} {
	case [2]int{wavInteger, 1}:
		return func(b []byte) float32 { return float32(b[0])/(1<<7) - 1 }
	case [2]int{wavInteger, 2}:
		return func(b []byte) float32 { return float32(int16(binary.LittleEndian.Uint16(b))) / (1 << 15) }
	case [2]int{wavInteger, 3}:
		return func(b []byte) float32 { return float32(int32(b[0])<<8|int32(b[1])<<16|int32(b[2])<<24) / (1 << 31) }
	case [2]int{wavInteger, 4}:
		return func(b []byte) float32 { return float32(int32(binary.LittleEndian.Uint32(b))) / (1 << 31) }
	case [2]int{wavFloat, 4}:
		return func(b []byte) float32 { return math.Float32frombits(binary.LittleEndian.Uint32(b)) }
	case [2]int{wavFloat, 8}:
		return func(b []byte) float32 { return float32(math.Float64frombits(binary.LittleEndian.Uint64(b))) }
	case [2]int{wavALaw, 1}:
		return aLaw
	case [2]int{wavMuLaw, 1}:
		return muLaw
	}
	return nil
}

// aLaw and muLaw are the small floats of telephones, from G.711: a sign, 3 bits of exponent and 4 of fraction.
func aLaw(b []byte) float32 {
	code := int(b[0] ^ 0x55)
	magnitude := code&15<<4 + 8
	if exponent := code >> 4 & 7; exponent > 0 {
		magnitude = (magnitude + 256) << (exponent - 1)
	}
	sign := code>>7*2 - 1
	return float32(sign*magnitude) / (1 << 15)
}

func muLaw(b []byte) float32 {
	const bias = 132
	code := int(^b[0])
	exponent := code >> 4 & 7
	magnitude := (code&15<<3+bias)<<exponent - bias
	sign := 1 - code>>7*2
	return float32(sign*magnitude) / (1 << 15)
}

func (w *wav) start(size uint32, longSize uint64) (*Stream, error) {
	if w.sample == nil {
		return nil, errors.New("its samples come before their format")
	}
	// A program that writes to a pipe cannot go back to fill in the size, and leaves a mark of its own.
	const ffmpegMark, soxMark, arecordMark = math.MaxUint32, 0x7ffff000, 0x80000000
	frameSize := uint32(w.width * w.channels)
	switch size {
	case ffmpegMark:
		w.claimed = int64(min(longSize/uint64(frameSize), math.MaxInt64))
	case soxMark, soxMark - soxMark%frameSize, arecordMark:
	default:
		w.claimed = int64(size / frameSize)
	}
	w.raw = make([]byte, max(blockFrames/w.channels, 1)*int(frameSize))
	return &Stream{rate: w.rate, length: w.claimed, next: w.next}, nil
}

func (w *wav) next() ([]float32, error) {
	frameSize := w.width * w.channels
	wanted := int64(len(w.raw) / frameSize)
	if w.claimed > 0 {
		wanted = min(wanted, w.claimed-w.read)
	}
	n, _ := io.ReadFull(w.file, w.raw[:int(wanted)*frameSize]) // the source keeps any failure
	frames := n / frameSize
	if frames == 0 && w.read < w.claimed {
		return nil, endsEarly(w.read, w.claimed, w.rate)
	}
	if frames == 0 {
		return nil, io.EOF
	}
	w.read += int64(frames)
	w.samples = w.samples[:0]
	for at := 0; at < frames*frameSize; at += w.width {
		w.samples = append(w.samples, w.sample(w.raw[at:]))
	}
	w.mixed = mix(w.mixed[:0], w.samples, w.channels)
	return w.mixed, nil
}
