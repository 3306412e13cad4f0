package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/skiff/skiff/internal/media/speech"
	"github.com/skiff/skiff/internal/protocol/subtitles"
	"github.com/skiff/skiff/internal/tools/describe"
	"github.com/skiff/skiff/task"
)

// transcriptPrinter is given the segments of one recording after another.
type transcriptPrinter interface {
	add(name string, s task.Segment) error
	// end follows a recording's last segment. Its fault, if any, ended it early.
	end(name string, length time.Duration, fault error) error
}

func (c *transcribeCommand) newPrinter(several bool) transcriptPrinter {
	out := c.cmd.OutOrStdout()
	if c.json {
		return &jsonTranscripts{out: out, language: speech.LanguageCode(c.options.Language)}
	}
	p := &textTranscripts{out: out, several: several}
	if c.srt {
		p.format = new(subtitles.SRT)
	}
	if c.vtt {
		p.format = new(subtitles.VTT)
	}
	return p
}

// textTranscripts prints lines or subtitles, and heads each of several recordings as head(1) does.
type textTranscripts struct {
	out     io.Writer
	format  *subtitles.Format // nil for plain text
	several bool

	printed bool // whether any recording has been
	count   int  // of this recording's segments
}

func (p *textTranscripts) heading(name string) (text string) {
	if p.count > 0 {
		return ""
	}
	if p.printed {
		text = "\n"
	}
	p.printed = true
	if p.several {
		text += fmt.Sprintf("==> %s <==\n", describe.Printable(name))
	}
	if p.format != nil {
		text += p.format.Header()
	}
	return text
}

func (p *textTranscripts) add(name string, s task.Segment) error {
	text := p.heading(name)
	p.count++
	if p.format != nil {
		text += p.format.Cue(p.count, s.Start, s.End, s.Text)
	} else {
		text += describe.Printable(strings.TrimSpace(s.Text)) + "\n"
	}
	_, err := io.WriteString(p.out, text)
	return err
}

func (p *textTranscripts) end(name string, _ time.Duration, fault error) (err error) {
	if fault == nil {
		_, err = io.WriteString(p.out, p.heading(name))
	}
	p.count = 0
	return err
}

// jsonTranscripts prints a line for each recording.
type jsonTranscripts struct {
	out      io.Writer
	language string // the code of that which was given
	segments []task.Segment
}

func (p *jsonTranscripts) add(_ string, s task.Segment) error {
	p.segments = append(p.segments, s)
	return nil
}

func (p *jsonTranscripts) end(name string, length time.Duration, fault error) error {
	segments := p.segments
	p.segments = nil
	if fault != nil && len(segments) == 0 {
		return nil
	}
	type segment struct {
		Start float64 `json:"start"`
		End   float64 `json:"end"`
		Text  string  `json:"text"`
	}
	result := struct {
		Input    string    `json:"input"`
		Language string    `json:"language"`
		Duration float64   `json:"duration"`
		Text     string    `json:"text"`
		Segments []segment `json:"segments"`
		Error    string    `json:"error,omitempty"`
	}{Input: name, Language: p.language, Duration: seconds(length), Segments: []segment{}}
	var text strings.Builder
	for _, s := range segments {
		text.WriteString(s.Text)
		result.Language = cmp.Or(s.Language, result.Language)
		result.Segments = append(result.Segments, segment{seconds(s.Start), seconds(s.End), strings.TrimSpace(s.Text)})
	}
	result.Text = strings.TrimSpace(text.String())
	if fault != nil {
		result.Error = fault.Error()
	}
	encoder := json.NewEncoder(p.out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(result)
}

func seconds(d time.Duration) float64 {
	return float64(d.Round(time.Millisecond).Milliseconds()) / 1000
}

// soundBar shows how much of a recording is done, if its output is a terminal. It is hidden while text is printed.
type soundBar struct {
	output    io.Writer
	recording *recording
	progress  *mpb.Progress
	bar       *mpb.Bar
}

func (b *soundBar) show(done time.Duration) {
	if b.recording.sound == nil {
		return
	}
	if b.progress == nil {
		b.add()
	}
	b.bar.SetCurrent(int64(done))
}

func (b *soundBar) add() {
	length, known := b.recording.sound.Duration()
	var filler mpb.BarFillerBuilder = mpb.BarStyle()
	if !known {
		filler = mpb.SpinnerStyle().PositionLeft()
	}
	times := func(s decor.Statistics) string {
		text := time.Duration(s.Current).Round(time.Second).String()
		if known {
			text += " / " + length.Round(time.Second).String()
		}
		return text
	}
	name := describe.Printable(filepath.Base(b.recording.name))
	b.progress = mpb.New(mpb.WithOutput(b.output), mpb.WithWidth(40))
	b.bar = b.progress.New(int64(length), filler, mpb.BarRemoveOnComplete(),
		mpb.PrependDecorators(decor.Name(name)), mpb.AppendDecorators(decor.Any(times)))
}

func (b *soundBar) hide() {
	if b.progress != nil {
		b.bar.Abort(true)
		b.progress.Wait()
		b.progress = nil
	}
}
