package sound

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/skiff/skiff/internal/media/sound/vorbis"
)

func sure[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func readAll(s *Stream) (all []float32, err error) {
	buffer := make([]float32, 1000)
	for {
		n, err := s.Read(buffer)
		all = append(all, buffer[:n]...)
		if errors.Is(err, io.EOF) {
			return all, nil
		}
		if err != nil {
			return all, err
		}
	}
}

func decodeAll(r io.Reader) ([]float32, error) {
	s, err := Decode(r)
	if err != nil {
		return nil, err
	}
	return readAll(s)
}

func tone(hertz float64, rate, length int) []float32 {
	samples := make([]float32, length)
	for i := range samples {
		samples[i] = float32(0.5 * math.Sin(2*math.Pi*hertz*float64(i)/float64(rate)))
	}
	return samples
}

// decibelsOff compares the power of the difference with that of want.
func decibelsOff(got, want []float32) float64 {
	var errs, signal float64
	for i, w := range want {
		errs += float64(got[i]-w) * float64(got[i]-w)
		signal += float64(w) * float64(w)
	}
	return 10 * math.Log10(errs/signal)
}

// wavFile has one channel of floats at 8 kHz, after a chunk of odd length.
func wavFile(claimed uint32, samples ...float32) []byte {
	const start = "RIFF\xff\xff\xff\xffWAVEodd \x01\x00\x00\x00x\x00fmt \x10\x00\x00\x00" +
		"\x03\x00\x01\x00\x40\x1f\x00\x00\x00\x7d\x00\x00\x04\x00\x20\x00data"
	header := binary.LittleEndian.AppendUint32([]byte(start), claimed)
	return sure(binary.Append(header, binary.LittleEndian, samples))
}

// toneFiles are those that testdata/make.sh makes, and a WAV of the same sound.
func toneFiles() map[string][]byte {
	files := map[string][]byte{"wav": wavFile(4*4000, tone(440, 8000, 4000)...)}
	for _, kind := range []string{"flac", "mp3", "ogg", "opus"} {
		files[kind] = sure(os.ReadFile("testdata/tone." + kind))
	}
	return files
}

func TestEachFormatGivesItsTone(t *testing.T) {
	for kind, data := range toneFiles() {
		fromFile := sure(Decode(bytes.NewReader(data)))
		if length, _ := fromFile.Duration(); length < time.Second/2 || length > 560*time.Millisecond {
			t.Errorf("%s: the length is %v", kind, length)
		}
		got := sure(readAll(fromFile))
		want := tone(440, fromFile.rate, fromFile.rate/2)
		if off := decibelsOff(got, want); !(off < -20) {
			t.Errorf("%s: the error is %.0f dB", kind, off)
		}
		if !slices.Equal(got, sure(decodeAll(iotest.OneByteReader(bytes.NewReader(data))))) {
			t.Errorf("%s: a pipe gives other samples", kind)
		}
	}
}

func TestTagsAndJoinedFiles(t *testing.T) {
	files := toneFiles()
	picture := files["mp3"][:1024] // which looks like sound
	leading := slices.Concat([]byte("ID3\x03\x00\x00\x00\x00\x08\x00"), picture)
	trailing := slices.Concat([]byte("TAG\xff\xfb\x90\x00"), make([]byte, 121))
	for kind, data := range files {
		plain := sure(decodeAll(bytes.NewReader(data)))
		tagged, err := decodeAll(bytes.NewReader(slices.Concat(leading, data, trailing)))
		if err != nil || !slices.Equal(tagged, plain) {
			t.Errorf("%s: tags give %d samples for %d, and %v", kind, len(tagged), len(plain), err)
		}
		if kind == "wav" || kind == "flac" {
			continue
		}
		if twice, err := decodeAll(bytes.NewReader(slices.Repeat(data, 2))); err != nil || len(twice) < 2*len(plain) {
			t.Errorf("%s: two give %d samples, one gives %d, and %v", kind, len(twice), len(plain), err)
		}
	}
}

func TestWAVOfUnknownLength(t *testing.T) {
	for _, mark := range []uint32{0, 0xffffffff, 0x7ffff000, 0x80000000} {
		s := sure(Decode(bytes.NewReader(wavFile(mark, 0.25, -1))))
		_, known := s.Duration()
		if got, err := readAll(s); known || err != nil || !slices.Equal(got, []float32{0.25, -1}) {
			t.Errorf("%#x: got %v and %v; the length is known: %v", mark, got, err, known)
		}
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	files := toneFiles()
	changed := func(kind string, at int, with string) string {
		data := slices.Clone(files[kind])
		copy(data[at:], with)
		return string(data)
	}
	for data, want := range map[string]string{
		"":                                      "empty",
		"Dear Sam, here is the talk.":           "not sound",
		"<!DOCTYPE html>":                       "HTML",
		"\x89PNG\r\n":                           "picture",
		"\x00\x00\x00\x20ftypM4A ":              "M4A or MP4 (AAC) is not supported: convert it with ffmpeg",
		"\xff\xf1\x50\x80":                      "AAC is not supported",
		"\x1a\x45\xdf\xa3":                      "WebM",
		"ID3\x04\x00\x00\x7f\x7f\x7f\x7f":       "ID3 tag is damaged",
		string(wavFile(0)):                      "holds no sound",
		string(wavFile(0xf0000000, 0)):          "claims 125829.1 s and ends after 0.0 s",
		string(wavFile(4, float32(math.NaN()))): "a sample of NaN",
		string(wavFile(4, 32767)):               "from -1 to 1",
		changed("wav", 16, "\xf0\xff\xff\xff"):  "cut short",
		changed("wav", 30, "\x11"):              "encoding 0x11",
		changed("wav", 32, "\x00"):              "0 channels",
		changed("wav", 34, "\x01\x00"):          "rate of 1 Hz",
		changed("flac", 21, "\xff\xff"):         "its header is wrong",
		changed("flac", 4, "\x04"):              "FLAC file is damaged",
		changed("ogg", 200, "oops"):             "checksum",
	} {
		if _, err := decodeAll(strings.NewReader(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: got %v, want %q", data, err, want)
		}
	}
}

func TestNoCutGoesUnnoticed(t *testing.T) {
	for kind, data := range toneFiles() {
		const lastFrames = 2 * 105 // which an MP3 may lack, if it ends between two
		for end := 5; end < len(data)-lastFrames; end += len(data)/40 + 1 {
			if _, err := decodeAll(bytes.NewReader(data[:end])); err == nil {
				t.Errorf("%s: no error for %d bytes of %d", kind, end, len(data))
			}
			for _, broken := range []error{io.ErrClosedPipe, fmt.Errorf("the link fell: %w", io.EOF)} {
				_, err := decodeAll(io.MultiReader(bytes.NewReader(data[:end]), iotest.ErrReader(broken)))
				if _, ok := errors.AsType[ReadError](err); !ok {
					t.Errorf("%s: got %v when reading failed after %d bytes", kind, err, end)
				}
			}
		}
	}
}

func TestResamplingKeepsLowTonesAndRemovesHighOnes(t *testing.T) {
	const to, edge = 16000, 200
	for _, from := range []int{8000, 11025, 22050, 44100, 48000, 44101, 192000} {
		resampled := func(hertz float64) []float32 {
			return sure(readAll(sure(FromSamples(tone(hertz, from, from/5), from, 1)).Resample(to)))
		}
		highest := 0.88 * float64(min(from, to)) / 2
		for _, hertz := range []float64{100, highest} {
			got, want := resampled(hertz), tone(hertz, to, to/5)
			if len(got) != len(want) {
				t.Fatalf("from %d Hz: %d samples, want %d", from, len(got), len(want))
			}
			if off := decibelsOff(got[edge:], want[edge:len(want)-edge]); !(off < -66) {
				t.Errorf("from %d Hz, a tone of %v Hz has an error of %.0f dB", from, hertz, off)
			}
		}
		if from > to {
			if alias := slices.Max(resampled(8010)[edge : to/5-edge]); alias > 0.5e-4 {
				t.Errorf("from %d Hz, a tone that is too high leaves %v", from, alias)
			}
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, data := range toneFiles() {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		s, err := Decode(bytes.NewReader(data))
		if errors.Is(err, io.EOF) {
			t.Fatalf("got %v", err)
		}
		samples := make([]float32, 4096)
		for reads := 0; err == nil && reads < 100; reads++ {
			var n int
			if n, err = s.Read(samples); n == 0 && err == nil {
				t.Fatal("got neither samples nor an error")
			}
		}
	})
}

// FuzzVorbis goes past Ogg's checksums, and past the guard that would hide a panic.
func FuzzVorbis(f *testing.F) {
	file := sure(os.Open("testdata/tone.ogg"))
	defer file.Close()
	pages := &oggPages{file: newFile(file), sum: newChecksum(32, oggPolynomial)}
	if err := pages.readPage(); err != nil {
		f.Fatal(err)
	}
	identification, _, setup := sure(pages.packet()), sure(pages.packet()), sure(pages.packet())
	f.Add(identification, setup, sure(pages.packet()), sure(pages.packet()))
	f.Fuzz(func(_ *testing.T, identification, setup, first, second []byte) {
		if d, err := vorbis.NewDecoder(identification, setup); err == nil {
			_, _ = d.Decode(first)
			_, _ = d.Decode(second)
		}
	})
}
