package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/skiff/skiff/internal/tools/describe"
	"github.com/skiff/skiff/task"
)

const (
	// Recordings up to shortSound cannot fill a batch alone, so up to soundsAtOnce of them are under way together.
	shortSound   = time.Minute
	soundsAtOnce = 8
	// unprintedUpdates is more than a short recording makes, so none waits for its turn to be printed.
	unprintedUpdates = 256
)

type transcribeCommand struct {
	engine         engineFlags
	model          string
	options        task.TranscribeOptions
	json, srt, vtt bool

	cmd         *cobra.Command
	transcriber *task.Transcriber // nil until a file is good, so that a wrong name costs no download
	printer     transcriptPrinter
	failed      error
}

func newTranscribe() *cobra.Command {
	c := &transcribeCommand{}
	cmd := &cobra.Command{
		Use:   "transcribe AUDIO...",
		Short: "Write down the speech in recordings",
		Long: `Write down the speech in recordings with Whisper, a phrase on each line.
An AUDIO is a WAV, FLAC, MP3, Ogg Vorbis or Ogg Opus file of any length, or - for
standard input. The default model, whisper-base, is downloaded on first use.`,
		Example: `  skiff transcribe talk.mp3
  skiff transcribe --translate --srt interview.flac > interview.srt
  ffmpeg -v error -i film.mp4 -f wav - | skiff transcribe --vtt - > film.vtt`,
		Args: checkSounds,
		RunE: work(c.run),
	}
	flags := cmd.Flags()
	flags.StringVar(&c.model, "model", "", "use the Whisper checkpoint `MODEL` (default hf:openai/whisper-base)")
	flags.StringVar(&c.options.Language, "language", "",
		"take the speech to be in the language `CODE`, such as en or de (default detected)")
	flags.BoolVar(&c.options.Translate, "translate", false, "write English, whatever is spoken")
	flags.StringVar(&c.options.Prompt, "prompt", "", "show the model how names and terms are spelled, in `TEXT`")
	flags.BoolVar(&c.json, "json", false, "print an object for each recording, with timed segments")
	flags.BoolVar(&c.srt, "srt", false, "print subtitles as SubRip")
	flags.BoolVar(&c.vtt, "vtt", false, "print subtitles as WebVTT")
	cmd.MarkFlagsMutuallyExclusive("json", "srt", "vtt")
	c.engine.addTo(cmd)
	return cmd
}

func checkSounds(_ *cobra.Command, names []string) error {
	if len(names) == 0 {
		return errors.New("want an AUDIO file, or - for standard input")
	}
	if first := slices.Index(names, "-"); slices.Contains(names[first+1:], "-") {
		return errors.New("standard input can be read only once")
	}
	return nil
}

// recording is a file that is being transcribed.
type recording struct {
	name  string
	sound *task.Audio
	close func() error
	// updates is closed once err is final.
	updates chan update
	err     error
}

// update is a segment, or else how much of a recording is done.
type update struct {
	segment *task.Segment
	done    time.Duration
}

func (r *recording) isShort() bool {
	if r.sound == nil {
		return false
	}
	length, known := r.sound.Duration()
	return known && length <= shortSound
}

// run goes on past a file that cannot be read, and fails at the end.
func (c *transcribeCommand) run(cmd *cobra.Command, names []string) error {
	ctx, cancel := context.WithCancel(cmd.Context())
	defer cancel()
	defer func() {
		if c.transcriber != nil {
			_ = c.transcriber.Close()
		}
	}()
	c.cmd = cmd
	c.printer = c.newPrinter(len(names) > 1)
	var unprinted []*recording
	for i, name := range names {
		r, err := c.start(ctx, name)
		if err != nil {
			return err
		}
		unprinted = append(unprinted, r)
		mayWait := 0
		if r.isShort() && i < len(names)-1 {
			mayWait = soundsAtOnce - 1
		}
		for ; len(unprinted) > mayWait; unprinted = unprinted[1:] {
			if err := c.print(ctx, unprinted[0]); err != nil {
				return err
			}
		}
	}
	return c.failed
}

// start leaves what is wrong with the file in the recording, and returns what is wrong for all files.
func (c *transcribeCommand) start(ctx context.Context, name string) (*recording, error) {
	r, err := unlessCancelled(ctx, func() (*recording, error) { return openRecording(name, c.cmd.InOrStdin()), nil })
	if err != nil {
		return nil, err
	}
	if r.err == nil {
		err = c.load(ctx)
	}
	if r.err != nil || err != nil {
		r.finish()
		return r, err
	}
	go r.transcribe(ctx, c.transcriber, c.options)
	return r, nil
}

func openRecording(name string, in io.Reader) *recording {
	r := &recording{name: name, close: func() error { return nil }, updates: make(chan update, unprintedUpdates)}
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			r.err = err
			return r
		}
		in, r.close = file, file.Close
	}
	r.sound, r.err = task.DecodeAudio(in)
	return r
}

// load also tries the options on no sound, so that a wrong language is reported once.
func (c *transcribeCommand) load(ctx context.Context) (err error) {
	if c.transcriber != nil {
		return nil
	}
	c.transcriber, err = loadTask(c.cmd, &c.engine, c.model, task.NewTranscriber)
	if err != nil {
		return err
	}
	for _, err := range c.transcriber.Transcribe(ctx, task.NewAudio(nil, 16000), c.options) {
		return err
	}
	return nil
}

func (r *recording) finish() {
	_ = r.close() // it was only read
	close(r.updates)
}

func (r *recording) transcribe(ctx context.Context, t *task.Transcriber, options task.TranscribeOptions) {
	defer r.finish()
	send := func(u update) {
		select {
		case r.updates <- u:
		case <-ctx.Done():
		}
	}
	options.Progress = func(done time.Duration) { send(update{done: done}) }
	for segment, err := range t.Transcribe(ctx, r.sound, options) {
		if err != nil {
			r.err = err
			return
		}
		send(update{segment: &segment})
	}
}

// print shows a recording's segments as they come. It gives up a wait for a pipe when ctx ends.
func (c *transcribeCommand) print(ctx context.Context, r *recording) error {
	bar := &soundBar{output: c.cmd.ErrOrStderr(), recording: r}
	defer bar.hide()
	var done time.Duration
	for bar.show(done); ctx.Err() == nil; {
		select {
		case u, more := <-r.updates:
			if u.segment == nil && more {
				done = u.done
				bar.show(done)
				continue
			}
			bar.hide()
			if !more {
				return c.conclude(ctx, r, done)
			}
			if err := c.printer.add(r.name, *u.segment); err != nil {
				return err
			}
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (c *transcribeCommand) conclude(ctx context.Context, r *recording, length time.Duration) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	fault := r.err
	if named, ok := errors.AsType[*os.PathError](fault); ok {
		fault = named.Err
	}
	err := c.printer.end(r.name, length, fault)
	if fault != nil {
		fmt.Fprintln(c.cmd.ErrOrStderr(), "skiff:", describe.Printable(fmt.Sprintf("%s: %v", r.name, fault)))
		c.failed = errReported
	}
	return err
}
