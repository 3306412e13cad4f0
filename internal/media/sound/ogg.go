package sound

import (
	"io"

	"github.com/skiff/skiff/internal/media/sound/vorbis"
)

const vorbisMagic, opusMagic = "\x01vorbis", "OpusHead"

// codec decodes the packets of one stream.
type codec struct {
	rate int
	// delay is the samples before the sound.
	delay  int64
	decode func(packet []byte) ([]float32, error)
}

// oggFile reads streams of Vorbis or Opus, one after another.
type oggFile struct {
	oggPages
	codec
	decoded int64 // of this stream
}

func holdsSound(firstPacket []byte) bool {
	return has(firstPacket, 0, vorbisMagic) || has(firstPacket, 0, opusMagic)
}

func openOgg(f *file) (*Stream, error) {
	o := &oggFile{oggPages: oggPages{file: f, sum: newChecksum(32, oggPolynomial)}}
	err := o.startStream()
	if isEnd(err) {
		return nil, unsupported("Ogg with neither Vorbis nor Opus")
	}
	if err != nil {
		return nil, err
	}
	granule, err := lastGranule(f.source.Reader, o.page.Serial)
	return &Stream{rate: o.rate, length: granule - o.delay, next: o.next}, err
}

// startStream finds the next stream of sound, and reads its headers.
func (o *oggFile) startStream() error {
	for found := false; !found; found = o.page.Flags&startsStream != 0 && holdsSound(o.body) {
		if o.startsWith("TAG") { // which some programs add to any file
			return io.EOF
		}
		if err := o.readPage(); err != nil {
			return err
		}
	}
	first, err := o.packet()
	if err == nil {
		_, err = o.packet() // the tags
	}
	if err != nil {
		return cutShort(err)
	}
	o.decoded = 0
	if has(first, 0, opusMagic) {
		o.codec, err = newOpus(first)
	} else {
		o.codec, err = o.newVorbis(first)
	}
	return err
}

func (o *oggFile) newVorbis(identification []byte) (codec, error) {
	setup, err := o.packet()
	if err != nil {
		return codec{}, cutShort(err)
	}
	decoder, err := vorbis.NewDecoder(identification, setup)
	if err != nil {
		return codec{}, err
	}
	return codec{rate: decoder.Rate, decode: decoder.Decode}, checkLayout(decoder.Rate, decoder.Channels)
}

func (o *oggFile) next() ([]float32, error) {
	packet, err := o.packet()
	if isEnd(err) {
		return nil, o.chain()
	}
	if err != nil || len(packet) == 0 {
		return nil, err
	}
	samples, err := o.decode(packet)
	if err != nil {
		return nil, cutShort(err)
	}
	start, end := o.decoded, o.decoded+int64(len(samples))
	o.decoded = end
	if o.page.Flags&endsStream != 0 && o.page.Granule >= 0 { // the last packet is filled up
		end = max(min(end, o.page.Granule), start)
	}
	first := min(max(start, o.delay), end)
	return samples[first-start : end-start], nil
}

// chain goes on to the next stream, as in files that were joined end to end.
func (o *oggFile) chain() error {
	rate := o.rate
	err := o.startStream()
	if err == nil && o.rate != rate {
		return unsupported("Ogg whose sample rate changes")
	}
	return err
}
