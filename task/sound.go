package task

import (
	"errors"
	"io"

	"github.com/skiff/skiff/internal/media/speech"
)

// Sound is a recording, which can be read once.
type Sound struct {
	samples []float32
	rate    int
}

// NewSound returns the sound of one channel's samples, from -1 to 1.
func NewSound(samples []float32, rate int) *Sound { return &Sound{samples: samples, rate: rate} }

type samplesReader struct{ rest []float32 }

func (r *samplesReader) Read(samples []float32) (int, error) {
	if len(r.rest) == 0 {
		return 0, io.EOF
	}
	n := copy(samples, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

// samplesAt returns the samples of one channel at some rate. All are finite, and only their end is an [io.EOF].
func (s *Sound) samplesAt(rate int) (speech.Reader, error) {
	if rate != s.rate {
		return nil, errors.New("the sound's rate is not the model's")
	}
	return &samplesReader{s.samples}, nil
}
