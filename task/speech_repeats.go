package task

import (
	"context"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/generate"
	"github.com/skiff/skiff/internal/media/speech"
)

// listen makes the attempts at a window.
//
// A speaker who repeats a phrase looks like a decoder that is stuck on it, and Whisper's higher temperatures would
// garble or skip such speech. So the last repeat is heard alone, where a stuck decoder finds other words.
func (r *transcription) listen(ctx context.Context, window speech.Window, language string) (*listening, error) {
	whole := &listening{transcription: r, window: window, language: language, allowsRepeats: true}
	err := whole.makeAttempts(ctx)
	if err != nil || whole.repeat == nil {
		return whole, err
	}
	ctx = generate.WithoutStartBy(ctx)
	part := window.Between(whole.repeat.from*r.spectrograms.step, whole.repeat.to*r.spectrograms.step)
	alone := &listening{transcription: r, window: part, language: whole.language}
	if !part.IsSilent() {
		err = alone.makeAttempts(ctx)
	}
	if err != nil || isMostlyIn(r.spell(whole.repeat.ids), r.spell(alone.best().ids)) {
		return whole, err
	}
	again := &listening{transcription: r, window: window, language: whole.language}
	return again, again.makeAttempts(ctx)
}

// lastRepeat returns the last phrase that an earlier one equals, if the text does not loop without such phrases.
func (r *transcription) lastRepeat(ids []int64) (last *phrase) {
	phrases, open := r.tokens.phrases(ids)
	var once []int64
	for i, p := range phrases {
		if slices.ContainsFunc(phrases[:i], func(earlier phrase) bool { return slices.Equal(earlier.ids, p.ids) }) {
			last = &p
		} else {
			once = append(once, p.ids...)
		}
	}
	if open != nil {
		once = append(once, open.ids...)
	}
	if compressionRatio(r.spell(once)) > loopRatio {
		return nil
	}
	return last
}

// isMostlyIn reports whether another text has over half of a text's runs of three letters, in either case.
// That allows for a misheard word, and needs no spaces between words.
func isMostlyIn(text, other string) bool {
	const run = 3
	letters, other := []rune(strings.ToLower(text)), strings.ToLower(other)
	runs, found := max(len(letters)-run+1, 1), 0
	for i := range runs {
		if strings.Contains(other, string(letters[i:min(i+run, len(letters))])) {
			found++
		}
	}
	return 2*found > runs
}
