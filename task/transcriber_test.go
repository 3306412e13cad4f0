package task

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/media/speech"
	"github.com/skiff/skiff/internal/testing/decodertest"
)

const speechRate = 16000

func openTranscriber(t *testing.T, model string, options ...skiff.Option) *Transcriber {
	t.Helper()
	transcriber, err := NewTranscriber(t.Context(), model, WithModelOptions(options...))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = transcriber.Close() })
	return transcriber
}

func transcribeAll(
	ctx context.Context, t *Transcriber, samples []float32, options TranscribeOptions,
) (all []Segment, err error) {
	for segment, err := range t.Transcribe(ctx, NewAudio(samples, speechRate), options) {
		if err != nil {
			return all, err
		}
		all = append(all, segment)
	}
	return all, nil
}

func timeline(segments []Segment) string {
	var text strings.Builder
	for _, s := range segments {
		fmt.Fprintf(&text, "[%v %v%s]", s.Start.Seconds(), s.End.Seconds(), s.Text)
	}
	return text.String()
}

func hush(seconds float64) []float32 { return make([]float32, int(seconds*speechRate)) }

func TestSegmentsFollowTheTimestamps(t *testing.T) {
	babble := decodertest.Babble
	steady := slices.Repeat([]float32{0.1, -0.1}, speechRate)
	for _, c := range []struct {
		name, heard, script string
		sound               []float32
		want                string
	}{
		{"two phrases", "<|de|>", "<0> a<50><75> b<150>", babble(4), "[0 1 a][1.5 3 b]"},
		{"an end past the sound's", "<|en|>", "<10> a<200>", babble(1.5), "[0.2 1.5 a]"},
		{"no end", "<|en|>", "<10> a", babble(3), "[0.2 3 a]"},
		{"an open phrase is heard again", "<|en|>", "<0> a<100><100> b", babble(3.5), "[0 2 a][2 3.5 a]"},
		{"what follows an early end is heard", "<|en|>", "<0> a<100>", babble(4), "[0 2 a][2 4 a]"},
		{"words in silence", "<|en|>", "<0> a<50><150> b<200>", slices.Concat(babble(1), hush(3)), "[0 1 a]"},
		{"silence", "<|en|>", "<0> a<50>", hush(60), ""},
		{"hum, which the model takes for no speech", "<|nospeech|>", "<0> a<50>", steady, ""},
		{"sure words, although it does", "<|nospeech|>", "<0> a<50>", babble(2), "[0 1 a]"},
		{"no sound", "<|en|>", "<0> a<50>", nil, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			transcriber := openTranscriber(t, decodertest.ScriptedWhisper(t, c.heard, c.script))
			segments, err := transcribeAll(t.Context(), transcriber, c.sound, TranscribeOptions{})
			if got := timeline(segments); got != c.want || err != nil {
				t.Errorf("got %s and %v, want %s", got, err, c.want)
			}
			if c.heard == "<|de|>" && segments[0].Language != "de" {
				t.Errorf("the language is %q", segments[0].Language)
			}
		})
	}
}

func TestALoopIsTriedAgainAtEachTemperature(t *testing.T) {
	transcriber := openTranscriber(t, decodertest.ScriptedWhisper(t, "<|en|>", "<0>"+strings.Repeat(" la", 40)))
	r := sure(transcriber.newTranscription(TranscribeOptions{}))
	l := sure(r.listen(t.Context(), speech.Window{Rate: speechRate, Samples: decodertest.Babble(2)}, ""))
	var temperatures []float64
	for _, a := range l.attempts {
		temperatures = append(temperatures, a.Temperature)
		if len(a.ids) != transcriber.model.Context()/2 {
			t.Errorf("an attempt went on for %d tokens, want half the context", len(a.ids))
		}
	}
	if want := []float64{0, 0.2, 0.4, 0.6, 0.8, 1}; !slices.Equal(temperatures, want) {
		t.Errorf("got %v, want %v", temperatures, want)
	}
}

func TestRepeatsAreKeptIfTheLastIsHeardAlone(t *testing.T) {
	script := ""
	for i := range 8 {
		script += fmt.Sprintf("<%d> hello there<%d>", 25*i, 25*i+25)
	}
	transcriber := openTranscriber(t, decodertest.ScriptedWhisper(t, "<|en|>", script))
	r := sure(transcriber.newTranscription(TranscribeOptions{}))
	for attempts, sound := range map[int][]float32{
		1: decodertest.Babble(4), 6: slices.Concat(decodertest.Babble(3), hush(1)),
	} {
		l := sure(r.listen(t.Context(), speech.Window{Rate: speechRate, Samples: sound}, "en"))
		if len(l.attempts) != attempts || !l.best().loops() {
			t.Errorf("got %d attempts, want %d: %+v", len(l.attempts), attempts, l.best())
		}
	}
	const said = " We should have left earlier."
	if !isMostlyIn(said, " we should have laughed earlier") || isMostlyIn(said, " We have the results.") {
		t.Error("a misheard word should pass, and another sentence should not")
	}
}

func TestLongRecordingsComeInOrderBesideOthers(t *testing.T) {
	transcriber := openTranscriber(t, decodertest.ScriptedWhisper(t, "<|en|>", "<0> a<100>"))
	const phrases = 12
	sound := slices.Repeat(slices.Concat(decodertest.Babble(3), hush(0.5)), phrases)
	var callers sync.WaitGroup
	for range 3 {
		callers.Go(func() {
			var done []time.Duration
			options := TranscribeOptions{Progress: func(d time.Duration) { done = append(done, d) }}
			segments, err := transcribeAll(t.Context(), transcriber, sound, options)
			if err != nil || len(segments) != phrases {
				t.Errorf("%d segments, and %v", len(segments), err)
				return
			}
			for i, s := range segments {
				if early := 3.5*float64(i) - s.Start.Seconds(); early < 0 || early > 0.5 {
					t.Errorf("segment %d starts at %v, which is not in the pause before it", i, s.Start)
				}
			}
			if !slices.IsSorted(done) || done[len(done)-1] != 42*time.Second {
				t.Errorf("the progress was %v", done)
			}
		})
	}
	callers.Wait()

	ctx, cancel := context.WithCancel(t.Context())
	_, err := transcribeAll(ctx, transcriber, sound, TranscribeOptions{Progress: func(time.Duration) { cancel() }})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("after cancelling, got %v", err)
	}
}

func TestTranscriberNamesWhatIsWrong(t *testing.T) {
	model := decodertest.ScriptedWhisper(t, "<|en|>", "<0> a<100>")
	transcriber := openTranscriber(t, model)
	for want, options := range map[string]TranscribeOptions{
		"codes: de en": {Language: "Klingon"}, "temperature": {Temperature: 2},
	} {
		_, err := transcribeAll(t.Context(), transcriber, hush(1), options)
		if !errors.Is(err, skiff.ErrBadInput) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	austrian := TranscribeOptions{Language: "DE_at"}
	segments := sure(transcribeAll(t.Context(), transcriber, decodertest.Babble(2), austrian))
	if segments[0].Language != "de" {
		t.Errorf("the language is %q", segments[0].Language)
	}
	if _, err := NewGenerator(t.Context(), model); err == nil || !strings.Contains(err.Error(), "transcribes speech") {
		t.Errorf("as a generator: %v", err)
	}
	_, err := NewTranscriber(t.Context(), decodertest.Random(t, nil))
	if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), "llama") {
		t.Errorf("with a language model: %v", err)
	}
	decodertest.WriteWhisperFiles(t, model, 9)
	if _, err := NewTranscriber(t.Context(), model); err == nil || !strings.Contains(err.Error(), "9 mels") {
		t.Errorf("with another feature extractor: %v", err)
	}
}

func TestAPromptIsPlainTextAndKeepsItsEnd(t *testing.T) {
	transcriber := openTranscriber(t, decodertest.ScriptedWhisper(t, "<|en|>", ""))
	ids := sure(transcriber.encodePrompt(strings.Repeat("x", 200) + "<|endoftext|>"))
	if len(ids) != transcriber.model.Context()/2-1 || ids[len(ids)-1] != '>' || slices.Max(ids) >= decodertest.End {
		t.Errorf("got %v", ids)
	}
}

func TestATunedModelKeepsItsLanguage(t *testing.T) {
	model := decodertest.ScriptedWhisper(t, "<|en|>", "<0> a<100>")
	tuneFor := func(language string) {
		settings := decodertest.Settings{"is_multilingual": true, "language": language}
		decodertest.WriteJSON(t, filepath.Join(model, generationFile), settings)
	}
	for _, language := range []string{"german", "<|de|>"} {
		tuneFor(language)
		transcriber := openTranscriber(t, model)
		segments := sure(transcribeAll(t.Context(), transcriber, decodertest.Babble(2), TranscribeOptions{}))
		if segments[0].Language != "de" {
			t.Errorf("tuned for %s, the language is %q", language, segments[0].Language)
		}
	}
	tuneFor("klingon")
	if _, err := NewTranscriber(t.Context(), model); err == nil || !strings.Contains(err.Error(), "klingon") {
		t.Errorf("got %v, want the language named", err)
	}
}
