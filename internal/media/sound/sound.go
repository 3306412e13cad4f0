// Package sound decodes recordings to one channel, a block at a time, and changes their rate.
package sound

import (
	"errors"
	"fmt"
	"io"
	"math"
	"time"
)

const (
	// A lower rate holds no speech, and would let a few bytes stand for hours.
	lowestRate, highestRate = 1000, 768000
	mostChannels            = 255
	// loudest is 60 dB over full scale. What is louder was never scaled.
	loudest = 1000
	// blockFrames is how many samples of each channel are converted at a time.
	blockFrames = 4096
)

// A decoder returns its next samples, mixed to one channel and valid until the next call. There may be none.
type decoder func() ([]float32, error)

// Stream is a recording that is being read.
type Stream struct {
	rate int
	// length is the samples that a header claims, or 0.
	length int64
	next   decoder

	block []float32 // decoded, and not yet read
	err   error
}

// FromSamples returns the stream of some channels, which take turns in samples.
func FromSamples(samples []float32, rate, channels int) (*Stream, error) {
	if err := checkLayout(rate, channels); err != nil {
		return nil, err
	}
	if len(samples)%channels != 0 {
		return nil, fmt.Errorf("%d samples cannot be shared among %d channels", len(samples), channels)
	}
	var mixed []float32
	next := func() ([]float32, error) {
		if len(samples) == 0 {
			return nil, io.EOF
		}
		n := min(len(samples), blockFrames*channels)
		mixed = mix(mixed[:0], samples[:n], channels)
		samples = samples[n:]
		return mixed, nil
	}
	return &Stream{rate: rate, length: int64(len(samples) / channels), next: next}, nil
}

func checkLayout(rate, channels int) error {
	if rate < lowestRate || rate > highestRate {
		return fmt.Errorf("a sample rate of %d Hz: want %d to %d", rate, lowestRate, highestRate)
	}
	if channels < 1 || channels > mostChannels {
		return fmt.Errorf("%d channels: want 1 to %d", channels, mostChannels)
	}
	return nil
}

// mix appends the mean of the channels at each moment.
func mix(mixed, interleaved []float32, channels int) []float32 {
	for ; len(interleaved) >= channels; interleaved = interleaved[channels:] {
		var sum float32
		for _, sample := range interleaved[:channels] {
			sum += sample
		}
		mixed = append(mixed, sum/float32(channels))
	}
	return mixed
}

// Duration returns the length that the recording claims to have, if it claims one.
func (s *Stream) Duration() (_ time.Duration, known bool) {
	nanoseconds := math.Round(float64(s.length) * float64(time.Second) / float64(s.rate))
	if nanoseconds <= 0 || nanoseconds >= math.MaxInt64 {
		return 0, false
	}
	return time.Duration(nanoseconds), true
}

// Read gives at least one sample or an error. All samples are finite, and only their true end matches [io.EOF].
func (s *Stream) Read(samples []float32) (int, error) {
	if err := s.fill(); err != nil {
		return 0, err
	}
	n := copy(samples, s.block)
	s.block = s.block[n:]
	return n, nil
}

func (s *Stream) fill() error {
	for len(s.block) == 0 && s.err == nil {
		s.block, s.err = s.next()
		if s.err == nil {
			s.err = checkSamples(s.block)
		}
	}
	return s.err
}

func checkSamples(samples []float32) error {
	for _, sample := range samples {
		if !(-loudest <= sample && sample <= loudest) {
			return fmt.Errorf("the sound has a sample of %v: want numbers from -1 to 1", sample)
		}
	}
	return nil
}

// unsupported is the error for sound that ffmpeg can read and we cannot.
type unsupported string

func (u unsupported) Error() string {
	return string(u) + " is not supported: convert it with ffmpeg -i FILE -ar 16000 -ac 1 -sample_fmt s16 sound.flac"
}

func (unsupported) Unwrap() error { return errors.ErrUnsupported }
