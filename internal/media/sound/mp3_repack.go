package sound

// sendRepacked hands over a frame below 32 kHz as one of MPEG-2's largest, with no padding. The library reads a padded
// frame one byte short, which garbles 22.05 kHz. It also refuses MPEG-2.5, whose 11.025 and 12 kHz are coded
// as 16 kHz is.
func (d *mp3File) sendRepacked(f *mp3Frame) error {
	const mostEarly = 255
	h := f.header.largest()
	body := make([]byte, h.frameSize()-h.sideStart()-h.sideSize())
	own := f.usedData()
	own = own[min(d.sentEarly, len(own)):]
	if len(own) > len(body) {
		return unsupported("MP3 with so high a bit rate for its sample rate")
	}
	copy(body, own)
	f.side[0] = byte(d.sentEarly)
	d.sentEarly = min(len(body)-len(own), mostEarly)
	if d.ahead != nil {
		copy(body[len(body)-d.sentEarly:], d.ahead.usedData())
	}
	d.send(h, f.side, body)
	return nil
}

// largest returns the header of MPEG-2's largest frame that is coded as this one is.
func (h mpegHeader) largest() mpegHeader {
	const version, noChecksum, bitrate, rate, padding = 3 << 19, 1 << 16, 15 << 12, 3 << 10, 1 << 9
	const highestBitrate, at16kHz = 14 << 12, 2 << 10
	if h.version() == mpeg25 {
		h = h&^(version|rate) | mpeg2<<19 | at16kHz
	}
	return h&^(bitrate|padding) | highestBitrate | noChecksum
}

// usedData leaves out what belongs to later frames. Each channel's side information starts with its count of bits.
func (f *mp3Frame) usedData() []byte {
	const countBits, channelBits = 12, 63
	bits := bitsAt(f.side, 9, countBits)
	if !f.header.isMono() {
		bits = bitsAt(f.side, 10, countBits) + bitsAt(f.side, 10+channelBits, countBits)
	}
	return f.data[:min((bits+7)/8, len(f.data))]
}
