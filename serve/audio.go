package serve

import (
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/skiff/skiff/internal/generate"
	"github.com/skiff/skiff/internal/media/speech"
	"github.com/skiff/skiff/internal/protocol/subtitles"
	"github.com/skiff/skiff/task"
)

const (
	// decoderCost is the bytes that the tables and buffers of a recording's decoder and resampler take.
	decoderCost = 4 << 20
	// keptSegmentCost is the bytes that a segment takes until it is written, beside its text.
	keptSegmentCost = 2 << 10
)

// transcript is what has been heard of a request's recording.
type transcript struct {
	*audioRequest
	segments []task.Segment
	length   time.Duration
}

// cancellable ends the decoding of a file that takes long and gives little sound.
type cancellable struct {
	ctx context.Context
	io.Reader
}

func (c cancellable) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.Reader.Read(p)
}

func (x *exchange) transcribe() error { return x.hear(false) }
func (x *exchange) translate() error  { return x.hear(true) }

func (x *exchange) hear(translates bool) error {
	request, err := x.readAudioForm()
	if err != nil {
		return err
	}
	request.options.Translate = translates
	m, err := x.model(request.model, transcribes)
	if err != nil {
		return err
	}
	if err := x.holdSpeech(decoderCost); err != nil {
		return err
	}
	sound, err := task.DecodeAudio(cancellable{x.ctx, request.file})
	if err != nil {
		return fmt.Errorf("file: %w", err)
	}
	t := &transcript{audioRequest: request}
	if request.stream {
		return x.streamTranscript(m, sound, t)
	}
	if err := x.fillTranscript(m, sound, t); err != nil {
		return err
	}
	return x.replyWithTranscript(t)
}

// fillTranscript sends each segment too, if the request is for a stream.
func (x *exchange) fillTranscript(m *served, sound *task.Audio, t *transcript) error {
	noteProgress := func() { // a stream's timeout is only for a model which has stopped
		if t.stream {
			x.timer.Reset(x.config.Timeout)
		}
	}
	settings := generate.Settings{StartBy: time.Now().Add(x.patience()), Hold: x.holdSpeech, Waiting: noteProgress}
	t.options.Progress = func(done time.Duration) {
		x.metrics.heard.WithLabelValues(x.modelName).Add((done - t.length).Seconds())
		t.length = done
	}
	for segment, err := range m.Transcriber.Transcribe(generate.WithSettings(x.ctx, settings), sound, t.options) {
		if err != nil {
			return err
		}
		if err := x.holdSpeech(keptSegmentCost + keptByteCost*len(segment.Text)); err != nil {
			return err
		}
		noteProgress()
		x.countTokens("generated", len(segment.Tokens))
		delta := segment.Text
		if len(t.segments) == 0 {
			delta = strings.TrimPrefix(delta, " ")
		}
		t.segments = append(t.segments, segment)
		if t.stream {
			if err := x.send("", object{"type": "transcript.text.delta", "delta": delta}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (x *exchange) streamTranscript(m *served, sound *task.Audio, t *transcript) error {
	x.writeBy(time.Time{}) // its first segment may take longer than the timeout
	err := x.fillTranscript(m, sound, t)
	x.writeBy(time.Now().Add(replyTime))
	if err == nil {
		return x.send("", object{"type": "transcript.text.done", "text": t.text()})
	}
	if x.status != 0 {
		_ = x.send("", x.errorBody(x.statusOf(err), err)) // it fails only if the client has left
	}
	return err
}

func (t *transcript) text() string {
	var text strings.Builder
	for _, s := range t.segments {
		text.WriteString(s.Text)
	}
	return strings.TrimPrefix(text.String(), " ")
}

// language is that of the text. It is empty if none was given, and nothing was said.
func (t *transcript) language() string {
	switch {
	case t.options.Translate:
		return "en"
	case len(t.segments) > 0:
		return t.segments[0].Language
	}
	return t.options.Language
}

func (x *exchange) replyWithTranscript(t *transcript) error {
	const plainText = "text/plain; charset=utf-8"
	usage := object{"type": "duration", "seconds": math.Ceil(t.length.Seconds())}
	switch t.format {
	case "text":
		return x.replyWithText(plainText, t.text()+"\n")
	case "srt":
		return x.replyWithText(plainText, t.subtitles(subtitles.SRT))
	case "vtt":
		return x.replyWithText("text/vtt; charset=utf-8", t.subtitles(subtitles.VTT))
	case "verbose_json":
		whole := object{
			"task": "transcribe", "language": speech.LanguageName(t.language()),
			"duration": t.length.Seconds(), "text": t.text(), "usage": usage,
		}
		if t.options.Translate {
			whole["task"] = "translate"
		}
		return x.replyWithList("segments", len(t.segments), t.describeSegment, whole)
	}
	return x.reply(object{"text": t.text(), "usage": usage})
}

func (t *transcript) subtitles(format subtitles.Format) string {
	var text strings.Builder
	text.WriteString(format.Header())
	for i, s := range t.segments {
		text.WriteString(format.Cue(i+1, s.Start, s.End, s.Text))
	}
	return text.String()
}

func (t *transcript) describeSegment(i int) any {
	const frame = 10 * time.Millisecond // the unit of seek
	s := t.segments[i]
	inSeconds := func(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }
	return object{
		"id": i, "seek": int64(s.Start / frame), "start": inSeconds(s.Start), "end": inSeconds(s.End),
		"text": s.Text, "tokens": s.Tokens, "temperature": s.Confidence.Temperature,
		"avg_logprob": s.Confidence.Logprob, "compression_ratio": s.Confidence.CompressionRatio,
		"no_speech_prob": s.Confidence.NoSpeech,
	}
}

func (x *exchange) replyWithText(contentType, text string) error {
	return x.write(http.StatusOK, contentType, func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	})
}
