package task

import (
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/media/sound"
	"github.com/skiff/skiff/internal/media/speech"
)

// Sound is a recording. Its channels are mixed, and its rate is changed to the model's, as it is read.
type Sound struct {
	open     func() (*sound.Stream, error)
	duration time.Duration
}

// NewSound returns the sound of one channel's samples, from -1 to 1, at a rate of 1,000 to 768,000 in a second.
// It borrows the samples, and can be transcribed any number of times. What is wrong with it is reported then.
func NewSound(samples []float32, rate int) *Sound { return NewInterleavedSound(samples, rate, 1) }

// NewInterleavedSound is [NewSound] for channels that take turns in samples: left, right, left and so on.
func NewInterleavedSound(samples []float32, rate, channels int) *Sound {
	s := &Sound{open: func() (*sound.Stream, error) { return sound.FromSamples(samples, rate, channels) }}
	if stream, err := s.open(); err == nil {
		s.duration, _ = stream.Duration()
	}
	return s
}

// DecodeSound reads the start of a WAV, FLAC, MP3, Ogg Vorbis or Ogg Opus recording, whose format it tells from the
// content. The rest is read from r as it is transcribed, so r must stay open, and the sound serves only once.
//
// Any error but r's own matches [skiff.ErrBadInput]. One for a format such as AAC matches [errors.ErrUnsupported] too.
func DecodeSound(r io.Reader) (*Sound, error) {
	stream, err := sound.Decode(r)
	if err != nil {
		return nil, blameSound(err)
	}
	var used atomic.Bool
	s := &Sound{open: func() (*sound.Stream, error) {
		if used.Swap(true) {
			return nil, errors.New("the sound has been read already: decode it again")
		}
		return stream, nil
	}}
	s.duration, _ = stream.Duration()
	return s, nil
}

// Duration returns the length that the recording claims, if it claims one. A damaged file may claim any.
func (s *Sound) Duration() (_ time.Duration, known bool) { return s.duration, s.duration > 0 }

// samplesAt returns the samples of one channel at some rate. All are finite, and only their end is an [io.EOF].
func (s *Sound) samplesAt(rate int) (speech.Reader, error) {
	if s == nil || s.open == nil {
		return nil, engine.BadInput(errors.New("there is no sound: make one with NewSound or DecodeSound"))
	}
	stream, err := s.open()
	if err != nil {
		return nil, blameSound(err)
	}
	return soundReader{stream.Resample(rate)}, nil
}

type soundReader struct{ stream *sound.Stream }

func (r soundReader) Read(samples []float32) (int, error) {
	n, err := r.stream.Read(samples)
	return n, blameSound(err)
}

func blameSound(err error) error {
	if _, unread := errors.AsType[sound.ReadError](err); unread || err == nil || errors.Is(err, io.EOF) {
		return err
	}
	return engine.BadInput(err)
}
