package task

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/generate"
	"github.com/skiff/skiff/internal/locate"
	"github.com/skiff/skiff/tokenizer"
)

const defaultTranscriber = "hf:openai/whisper-base"

// Transcriber writes down speech with a Whisper model. It is safe for any number of goroutines.
// The windows of one recording, and those of all the others under way, share each pass over the weights.
type Transcriber struct {
	model        *generate.EncoderDecoder
	spectrograms *spectrograms
	tokenizer    *tokenizer.Tokenizer
	tokens       speechTokens
}

// TranscribeOptions are the settings of one transcription. The zero value detects the language, and writes in it.
type TranscribeOptions struct {
	// Language is the one that is spoken, as one of [Transcriber.Languages] or by its English name. A region, as in
	// "pt-BR", is ignored. If it is empty, it is that which the model was tuned for, or else it is detected in the
	// first window that holds speech.
	Language string
	// Translate writes English, whatever is spoken.
	Translate bool
	// Prompt shows the model how to spell names and terms. Every window is given its last 223 tokens.
	Prompt string
	// Temperature, from 0 to 1, is that of each window's first attempt. At 0 the likeliest token is taken.
	Temperature float64
	// Progress, if set, is told how much of the recording is done. It is called on the goroutine that loops.
	Progress func(done time.Duration)
}

// Segment is a phrase or a sentence of a recording.
type Segment struct {
	// Start and End count from the start of the recording.
	Start, End time.Duration
	// Text begins with a space where one belongs before it, so that the texts join end to end.
	Text string
	// Language is the one that is spoken, as in "en".
	Language string
	// Tokens are the ids of the text.
	Tokens []int64
	// Confidence is that of the window in which the segment lies.
	Confidence Confidence
}

// Confidence holds the figures by which Whisper judges what it wrote for a window.
type Confidence struct {
	// Logprob is the mean log-probability of the tokens. Below -1, the text is doubtful.
	Logprob float64
	// NoSpeech is the probability that the window holds no speech.
	NoSpeech float64
	// CompressionRatio is how many times shorter zlib makes the text. Above 2.4, it repeats itself.
	CompressionRatio float64
	// Temperature is that of the attempt that was kept.
	Temperature float64
}

// NewTranscriber loads a Whisper checkpoint, or for "" whisper-base from the hub.
func NewTranscriber(ctx context.Context, model string, options ...Option) (*Transcriber, error) {
	site, o, err := locate.With(ctx, cmp.Or(model, defaultTranscriber), options)
	if err != nil {
		return nil, err
	}
	source, err := site.Listener(ctx)
	if err != nil {
		return nil, err
	}
	t := &Transcriber{}
	t.tokenizer, err = loadTokenizer(ctx, site)
	if err != nil {
		return nil, err
	}
	files := &settingsReader{ctx: ctx, site: site}
	settings := readSpeechSettings(files)
	features := readFeatureSettings(files)
	if files.err != nil {
		return nil, files.err
	}
	if err := t.load(source, settings, features, o.Model); err != nil {
		return nil, fmt.Errorf("%s: %w", site, err)
	}
	return t, nil
}

func (t *Transcriber) load(
	source *engine.Source, settings speechSettings, features featureSettings, options []skiff.Option,
) error {
	config, err := engine.Configure(options)
	if err != nil {
		return err
	}
	t.model, err = generate.LoadEncoderDecoder(source, config)
	if err != nil {
		return err
	}
	t.tokens, err = findSpeechTokens(t.tokenizer, settings, t.model.Vocabulary())
	if err == nil {
		t.spectrograms, err = newSpectrograms(features, t.model.Hearing(), config.Threads)
	}
	if err != nil {
		t.model.Close()
	}
	return err
}

// Languages returns the codes of those that the model knows, sorted.
func (t *Transcriber) Languages() []string {
	if len(t.tokens.languages) == 0 {
		return []string{english}
	}
	return slices.Sorted(maps.Keys(t.tokens.languages))
}

// Transcribe yields the segments of a recording in order. It reads the audio only a few windows ahead of the
// loop, so a recording may have any length. Leaving the loop or cancelling ctx ends the work,
// though a read of the audio that is under way must return first: close a pipe that may stall.
//
// An error ends the sequence. If the audio is damaged, the segments before the damage come first.
// An error that is the caller's fault matches [skiff.ErrBadInput].
func (t *Transcriber) Transcribe(
	ctx context.Context, audio *Audio, options TranscribeOptions,
) iter.Seq2[Segment, error] {
	return func(yield func(Segment, error) bool) {
		r, err := t.newTranscription(options)
		if err == nil {
			err = r.run(ctx, audio, func(s Segment) bool { return yield(s, nil) })
		}
		if err != nil {
			yield(Segment{}, err)
		}
	}
}

// Close releases the model. Transcriptions under way fail.
func (t *Transcriber) Close() error {
	t.model.Close()
	t.spectrograms.model.Close()
	return nil
}
