package sound

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/bits"

	"github.com/mewkiz/flac"
	"github.com/mewkiz/flac/frame"
	"github.com/mewkiz/flac/meta"
)

type flacFile struct {
	*file
	info  *meta.StreamInfo
	read  int64
	mixed []float32

	headerSum, frameSum *checksum
}

func openFLAC(f *file) (*Stream, error) {
	// The library parses whatever block comes first, and others claim sizes that it would allocate.
	head, err := f.Peek(len("fLaC") + 1)
	if err != nil {
		return nil, err
	}
	if meta.Type(head[4]&0x7f) != meta.TypeStreamInfo {
		return nil, errors.New("it does not start with its stream's settings")
	}
	stream, err := flac.New(f.Reader) // which adds no buffer to a bufio.Reader
	if err != nil {
		return nil, err
	}
	info := stream.Info
	if info.BitsPerSample > 24 {
		return nil, unsupported(fmt.Sprintf("FLAC with %d bits", info.BitsPerSample))
	}
	if err := checkLayout(int(info.SampleRate), int(info.NChannels)); err != nil {
		return nil, err
	}
	d := &flacFile{file: f, info: info, headerSum: newChecksum(8, 0x07), frameSum: newChecksum(16, 0x8005)}
	return &Stream{rate: int(info.SampleRate), length: int64(info.NSamples), next: d.next}, nil
}

func (d *flacFile) next() ([]float32, error) {
	claimed := int64(d.info.NSamples)
	rest, _ := d.Peek(1)
	switch {
	case len(rest) == 0 && d.read < claimed:
		return nil, endsEarly(d.read, claimed, int(d.info.SampleRate))
	case len(rest) == 0 || d.read >= claimed && d.startsWith("TAG") || d.read == claimed && claimed > 0:
		return nil, io.EOF
	}
	block, err := d.readFrame()
	if err != nil {
		return nil, cutShort(err)
	}
	if block.SampleRate != 0 && block.SampleRate != d.info.SampleRate {
		return nil, unsupported("FLAC whose sample rate changes")
	}
	scale := 1 / float32(len(block.Subframes)<<(block.BitsPerSample-1))
	d.mixed = append(d.mixed[:0], make([]float32, block.BlockSize)...)
	for _, channel := range block.Subframes {
		for i := range d.mixed {
			d.mixed[i] += scale * float32(channel.Samples[i])
		}
	}
	d.read += int64(len(d.mixed))
	return d.mixed, nil
}

// readFrame keeps the library from writing to the program's log, which it does for each frame whose header says
// 24 or 176.4 kHz. Such a header is changed to say "the stream's rate", so the frame's checksum is checked here.
func (d *flacFile) readFrame() (*frame.Frame, error) {
	const at24kHz, at176kHz = 7, 2
	start, err := d.Peek(5)
	if err != nil {
		return nil, err
	}
	if rate := start[2] & 15; rate != at24kHz && rate != at176kHz {
		return d.parseFrame(d.Reader)
	}
	header := make([]byte, flacHeaderSize(start))
	if _, err := io.ReadFull(d.Reader, header); err != nil {
		return nil, err
	}
	d.frameSum.of(header)
	last := len(header) - 1
	header[2] &^= 15
	header[last] = byte(d.headerSum.of(header[:last]))
	block, err := d.parseFrame(io.MultiReader(bytes.NewReader(header), io.TeeReader(d.Reader, d.frameSum)))
	if d.frameSum.sum() == 0 && len(block.Subframes) > 0 { // as it is for data followed by its own checksum
		return block, nil
	}
	return nil, cmp.Or(err, errors.New("a frame fails its checksum"))
}

// flacHeaderSize counts four fixed bytes, a number coded as in UTF-8, the block's size if it is odd, and a checksum.
func flacHeaderSize(start []byte) int {
	size := 4 + max(bits.LeadingZeros8(^start[4]), 1) + 1
	if code := int(start[2] >> 4); code == 6 || code == 7 {
		size += code - 5
	}
	return size
}

func (d *flacFile) parseFrame(r io.Reader) (*frame.Frame, error) {
	block, err := frame.New(r)
	if err != nil {
		return block, err
	}
	if block.BitsPerSample == 0 {
		block.BitsPerSample = d.info.BitsPerSample
	}
	return block, block.Parse()
}
