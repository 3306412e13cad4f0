package task

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"context"
	"math"
	"slices"

	"github.com/skiff/skiff/internal/generate"
	"github.com/skiff/skiff/internal/media/speech"
	"github.com/skiff/skiff/tokenizer"
)

// These are Whisper's own thresholds, from section 4.5 of its paper.
const (
	loopRatio       = 2.4
	doubtfulLogprob = -1
	noSpeechAbove   = 0.6
	temperatureStep = 0.2
)

// surelySpeech is a probability of no speech below which a window's language can be trusted at once.
const surelySpeech = 0.2

// attempt is one try at the text of a window.
type attempt struct {
	Confidence
	ids []int64 // with the timestamps, and without the end token
	// isWhole says that the model ended it, and isCutOff that the decoder had no room for more.
	isWhole, isCutOff bool
}

func (a attempt) loops() bool      { return a.CompressionRatio > loopRatio }
func (a attempt) isDoubtful() bool { return a.Logprob < doubtfulLogprob }

// listening decodes one window. An attempt that loops or is doubtful is followed by one at a higher
// temperature, over the same encoded sound. Its steps run on the decoder's goroutines.
//
// A window has no text if it shows any two of three signs: the model expects no speech, it doubts
// its own words, or the sound is steady. Whisper asks for the first two, and so finds words in hiss.
type listening struct {
	*transcription
	window   speech.Window
	language string // "" until it is detected
	// allowsRepeats keeps a first attempt that loops only by repeating phrases, and sets repeat to the last of them.
	allowsRepeats bool
	repeat        *phrase

	prefix   []int64 // nil until the first step
	sampler  *sampler
	current  attempt
	logprobs float64 // the sum over the current attempt
	attempts []attempt
}

func (l *listening) makeAttempts(ctx context.Context) error {
	features, err := l.spectrograms.of(ctx, l.window.Samples)
	if err != nil {
		return err
	}
	task := generate.Task{Sound: features, Start: []int64{l.tokens.start}, Beams: 1, Longest: l.model.Context()}
	err = generate.Explore(ctx, l.model, task, l.step)
	discard(features, err)
	return err
}

// step is given what could follow the start token, and after that what could follow the current attempt.
func (l *listening) step(predictions []generate.Prediction, p generate.Progress) ([]generate.Branch, error) {
	if l.prefix == nil {
		return l.begin(predictions[0]), nil
	}
	logits := predictions[0].Logits
	l.tokens.restrict(logits, l.current.ids)
	id, err := l.sampler.choose(logits)
	if err != nil {
		return nil, err
	}
	l.logprobs += float64(logits[id]) - logSumExp(logits)
	if id == l.tokens.end {
		l.current.isWhole = true
		return l.endAttempt()
	}
	l.current.ids = append(l.current.ids, id)
	l.current.isCutOff = len(l.prefix)+len(l.current.ids) >= p.Longest
	// Whisper was trained on texts of at most half the context, so a longer one is a loop or a dense script.
	isStuck := len(l.current.ids) == p.Longest/2 && compressionRatio(l.spell(l.current.ids)) > loopRatio
	if l.current.isCutOff || isStuck {
		return l.endAttempt()
	}
	return []generate.Branch{{IDs: []int64{id}}}, nil
}

func (l *listening) begin(p generate.Prediction) []generate.Branch {
	noSpeech := math.Exp(float64(p.Logits[l.tokens.noSpeech] - p.Normaliser))
	if noSpeech > noSpeechAbove && l.window.IsSteady() {
		return nil
	}
	if l.language == "" {
		l.language = l.tokens.detect(p.Logits)
		if noSpeech < surelySpeech {
			l.detected <- l.language // only one window is under way until this is read
		}
	}
	l.prefix = l.tokens.prefix(l.prompt, l.language, l.options.Translate)
	l.current.NoSpeech = noSpeech
	return l.beginAttempt(l.options.Temperature)
}

// beginAttempt seeds its draws, so that a recording always gives the same text.
func (l *listening) beginAttempt(temperature float64) []generate.Branch {
	l.sampler = newSampler(Sampling{Temperature: temperature, Seed: new(int64(len(l.attempts)))}, nil)
	l.current = attempt{Confidence: Confidence{NoSpeech: l.current.NoSpeech, Temperature: temperature}}
	l.logprobs = 0
	return []generate.Branch{{Parent: generate.NoParent, IDs: l.prefix}}
}

func (l *listening) endAttempt() ([]generate.Branch, error) {
	a := l.current
	a.Logprob = l.logprobs / float64(len(a.ids)+1)
	a.CompressionRatio = compressionRatio(l.spell(a.ids))
	if a.isDoubtful() && (a.NoSpeech > noSpeechAbove || l.window.IsSteady()) {
		l.attempts = nil
		return nil, nil
	}
	l.attempts = append(l.attempts, a)
	isSure := a.isWhole && !a.isDoubtful() && a.NoSpeech < noSpeechAbove
	if a.loops() && isSure && l.allowsRepeats && len(l.attempts) == 1 {
		l.repeat = l.lastRepeat(a.ids)
	}
	next := math.Round(100*(a.Temperature+temperatureStep)) / 100
	if (a.loops() || a.isDoubtful()) && l.repeat == nil && next <= 1 {
		return l.beginAttempt(next), nil
	}
	return nil, nil
}

// spell leaves out timestamps.
func (t *Transcriber) spell(ids []int64) string {
	words := slices.DeleteFunc(slices.Clone(ids), t.tokens.isTimestamp)
	text, _ := t.tokenizer.Decode(words, tokenizer.DecodeOptions{}) // a bad id is reported when segments are made
	return text
}

func compressionRatio(text string) float64 {
	var packed bytes.Buffer
	packer := zlib.NewWriter(&packed)
	_, _ = packer.Write([]byte(text)) // a buffer takes all
	_ = packer.Close()
	return float64(len(text)) / float64(packed.Len())
}

// best returns the likeliest attempt among those that do not loop, or else among all.
// It is empty if there is no speech.
func (l *listening) best() attempt {
	kept := slices.DeleteFunc(slices.Clone(l.attempts), attempt.loops)
	if len(kept) == 0 {
		kept = l.attempts
	}
	if len(kept) == 0 {
		return attempt{}
	}
	return slices.MaxFunc(kept, func(a, b attempt) int { return cmp.Compare(a.Logprob, b.Logprob) })
}
