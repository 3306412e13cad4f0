package task

import (
	"strings"

	"github.com/skiff/skiff/internal/media/speech"
	"github.com/skiff/skiff/tokenizer"
)

// phrase is a segment as the model wrote it, between two positions of its window.
type phrase struct {
	from, to int
	ids      []int64
}

// phrases returns those that an attempt closed with a timestamp, and the one that it left open, if any.
func (s *speechTokens) phrases(ids []int64) (closed []phrase, open *phrase) {
	for _, id := range ids {
		position := int(id - s.timestamps)
		switch {
		case !s.isTimestamp(id):
			open.ids = append(open.ids, id) // the rules have text follow only the timestamp that opens it
		case open == nil:
			open = &phrase{from: position}
		default:
			open.to = position
			closed, open = append(closed, *open), nil
		}
	}
	return closed, open
}

// segments returns those of the best attempt, and the part of the window that is still to be transcribed.
// Whisper leaves a phrase open when it takes the window to end in the middle of it. Now and then
// it also stops after a whole phrase, with much still to be heard.
func (l *listening) segments() (segments []Segment, rest speech.Window, err error) {
	best := l.best()
	phrases, open := l.tokens.phrases(best.ids)
	step, length := l.spectrograms.step, len(l.window.Samples)
	covered := 0
	if len(phrases) > 0 {
		covered = phrases[len(phrases)-1].to * step
	}
	switch {
	case open == nil && !best.isCutOff && !l.window.GoesOnAfter(covered):
	case covered >= l.window.Rate: // a second at least, which bounds how often a window is heard
		rest = l.window.Between(covered, length)
	case open != nil:
		open.to = length/step + 1
		phrases = append(phrases, *open)
	}

	for _, p := range phrases {
		heard := l.window.Between(p.from*step, p.to*step)
		text, err := l.tokenizer.Decode(p.ids, tokenizer.DecodeOptions{})
		if err != nil {
			return nil, rest, err
		}
		if strings.TrimSpace(text) == "" || l.isMadeUp(p) {
			continue
		}
		segments = append(segments, Segment{
			Start: l.timeOf(heard.Start), End: l.timeOf(heard.End()),
			Text: text, Language: l.language, Tokens: p.ids, Confidence: best.Confidence,
		})
	}
	return segments, rest, nil
}

// isMadeUp reports whether a phrase lies in silence. Timestamps may be a second
// out, so that much is added on each side.
func (l *listening) isMadeUp(p phrase) bool {
	step, second := l.spectrograms.step, l.window.Rate
	return l.window.Between(max(p.from*step-second, 0), p.to*step+second).IsSilent()
}
