package sound

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/skiff/skiff/internal/format/sniff"
)

// ReadError is a failure of the reader, and no fault of the sound.
type ReadError struct{ error }

func (e ReadError) Unwrap() error { return e.error }

// source remembers why reading failed, which libraries may hide.
type source struct {
	io.Reader
	err error
}

func (s *source) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	if err != nil && !isEnd(err) {
		s.err = err
	}
	return n, err
}

func isEnd(err error) bool { return err == io.EOF } //nolint:errorlint // one that is wrapped is a failure

var errCutShort = errors.New("it is cut short")

// cutShort is for a read in the middle of something.
func cutShort(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errCutShort
	}
	return err
}

// endsEarly is for a recording with fewer samples than its header says.
func endsEarly(got, claimed int64, rate int) error {
	return fmt.Errorf("%w, or its header is wrong: it claims %.1f s and ends after %.1f s",
		errCutShort, float64(claimed)/float64(rate), float64(got)/float64(rate))
}

// file is a recording's bytes.
type file struct {
	*bufio.Reader
	source *source
	format string
}

// bufferSize holds all that is ever looked ahead at.
const bufferSize = 16 << 10

func newFile(r io.Reader) *file {
	s := &source{Reader: r}
	return &file{Reader: bufio.NewReaderSize(s, bufferSize), source: s}
}

// Decode tells a recording's format from its first bytes, and reads as far as its first samples.
func Decode(r io.Reader) (*Stream, error) {
	f := newFile(r)
	open, err := f.identify()
	if f.source.err != nil {
		return nil, f.explain(err)
	}
	if err != nil {
		return nil, err
	}
	var stream *Stream
	if err := cutShort(try(func() (err error) { stream, err = open(f); return err })); err != nil {
		return nil, f.explain(err)
	}
	stream.next = f.guard(stream.next)
	err = stream.fill()
	if isEnd(err) {
		return nil, fmt.Errorf("the %s file holds no sound", f.format)
	}
	if err != nil {
		return nil, err
	}
	return stream, nil
}

func (f *file) guard(next decoder) decoder {
	return func() (samples []float32, err error) {
		err = try(func() (err error) { samples, err = next(); return err })
		if err != nil {
			return nil, f.explain(err)
		}
		return samples, nil
	}
}

// try turns a library's panic into an error.
func try(do func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("its decoder failed: %v", cause)
		}
	}()
	return do()
}

func (f *file) explain(err error) error {
	switch {
	case errors.Is(f.source.err, io.EOF):
		return ReadError{errors.New(f.source.err.Error())}
	case f.source.err != nil:
		return ReadError{f.source.err}
	case isEnd(err) || errors.Is(err, errors.ErrUnsupported):
		return err
	}
	return fmt.Errorf("the %s file is damaged: %w", f.format, cutShort(err))
}

func (f *file) startsWith(magic string) bool {
	head, _ := f.Peek(len(magic))
	return string(head) == magic
}

// skip passes over some bytes, which are never held.
func (f *file) skip(n int64) error {
	_, err := io.CopyN(io.Discard, f, n)
	return cutShort(err)
}

// skipID3 passes over any ID3v2 tags, whose pictures may look like sound.
func (f *file) skipID3() error {
	const headerSize, hasFooter = 10, 0x10
	for f.startsWith("ID3") {
		header, _ := f.Peek(headerSize)
		if len(header) < headerSize || header[3] > 4 {
			break
		}
		var size int64
		for _, b := range header[6:] {
			size = size<<7 | int64(b&0x7f)
		}
		if header[5]&hasFooter != 0 {
			size += headerSize
		}
		if err := f.skip(headerSize + size); err != nil {
			return err
		}
	}
	return nil
}

func (f *file) identify() (open func(*file) (*Stream, error), err error) {
	tagged := f.startsWith("ID3")
	if err := f.skipID3(); err != nil {
		return nil, fmt.Errorf("the file's ID3 tag is damaged: %w", err)
	}
	head, _ := f.Peek(sniff.HeadSize)
	switch {
	case (has(head, 0, "RIFF") || has(head, 0, "RF64")) && (has(head, 8, "WAVE") || len(head) < riffHeaderSize):
		f.format = "WAV"
		return openWAV, nil
	case has(head, 0, "fLaC"):
		f.format = "FLAC"
		return openFLAC, nil
	case has(head, 0, oggMagic):
		f.format = "Ogg"
		return openOgg, nil
	}
	if err := otherFormat(head); err != nil {
		return nil, err
	}
	notData := sniff.NotData(head)
	if tagged || f.looksLikeMP3() {
		f.format = "MP3"
		return openMP3, nil
	}
	if notData != nil {
		return nil, notData
	}
	return nil, errors.New("the file is not sound in a known format: " + formatsWanted)
}

const formatsWanted = "want WAV, FLAC, MP3, Ogg Vorbis or Ogg Opus"

func has(head []byte, at int, magic string) bool {
	return len(head) >= at && bytes.HasPrefix(head[at:], []byte(magic))
}

// otherFormat names what is often given in place of those that are read.
func otherFormat(head []byte) error {
	isADTS := len(head) > 1 && head[0] == 0xff && head[1]&0xf6 == 0xf0
	switch {
	case has(head, 4, "ftyp"):
		return unsupported("M4A or MP4 (AAC)")
	case isADTS || has(head, 0, "ADIF"):
		return unsupported("AAC")
	case has(head, 0, "\x1a\x45\xdf\xa3"):
		return unsupported("WebM or Matroska")
	case has(head, 0, "FORM") && has(head, 8, "AIF"):
		return unsupported("AIFF")
	case has(head, 0, "caff"):
		return unsupported("CAF")
	case has(head, 0, "#!AMR"):
		return unsupported("AMR")
	case has(head, 0, "\x30\x26\xb2\x75"):
		return unsupported("WMA")
	case has(head, 0, "RIFX"):
		return unsupported("big-endian WAV")
	case has(head, 8, "AVI ") || has(head, 0, "FLV\x01") || has(head, 0, "\x00\x00\x01\xba"):
		return unsupported("video")
	case has(head, 0, "\x89PNG") || has(head, 0, "\xff\xd8\xff") || has(head, 0, "GIF8") || has(head, 8, "WEBP"):
		return errors.New("the file is a picture, not sound: " + formatsWanted)
	}
	return nil
}
