package task

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/generate"
	"github.com/skiff/skiff/internal/media/speech"
	"github.com/skiff/skiff/tokenizer"
)

const (
	// More windows at once gain little, since each reads keys and values of its own at every step.
	mostWindows, leastWindows = 8, 2
	// windowsBytes is what the keys and values of one recording's windows should stay within.
	windowsBytes = 1 << 30
	// maxPromptBytes is far more than the tokens that are kept of a prompt.
	maxPromptBytes = 1 << 20
)

// transcription is the work on one recording.
type transcription struct {
	*Transcriber
	options TranscribeOptions
	prompt  []int64
	// detected has the language as soon as a window is sure of speech, so that the next need not wait for its text.
	detected chan string
	// room counts the windows that the caller has been charged for. If it is cramped, it refused one more.
	room    int
	cramped bool
}

func (t *Transcriber) newTranscription(options TranscribeOptions) (_ *transcription, err error) {
	if options.Language == "" {
		options.Language = t.tokens.Language
	} else if options.Language, err = t.tokens.codeOf(options.Language); err != nil {
		return nil, engine.BadInput(err)
	}
	switch {
	case options.Translate && len(t.tokens.languages) == 0:
		return nil, engine.BadInput(errors.New("this model knows only English, and cannot translate"))
	case !(0 <= options.Temperature && options.Temperature <= 1):
		return nil, engine.BadInput(fmt.Errorf("a temperature of %v: want 0 to 1", options.Temperature))
	case len(options.Prompt) > maxPromptBytes:
		return nil, engine.BadInput(fmt.Errorf("the prompt is over the limit of %d MiB", maxPromptBytes>>20))
	}
	options.Translate = options.Translate || t.tokens.Task == "translate"
	r := &transcription{Transcriber: t, options: options, detected: make(chan string, 1)}
	r.prompt, err = t.encodePrompt(options.Prompt)
	return r, err
}

// encodePrompt leaves half the context for the text.
func (t *Transcriber) encodePrompt(prompt string) ([]int64, error) {
	room := t.model.Context()/2 - 1
	if strings.TrimSpace(prompt) == "" || room < 1 {
		return nil, nil
	}
	text := " " + strings.TrimSpace(prompt)
	encoding, err := t.tokenizer.Encode(text, tokenizer.EncodeOptions{
		MaxLength: room, TruncateLeft: true, NoSpecialTokens: true, Literal: []tokenizer.Span{{End: len(text)}},
	})
	if err != nil {
		return nil, engine.BadInput(fmt.Errorf("the prompt: %w", err))
	}
	return encoding.IDs, nil
}

// windowJob is a window that is being transcribed.
type windowJob struct {
	end      time.Duration
	done     chan struct{}
	segments []Segment
	err      error
}

func (j *windowJob) isDone() bool {
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

// run reads on the caller's goroutine, so that nothing touches the audio once it has returned.
func (r *transcription) run(ctx context.Context, audio *Audio, yield func(Segment) bool) error {
	samples, err := audio.samplesAt(r.spectrograms.Rate)
	if err != nil {
		return err
	}
	cutter := speech.NewCutter(samples, r.spectrograms.Rate, r.spectrograms.length())
	var workers sync.WaitGroup
	defer workers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	var jobs []*windowJob // the oldest first
	var readErr error
	for readErr == nil || len(jobs) > 0 {
		if readErr == nil && len(jobs) < r.windowsAtOnce() && (len(jobs) == 0 || !jobs[0].isDone()) {
			if err := r.makeRoom(ctx, len(jobs)+1); err != nil && len(jobs) == 0 {
				return err
			} else if err != nil {
				r.cramped = true
				continue
			}
			var window speech.Window
			if window, readErr = cutter.Next(); readErr == nil {
				jobs = append(jobs, r.start(ctx, &workers, window))
			}
			continue
		}
		if r.options.Language == "" && r.awaitLanguage(jobs[0]) {
			continue
		}
		if goesOn, err := r.deliver(jobs[0], yield); !goesOn {
			return err
		}
		jobs = jobs[1:]
	}
	if errors.Is(readErr, io.EOF) {
		return nil
	}
	return readErr
}

// awaitLanguage reports whether a job has told it before its end.
func (r *transcription) awaitLanguage(job *windowJob) bool {
	select {
	case r.options.Language = <-r.detected:
	case <-job.done:
		if len(r.detected) > 0 {
			r.options.Language = <-r.detected
		}
	}
	return r.options.Language != ""
}

// makeRoom charges a server's request for the samples and features of some windows, each held about twice over.
func (r *transcription) makeRoom(ctx context.Context, windows int) error {
	if windows <= r.room {
		return nil
	}
	s := r.spectrograms
	err := generate.Hold(ctx, 2*4*(s.length()+s.Mels*s.Frames))
	if err == nil {
		r.room = windows
	}
	return err
}

// windowsAtOnce is one until the language is known.
func (r *transcription) windowsAtOnce() int {
	if r.cramped {
		return r.room
	}
	if r.options.Language == "" {
		return 1
	}
	return min(max(windowsBytes/r.model.Hearing().CacheBytes, leastWindows), mostWindows)
}

func (r *transcription) start(ctx context.Context, workers *sync.WaitGroup, window speech.Window) *windowJob {
	if window.Start > 0 {
		ctx = generate.WithoutStartBy(ctx) // a recording that has begun is not turned away
	}
	job := &windowJob{end: r.timeOf(window.End()), done: make(chan struct{})}
	language := r.options.Language
	workers.Go(func() {
		defer close(job.done)
		job.segments, job.err = r.transcribeWindow(ctx, window, language)
		discard(window.Samples[:cap(window.Samples)], job.err)
	})
	return job
}

// discard hands back a window's memory at once. Beside the weights the collector seldom runs, so
// a long recording would pile it up. After an error, the decoder may still be reading it.
func discard(floats []float32, err error) {
	if err == nil {
		memory.Discard(memory.Cast[byte](floats))
	}
}

func (r *transcription) deliver(job *windowJob, yield func(Segment) bool) (goesOn bool, err error) {
	<-job.done
	if job.err != nil {
		return false, job.err
	}
	for _, segment := range job.segments {
		r.options.Language = segment.Language
		if !yield(segment) {
			return false, nil
		}
	}
	if r.options.Progress != nil {
		r.options.Progress(job.end)
	}
	return true, nil
}

// transcribeWindow listens again to whatever the model left after its last whole segment.
func (r *transcription) transcribeWindow(
	ctx context.Context, window speech.Window, language string,
) (all []Segment, err error) {
	for !window.IsSilent() {
		l, err := r.listen(ctx, window, language)
		if err != nil {
			return nil, err
		}
		segments, rest, err := l.segments()
		if err != nil {
			return nil, err
		}
		all = append(all, segments...)
		window, language = rest, l.language
		ctx = generate.WithoutStartBy(ctx)
	}
	return all, ctx.Err()
}

func (r *transcription) timeOf(samples int) time.Duration {
	rate := r.spectrograms.Rate
	seconds := time.Duration(samples/rate) * time.Second
	return seconds + time.Duration(samples%rate)*time.Second/time.Duration(rate)
}
