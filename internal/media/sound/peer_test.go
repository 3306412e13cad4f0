package sound

import (
	"bytes"
	"encoding/binary"
	"errors"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/testing/testenv"
)

func ffmpeg(t *testing.T, input []byte, args ...string) []byte {
	t.Helper()
	var complaints strings.Builder
	cmd := exec.CommandContext(t.Context(), testenv.FFmpeg(t), append([]string{"-v", "error"}, args...)...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &complaints
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("ffmpeg %v: %v\n%s", args, err, &complaints)
	}
	return output
}

// encode returns a file of two seconds, with a tone in each channel and bursts of noise, which call for short blocks.
func encode(t *testing.T, rate, channels int, options string) string {
	random := rand.New(rand.NewPCG(1, 2))
	samples := make([]float32, 2*rate*channels)
	for c := range channels {
		for i, sample := range tone(300+170*float64(c), rate, 2*rate) {
			if i/(rate/20)%7 == 3 {
				sample += 0.8 * (random.Float32() - 0.5)
			}
			samples[i*channels+c] = sample / 2
		}
	}
	path := filepath.Join(t.TempDir(), "sound")
	args := []string{"-f", "f32le", "-ar", strconv.Itoa(rate), "-ac", strconv.Itoa(channels), "-i", "-"}
	args = append(args, strings.Fields(options)...)
	ffmpeg(t, sure(binary.Append(nil, binary.LittleEndian, samples)), append(args, path)...)
	return path
}

func TestSamplesAreFFmpegs(t *testing.T) {
	testenv.FFmpeg(t)
	var logged bytes.Buffer
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logged)
	// The MP3 library gives 16 bits, and so does FFmpeg through libvorbis.
	const exact, floats, shorts = -130, -100, -60
	for _, c := range []struct {
		rate, channels int
		options        string
		decibels       float64
	}{
		{8000, 1, "-f wav -c:a pcm_u8", exact},
		{8000, 1, "-f wav -c:a pcm_mulaw", exact},
		{8000, 2, "-f wav -c:a pcm_alaw", exact},
		{44100, 2, "-f wav -seekable 0", exact},
		{16000, 1, "-f wav -rf64 always", exact},
		{96000, 6, "-f wav -c:a pcm_s24le", exact},
		{16000, 3, "-f wav -c:a pcm_s32le", exact},
		{16000, 1, "-f wav -c:a pcm_f64le", exact},
		{44100, 2, "-f flac -sample_fmt s16", exact},
		{24000, 1, "-f flac -frame_size 200", exact},
		{176400, 1, "-f flac", exact},
		{12345, 6, "-f flac -seekable 0", exact},
		{44100, 2, "-f mp3", shorts},
		{48000, 2, "-f mp3 -q:a 2", shorts},
		{32000, 1, "-f mp3 -write_xing 0 -id3v2_version 0", shorts},
		{24000, 1, "-f mp3 -b:a 160k", shorts},
		{22050, 1, "-f mp3 -b:a 32k", shorts},
		{22050, 2, "-f mp3 -b:a 160k", shorts},
		{16000, 2, "-f mp3 -q:a 4", shorts},
		{12000, 2, "-f mp3 -b:a 64k", shorts},
		{11025, 1, "-f mp3 -b:a 8k", shorts},
		{44100, 2, "-f ogg -c:a libvorbis", floats},
		{44100, 2, "-f ogg -c:a vorbis -strict experimental", shorts},
		{48000, 6, "-f ogg -c:a libvorbis -q:a 2", floats},
		{22050, 3, "-f ogg -c:a libvorbis -q:a 10", floats},
		{16000, 1, "-f ogg -c:a libvorbis -q:a -1", floats},
		{8000, 1, "-f ogg -c:a libvorbis", floats},
		{48000, 2, "-f ogg -c:a libopus", floats},
		{16000, 1, "-f ogg -c:a libopus -b:a 12k -application voip -frame_duration 60", floats},
		{48000, 1, "-f ogg -c:a libopus -b:a 24k -application voip", floats},
		{48000, 6, "-f ogg -c:a libopus -frame_duration 60", floats},
		{48000, 3, "-f ogg -c:a libopus -mapping_family 255 -vbr off -frame_duration 40", floats},
	} {
		t.Run(strconv.Itoa(c.rate)+c.options, func(t *testing.T) {
			path := encode(t, c.rate, c.channels, c.options)
			args := []string{"-i", path, "-f", "f32le", "-"}
			if strings.Contains(c.options, "libopus") {
				args = append([]string{"-request_sample_fmt", "flt", "-c:a", "libopus"}, args...)
			}
			if strings.Contains(c.options, "-c:a vorbis") { // FFmpeg 5.1's own decoder differs from Xiph's on this
				args = append([]string{"-c:a", "libvorbis"}, args...)
			}
			raw := ffmpeg(t, nil, args...)
			interleaved := make([]float32, len(raw)/4)
			sure(binary.Decode(raw, binary.LittleEndian, interleaved))
			want := mix(nil, interleaved, c.channels)
			got, err := decodeAll(bytes.NewReader(sure(os.ReadFile(path))))
			const padding = 2 * 1152 // which ends an MP3
			if err != nil || len(got) < len(want) || len(got) > len(want)+padding {
				t.Fatalf("got %d samples and %v, want %d", len(got), err, len(want))
			}
			off := decibelsOff(got, want)
			t.Logf("%.0f dB", off)
			if !(off < c.decibels) {
				t.Errorf("the error is %.0f dB, want under %v", off, c.decibels)
			}
		})
	}
	if logged.Len() > 0 {
		t.Errorf("a library logged %.200s", &logged)
	}
}

func TestFFmpegsOtherFormatsAreNamed(t *testing.T) {
	for options, want := range map[string]string{
		"-f ipod": "M4A", "-f adts": "AAC", "-f webm": "WebM", "-f aiff": "AIFF", "-f mp2": "MP2",
		"-f mp3 -ar 8000": "MP3 at 8 kHz", "-f ogg -c:a flac": "neither Vorbis nor Opus",
		"-f wav -c:a adpcm_ms": "encoding 0x2",
	} {
		_, err := decodeAll(bytes.NewReader(sure(os.ReadFile(encode(t, 16000, 1, options)))))
		if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", options, err, want)
		}
	}
}
