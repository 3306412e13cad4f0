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

// Audio is a recording. Its channels are mixed, and its rate is changed to the model's, as it is read.
type Audio struct {
	open     func() (*sound.Stream, error)
	duration time.Duration
}

// NewAudio returns the audio of one channel's samples, from -1 to 1, at a rate of 1,000 to 768,000 in a second.
// It borrows the samples, and can be transcribed any number of times. What is wrong with it is reported then.
func NewAudio(samples []float32, rate int) *Audio { return NewInterleavedAudio(samples, rate, 1) }

// NewInterleavedAudio is [NewAudio] for channels that take turns in samples: left, right, left and so on.
func NewInterleavedAudio(samples []float32, rate, channels int) *Audio {
	a := &Audio{open: func() (*sound.Stream, error) { return sound.FromSamples(samples, rate, channels) }}
	if stream, err := a.open(); err == nil {
		a.duration, _ = stream.Duration()
	}
	return a
}

// DecodeAudio reads the start of a WAV, FLAC, MP3, Ogg Vorbis or Ogg Opus recording, whose format it tells from the
// content. The rest is read from r as it is transcribed, so r must stay open. It can be transcribed only once.
//
// Any error but r's own matches [skiff.ErrBadInput]. One for a format such as AAC matches [errors.ErrUnsupported] too.
func DecodeAudio(r io.Reader) (*Audio, error) {
	stream, err := sound.Decode(r)
	if err != nil {
		return nil, blameSound(err)
	}
	var used atomic.Bool
	a := &Audio{open: func() (*sound.Stream, error) {
		if used.Swap(true) {
			return nil, errors.New("the audio has been read already: decode it again")
		}
		return stream, nil
	}}
	a.duration, _ = stream.Duration()
	return a, nil
}

// Duration returns the length that the recording claims, if it claims one. A damaged file may claim any.
func (a *Audio) Duration() (_ time.Duration, known bool) { return a.duration, a.duration > 0 }

// samplesAt returns the samples of one channel at some rate. All are finite, and only their end is an [io.EOF].
func (a *Audio) samplesAt(rate int) (speech.Reader, error) {
	if a == nil || a.open == nil {
		return nil, engine.BadInput(errors.New("there is no audio: make one with NewAudio or DecodeAudio"))
	}
	stream, err := a.open()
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
