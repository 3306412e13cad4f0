package sound

import (
	"encoding/binary"
	"io"
	"slices"
)

// mpegHeader is the first four bytes of a frame.
type mpegHeader uint32

const (
	mpegHeaderSize = 4
	// These are the codes of versions and of layers.
	mpeg25, mpegReserved, mpeg2, mpeg1 = 0, 1, 2, 3
	layer3, layer2                     = 1, 2
)

func (h mpegHeader) version() int      { return int(h >> 19 & 3) }
func (h mpegHeader) layer() int        { return int(h >> 17 & 3) }
func (h mpegHeader) hasChecksum() bool { return h>>16&1 == 0 }
func (h mpegHeader) bitrateIndex() int { return int(h >> 12 & 15) }
func (h mpegHeader) rateIndex() int    { return int(h >> 10 & 3) }
func (h mpegHeader) isMono() bool      { return h>>6&3 == 3 }

func (h mpegHeader) hasIntensityStereo() bool { return h>>6&3 == 1 && h>>4&1 == 1 }

func (h mpegHeader) isValid() bool {
	const sync, reservedEmphasis = 0x7ff, 2
	return h>>21 == sync && h.version() != mpegReserved && (h.layer() == layer3 || h.layer() == layer2) &&
		h.bitrateIndex()%15 != 0 && h.rateIndex() != 3 && h&3 != reservedEmphasis
}

func (h mpegHeader) rate() int {
	halvings := [...]int{mpeg1: 0, mpeg2: 1, mpeg25: 2}[h.version()]
	return [...]int{44100, 48000, 32000}[h.rateIndex()] >> halvings
}

// samples counts those of one channel.
func (h mpegHeader) samples() int {
	if h.version() != mpeg1 && h.layer() == layer3 {
		return 576
	}
	return 1152
}

func (h mpegHeader) frameSize() int {
	kilobits := [...]int{0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160}
	if h.version() == mpeg1 && h.layer() == layer3 {
		kilobits = [...]int{0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320}
	} else if h.version() == mpeg1 {
		kilobits = [...]int{0, 32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384}
	}
	padding := int(h >> 9 & 1)
	return h.samples()/8*kilobits[h.bitrateIndex()]*1000/h.rate() + padding
}

// sideSize is the bytes of side information, which say how the main data is coded.
func (h mpegHeader) sideSize() int {
	switch {
	case h.version() == mpeg1 && !h.isMono():
		return 32
	case h.version() != mpeg1 && h.isMono():
		return 9
	}
	return 17
}

// sideStart is where in the frame the side information is.
func (h mpegHeader) sideStart() int {
	if h.hasChecksum() {
		return mpegHeaderSize + 2
	}
	return mpegHeaderSize
}

// headerAt returns an invalid header past the end of the data.
func headerAt(data []byte, at int) mpegHeader {
	if at+mpegHeaderSize > len(data) {
		return 0
	}
	return mpegHeader(binary.BigEndian.Uint32(data[at:]))
}

// startsFrames reports whether data starts with several frames in a row. One header may appear in anything by chance.
func startsFrames(data []byte) bool {
	const needed = 3
	first := headerAt(data, 0)
	for at, found := 0, 0; found < needed; found++ {
		h := headerAt(data, at)
		if !h.isValid() || h.rate() != first.rate() || h.layer() != first.layer() {
			return false
		}
		at += h.frameSize()
	}
	return true
}

// mpegLookahead holds the three largest frames.
const mpegLookahead = 6 << 10

// looksLikeMP3 allows for a recording that starts in the middle of a frame, as that of a broadcast does.
func (f *file) looksLikeMP3() bool {
	data, _ := f.Peek(mpegLookahead)
	for at := range data {
		if startsFrames(data[at:]) {
			return true
		}
	}
	first := headerAt(data, 0)
	return first.isValid() && first.layer() == layer3 && len(data) < 3*first.frameSize()
}

// nextFrame returns a frame's bytes. It passes over tags and whatever else.
func (f *file) nextFrame() ([]byte, error) {
	for inStep := true; ; inStep = false {
		if err := f.skipID3(); err != nil {
			return nil, err
		}
		data, _ := f.Peek(mpegLookahead)
		if len(data) == 0 {
			return nil, io.EOF
		}
		h := headerAt(data, 0)
		if inStep && h.isValid() || startsFrames(data) {
			data = slices.Clone(data[:min(h.frameSize(), len(data))])
			return data, f.skip(int64(h.frameSize()))
		}
		_, _ = f.Discard(1) // which is in the buffer
	}
}
