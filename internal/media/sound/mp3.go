package sound

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"

	"github.com/hajimehoshi/go-mp3"
)

// mp3File finds the frames itself and hands them to the library one at a time, since that would take a picture in a
// tag for sound, and a file that is cut short for a whole one.
type mp3File struct {
	*file
	first mpegHeader
	// claimed and read count frames, and the first is 0 without a tag that says.
	claimed, read int64
	// delay is the samples that the encoder and the decoder have yet to add before the sound.
	delay int

	ahead     *mp3Frame // is decoded next
	aheadErr  error     // says why there is none
	reservoir []byte    // the main data of the latest frames
	sentEarly int       // the bytes of ahead's data that went with the frame before

	feed           bytes.Buffer
	decoder        *mp3.Decoder
	raw            []byte
	samples, mixed []float32
}

// mp3Frame has the parts of a frame. Its data may begin in earlier frames, so it is not the same as its body.
type mp3Frame struct {
	header           mpegHeader
	side, body, data []byte
}

func openMP3(f *file) (*Stream, error) {
	frame, err := f.nextFrame()
	if err != nil {
		return nil, err
	}
	d := &mp3File{file: f, first: headerAt(frame, 0)}
	if err := d.check(d.first); err != nil {
		return nil, err
	}
	if d.readTag(frame) {
		d.ahead, d.aheadErr = d.readFrame()
	} else {
		d.ahead = d.split(frame)
	}
	const bytesOfBothChannels = 4
	d.raw = make([]byte, bytesOfBothChannels*d.first.samples())
	length := d.claimed*int64(d.first.samples()) - int64(d.delay)
	return &Stream{rate: d.first.rate(), length: length, next: d.next}, nil
}

func (d *mp3File) check(h mpegHeader) error {
	switch {
	case h.layer() != layer3:
		return unsupported("MP2")
	case h.rate() == 8000:
		return unsupported("MP3 at 8 kHz")
	case h.rate() != d.first.rate():
		return unsupported("MP3 whose sample rate changes")
	case h.version() != mpeg1 && h.hasIntensityStereo():
		return unsupported("MP3 with intensity stereo below 32 kHz")
	}
	return nil
}

// readTag reports whether the first frame holds Xing's count of the frames, in place of sound.
func (d *mp3File) readTag(frame []byte) bool {
	const hasCount, hasAll = 1, 15
	const encoderAt, delayAt, decoderDelay = 120, 141, 529
	tag := frame[min(mpegHeaderSize+d.first.sideSize(), len(frame)):]
	if len(tag) < 12 || !has(tag, 0, "Xing") && !has(tag, 0, "Info") {
		return false
	}
	flags := binary.BigEndian.Uint32(tag[4:])
	if flags&hasCount != 0 {
		d.claimed = int64(binary.BigEndian.Uint32(tag[8:]))
	}
	if flags == hasAll && len(tag) >= delayAt+2 && (has(tag, encoderAt, "LAME") || has(tag, encoderAt, "Lav")) {
		d.delay = int(binary.BigEndian.Uint16(tag[delayAt:])>>4) + decoderDelay
	}
	return true
}

func (d *mp3File) readFrame() (*mp3Frame, error) {
	frame, err := d.nextFrame()
	if err == nil {
		err = d.check(headerAt(frame, 0))
	}
	if err != nil {
		return nil, err
	}
	return d.split(frame), nil
}

// split silences a frame whose data begins before the file does.
func (d *mp3File) split(frame []byte) *mp3Frame {
	const longestReservoir = 511
	h := headerAt(frame, 0)
	rest := frame[h.sideStart():]
	f := &mp3Frame{header: h, side: rest[:h.sideSize()], body: rest[h.sideSize():]}
	early := bitsAt(f.side, 0, 8)
	if h.version() == mpeg1 {
		early = bitsAt(f.side, 0, 9)
	}
	all := slices.Concat(d.reservoir, f.body)
	if early <= len(d.reservoir) {
		f.data = all[len(d.reservoir)-early:]
	} else {
		f.side[1] &= 0x80
		clear(f.side[2:])
	}
	d.reservoir = all[max(len(all)-longestReservoir, 0):]
	return f
}

func bitsAt(data []byte, at, count int) (value int) {
	for i := at; i < at+count; i++ {
		value = value<<1 | int(data[i/8]>>(7-i%8)&1)
	}
	return value
}

func (d *mp3File) next() ([]float32, error) {
	const slack = 2 // encoders differ in which frames they count
	frame := d.ahead
	if frame == nil && isEnd(d.aheadErr) && d.read+slack < d.claimed {
		samples := int64(d.first.samples())
		return nil, endsEarly(d.read*samples, d.claimed*samples, d.first.rate())
	}
	if frame == nil {
		return nil, d.aheadErr
	}
	d.read++
	d.ahead, d.aheadErr = d.readFrame()
	if frame.header.version() == mpeg1 {
		d.send(frame.header, frame.side, frame.body)
	} else if err := d.sendRepacked(frame); err != nil {
		return nil, err
	}
	if err := d.decode(); err != nil {
		return nil, cutShort(err)
	}
	skipped := min(d.delay, len(d.mixed))
	d.delay -= skipped
	return d.mixed[skipped:], nil
}

func (d *mp3File) send(h mpegHeader, side, body []byte) {
	d.feed.Reset()
	d.feed.Write(binary.BigEndian.AppendUint32(nil, uint32(h)))
	d.feed.Write(make([]byte, h.sideStart()-mpegHeaderSize)) // the library does not read the checksum
	d.feed.Write(side)
	d.feed.Write(body)
}

func (d *mp3File) decode() (err error) {
	if d.decoder == nil {
		if d.decoder, err = mp3.NewDecoder(&d.feed); err != nil {
			return err
		}
	}
	if _, err := io.ReadFull(d.decoder, d.raw); err != nil {
		return err
	}
	d.samples = d.samples[:0]
	for sample := range slices.Chunk(d.raw, 2) {
		d.samples = append(d.samples, float32(int16(binary.LittleEndian.Uint16(sample)))/(1<<15))
	}
	d.mixed = mix(d.mixed[:0], d.samples, 2)
	return nil
}
