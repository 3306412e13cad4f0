package task

import (
	"bytes"
	"errors"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/testing/decodertest"
)

func samplesOf(sound *Audio) (all []float32, err error) {
	reader, err := sound.samplesAt(16000)
	for buffer := make([]float32, 100); err == nil; {
		var n int
		n, err = reader.Read(buffer)
		all = append(all, buffer[:n]...)
	}
	return all, err
}

func TestSoundMixesItsChannels(t *testing.T) {
	sound := NewInterleavedAudio([]float32{1, 0, -0.5, -1}, 16000, 2)
	if length, known := sound.Duration(); !known || length != 125*time.Microsecond {
		t.Errorf("the length is %v", length)
	}
	for range 2 {
		if got, err := samplesOf(sound); !slices.Equal(got, []float32{0.5, -0.75}) || !errors.Is(err, io.EOF) {
			t.Errorf("got %v and %v", got, err)
		}
	}
}

func TestSoundErrorsHaveTheirClass(t *testing.T) {
	file := decodertest.WAV(make([]float32, 9000))
	used := sure(DecodeAudio(bytes.NewReader(file)))
	_, _ = samplesOf(used)
	for want, sound := range map[string]*Audio{
		"no audio": nil, "rate of 0": NewAudio(nil, 0), "NaN": NewAudio([]float32{float32(math.NaN())}, 8000),
		"among 2 channels": NewInterleavedAudio([]float32{0}, 8000, 2), "read already": used,
		"cut short": sure(DecodeAudio(bytes.NewReader(file[:len(file)/2]))),
	} {
		_, err := samplesOf(sound)
		if !errors.Is(err, skiff.ErrBadInput) || errors.Is(err, io.EOF) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := DecodeAudio(strings.NewReader("\x00\x00\x00\x20ftypM4A ")); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("for M4A, got %v", err)
	}
	_, err := DecodeAudio(iotest.ErrReader(io.ErrClosedPipe))
	if !errors.Is(err, io.ErrClosedPipe) || errors.Is(err, skiff.ErrBadInput) {
		t.Errorf("for a reader that fails, got %v", err)
	}
}
