package sound

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/pion/opus"
)

const (
	opusRate = 48000
	// longestOpusPacket is 120 ms.
	longestOpusPacket = opusRate * 120 / 1000
)

// opusStreams decodes a stream for each channel or pair of channels, as RFC 7845 lays them out.
type opusStreams struct {
	decoders []opus.Decoder
	// The first streams are pairs, which the library mixes itself.
	pairs int
	// gain is that of one channel in the mix.
	gain           float32
	samples, mixed []float32
}

func newOpus(head []byte) (codec, error) {
	var header struct {
		Magic             [8]byte
		Version, Channels uint8
		Delay             uint16
		OriginalRate      uint32
		Gain              int16 // in 256ths of a decibel
		Mapping           uint8
	}
	n, err := binary.Decode(head, binary.LittleEndian, &header)
	if err != nil || header.Mapping != 0 && len(head) < n+2 {
		return codec{}, errCutShort
	}
	if header.Version > 15 || header.Mapping > 1 && header.Mapping != 255 {
		return codec{}, unsupported(fmt.Sprintf("Opus %d with channel mapping %d", header.Version, header.Mapping))
	}
	streams, pairs := 1, int(header.Channels)-1
	if header.Mapping != 0 {
		streams, pairs = int(head[n]), int(head[n+1])
	}
	if streams == 0 || pairs < 0 || pairs > streams || streams+pairs > int(header.Channels) {
		return codec{}, fmt.Errorf("%d streams of Opus cannot be %d channels", streams, header.Channels)
	}
	const mostStreams = 32 // each decoder takes memory, whatever the size of the file
	if streams > mostStreams {
		return codec{}, unsupported(fmt.Sprintf("Opus with over %d streams", mostStreams))
	}
	gain := math.Pow(10, float64(header.Gain)/256/20) / float64(header.Channels)
	o := &opusStreams{pairs: pairs, gain: float32(gain), samples: make([]float32, longestOpusPacket)}
	for range streams {
		o.decoders = append(o.decoders, opus.NewDecoder())
	}
	return codec{rate: opusRate, delay: int64(header.Delay), decode: o.decode}, nil
}

func (o *opusStreams) decode(packets []byte) (_ []float32, err error) {
	for i := range o.decoders {
		packet := packets
		if i < len(o.decoders)-1 {
			if packet, packets, err = cutOpusPacket(packets); err != nil {
				return nil, err
			}
		}
		n, err := o.decoders[i].DecodeToFloat32(packet, o.samples)
		if err != nil {
			return nil, err
		}
		if i == 0 {
			o.mixed = append(o.mixed[:0], make([]float32, n)...)
		}
		if n != len(o.mixed) {
			return nil, errors.New("its channels differ in length")
		}
		gain := o.gain
		if i < o.pairs {
			gain *= 2
		}
		for j, sample := range o.samples[:n] {
			o.mixed[j] += gain * sample
		}
	}
	return o.mixed, nil
}

// cutOpusPacket takes the first of several packets, and removes the extra length that marks its end.
// That is the framing of RFC 6716, appendix B.
func cutOpusPacket(data []byte) (packet, rest []byte, err error) {
	r := &opusFraming{data: data}
	frames, listed, size := 1, 0, 0 // listed counts the frames whose lengths any packet has
	switch r.byte() & 3 {
	case 1:
		frames = 2
	case 2:
		frames, listed = 2, 1
	case 3:
		const varies, isPadded = 0x80, 0x40
		count := r.byte()
		frames = count & 0x3f
		if count&varies != 0 {
			listed = frames - 1
		}
		if count&isPadded != 0 {
			size = r.padding()
		}
	}
	for range listed {
		size += r.length()
	}
	extraAt := r.at
	size += r.length() * (frames - listed)
	end := r.at + size
	if end > len(data) {
		return nil, nil, errors.New("a packet of Opus is shorter than its frames")
	}
	return slices.Concat(data[:extraAt], data[r.at:end]), data[end:], nil
}

// opusFraming reads the start of a packet, and zeros past its end.
type opusFraming struct {
	data []byte
	at   int
}

func (r *opusFraming) byte() int {
	r.at++
	if r.at > len(r.data) {
		return 0
	}
	return int(r.data[r.at-1])
}

func (r *opusFraming) length() int {
	first := r.byte()
	if first < 252 {
		return first
	}
	return first + 4*r.byte()
}

func (r *opusFraming) padding() (size int) {
	for {
		part := r.byte()
		size += min(part, 254)
		if part < 255 {
			return size
		}
	}
}
