package sound

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"
)

const (
	oggMagic      = "OggS"
	oggPolynomial = 0x04c11db7
	// These are a page's flags.
	continuesPacket, startsStream, endsStream = 1, 2, 4
	// fullSegment is the size of one that does not end its packet.
	fullSegment = 255
	longestPage = 27 + 255 + 255*fullSegment
	// keptOfPacket is far more than any needs but that of the tags, which may hold pictures and is not read.
	keptOfPacket = 1 << 20
)

type pageHeader struct {
	Magic          [4]byte
	Version, Flags uint8
	// Granule counts the stream's samples up to the end of the page.
	Granule                    int64
	Serial, Sequence, Checksum uint32
	Segments                   uint8
}

// oggPages reads the packets of one stream, and passes over the pages of others.
type oggPages struct {
	*file
	sum         *checksum
	page        pageHeader
	sizes, body []byte // what is left of the page
}

func (o *oggPages) readPage() error {
	if err := binary.Read(o.file, binary.LittleEndian, &o.page); err != nil {
		return err
	}
	if string(o.page.Magic[:]) != oggMagic {
		return errors.New("a page is not where it should be")
	}
	o.sizes = make([]byte, o.page.Segments)
	if _, err := io.ReadFull(o.file, o.sizes); err != nil {
		return cutShort(err)
	}
	size := 0
	for _, segment := range o.sizes {
		size += int(segment)
	}
	o.body = make([]byte, size)
	if _, err := io.ReadFull(o.file, o.body); err != nil {
		return cutShort(err)
	}
	unsummed := o.page
	unsummed.Checksum = 0
	header, _ := binary.Append(nil, binary.LittleEndian, unsummed)
	if o.sum.of(slices.Concat(header, o.sizes, o.body)) != o.page.Checksum {
		return errors.New("a page fails its checksum")
	}
	return nil
}

// turnPage goes to the stream's next page. A file may end after any, since recorders often mark none as the last.
func (o *oggPages) turnPage() error {
	if o.page.Flags&endsStream != 0 {
		return io.EOF
	}
	serial := o.page.Serial
	for {
		if err := o.readPage(); err != nil || o.page.Serial == serial {
			return err
		}
		if o.page.Flags&startsStream != 0 && holdsSound(o.body) {
			return unsupported("Ogg with several streams of sound at once")
		}
	}
}

// packet returns the stream's next, or [io.EOF] at its end.
func (o *oggPages) packet() (packet []byte, err error) {
	isOrphan := false // a broadcast may be joined in the middle of a packet
	for {
		for len(o.sizes) == 0 {
			if err := o.turnPage(); err != nil && packet != nil {
				return nil, cutShort(err)
			} else if err != nil {
				return nil, err
			}
			isOrphan = o.page.Flags&continuesPacket != 0 && packet == nil
		}
		size := int(o.sizes[0])
		if !isOrphan && len(packet) < keptOfPacket {
			packet = append(packet, o.body[:size]...)
		}
		o.sizes, o.body = o.sizes[1:], o.body[size:]
		if size < fullSegment && !isOrphan {
			return packet, nil
		}
		isOrphan = isOrphan && size == fullSegment
	}
}

// lastGranule returns that of a stream, if the file can be read at its end and ends with that stream. Else it is 0.
func lastGranule(r io.Reader, serial uint32) (int64, error) {
	file, ok := r.(io.ReadSeeker)
	if !ok {
		return 0, nil
	}
	here, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return 0, nil // a pipe
	}
	size, _ := file.Seek(0, io.SeekEnd)
	_, _ = file.Seek(max(size-longestPage, 0), io.SeekStart)
	tail, _ := io.ReadAll(io.LimitReader(file, longestPage))
	var last pageHeader
	if at := bytes.LastIndex(tail, []byte(oggMagic)); at >= 0 {
		_, _ = binary.Decode(tail[at:], binary.LittleEndian, &last)
	}
	if last.Serial != serial {
		last.Granule = 0
	}
	_, err = file.Seek(here, io.SeekStart)
	return last.Granule, err
}
