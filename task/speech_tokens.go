package task

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/format/checkpoint"
	"github.com/skiff/skiff/internal/media/speech"
	"github.com/skiff/skiff/tokenizer"
)

const (
	english = "en"
	// leastMultilingualTokens tells the two kinds of Whisper apart, where a config does not.
	leastMultilingualTokens = 51865
)

// speechSettings are what Whisper's way of decoding takes from a generation config.
type speechSettings struct {
	Suppressed      []int64 `json:"suppress_tokens"`
	SuppressedFirst []int64 `json:"begin_suppress_tokens"`
	LatestStart     *int    `json:"max_initial_timestamp_index"`
	IsMultilingual  *bool   `json:"is_multilingual"`
	// A model that was tuned for one language or task says so in these, or in the pairs of a place and a token.
	Language string      `json:"language"`
	Task     string      `json:"task"`
	Forced   [][2]*int64 `json:"forced_decoder_ids"`
}

func readSpeechSettings(files *settingsReader) (s speechSettings) {
	if files.find(generationFile, false) != nil {
		files.read(generationFile, &s, true)
	} else {
		files.read(checkpoint.Config, &s, true)
	}
	return s
}

// speechTokens are Whisper's special tokens. Those of text come before end, and the timestamps after all the others.
type speechTokens struct {
	speechSettings
	end, start, translate, transcribe, previous, noSpeech int64
	// timestamps is the token for the start of a window. Each one after it is one position later.
	timestamps int64
	languages  map[string]int64 // empty if the model knows only English
}

func findSpeechTokens(t *tokenizer.Tokenizer, settings speechSettings, vocabulary int) (speechTokens, error) {
	s := speechTokens{speechSettings: settings, languages: map[string]int64{}}
	var noTimestamps int64
	names := []string{"endoftext", "startoftranscript", "translate", "transcribe", "startofprev", "notimestamps"}
	ids := []*int64{&s.end, &s.start, &s.translate, &s.transcribe, &s.previous, &noTimestamps}
	for i, name := range names {
		id, found := t.ID("<|" + name + "|>")
		if !found || id+1 >= int64(vocabulary) || i > 0 && id <= *ids[i-1] {
			return s, fmt.Errorf("the tokenizer is not that of this Whisper: it lacks <|%s|> in its place", name)
		}
		*ids[i] = id
	}
	s.noSpeech, s.timestamps = noTimestamps-1, noTimestamps+1
	if !first(settings.IsMultilingual, new(vocabulary >= leastMultilingualTokens)) {
		s.Language, s.Task = english, ""
		return s, nil
	}
	for id := s.start + 1; id < s.translate; id++ {
		token, _ := t.Token(id)
		s.languages[strings.Trim(token, "<|>")] = id
	}
	err := s.settleDefaults()
	return s, err
}

// settleDefaults finds the language and the task that the model was tuned for, if any.
func (s *speechTokens) settleDefaults() (err error) {
	if s.Language != "" {
		s.Language, err = s.codeOf(strings.Trim(s.Language, "<|>"))
		if err != nil {
			return fmt.Errorf("its generation config: %w", err)
		}
	}
	for _, pair := range s.Forced {
		id := first(pair[1])
		if id == s.translate {
			s.Task = cmp.Or(s.Task, "translate")
		}
		for code, token := range s.languages {
			if token == id {
				s.Language = cmp.Or(s.Language, code)
			}
		}
	}
	return nil
}

// codeOf returns the model's code for a language's tag or name.
func (s *speechTokens) codeOf(tag string) (string, error) {
	code := speech.LanguageCode(tag)
	_, isKnown := s.languages[code]
	switch {
	case isKnown, len(s.languages) == 0 && code == english:
		return code, nil
	case len(s.languages) == 0:
		return "", fmt.Errorf("the language %.40q: this model knows only English, which is en", tag)
	}
	codes := slices.Sorted(maps.Keys(s.languages))
	return "", fmt.Errorf("the language %.40q is not one of the model's codes: %s", tag, strings.Join(codes, " "))
}

// detect returns the likeliest language, given the logits that follow the start token.
func (s *speechTokens) detect(logits []float32) (code string) {
	best, _ := argmax(logits[s.start+1 : s.translate])
	for candidate, id := range s.languages {
		if id == s.start+1+int64(best) {
			code = candidate
		}
	}
	return code
}

// prefix returns the tokens that say what the decoder is to write.
func (s *speechTokens) prefix(prompt []int64, language string, translates bool) []int64 {
	var ids []int64
	if len(prompt) > 0 {
		ids = append(append(ids, s.previous), prompt...)
	}
	ids = append(ids, s.start)
	switch {
	case len(s.languages) == 0:
		return ids
	case translates:
		return append(ids, s.languages[language], s.translate)
	}
	return append(ids, s.languages[language], s.transcribe)
}

func (s *speechTokens) isTimestamp(id int64) bool { return id >= s.timestamps }

// restrict rules out what may not follow some tokens. Each segment is a timestamp, a text and a later timestamp.
func (s *speechTokens) restrict(logits []float32, written []int64) {
	text, times := logits[:s.end], logits[s.timestamps:]
	ruleOut(logits, s.Suppressed...)
	ruleOutAll(logits[s.end+1 : s.timestamps])
	if len(written) == 0 {
		ruleOut(logits, s.SuppressedFirst...)
		ruleOutAll(logits[:s.timestamps])
		latest := max(first(s.LatestStart, new(len(times))), 0)
		ruleOutAll(times[min(latest, len(times)-1)+1:])
		return
	}
	last := len(written) - 1
	latest := last
	for !s.isTimestamp(written[latest]) {
		latest--
	}
	position := written[latest] - s.timestamps
	switch {
	case latest < last: // within a text
		ruleOutAll(times[:position+1])
	case last == 0 || s.isTimestamp(written[last-1]): // a segment has begun
		ruleOutAll(times)
	default: // a segment has ended
		ruleOutAll(text)
		ruleOutAll(times[:position])
	}
	// The probability that a text ends here is spread over many timestamps.
	if _, likeliest := argmax(logits[:s.timestamps]); logSumExp(times) > float64(likeliest) {
		ruleOutAll(logits[:s.timestamps])
	}
}

func ruleOutAll(logits []float32) { applyMask(logits, nil) }

func logSumExp(logits []float32) float64 {
	const negligible = 16 // a whole vocabulary this far below the largest term adds under a hundredth
	_, top := argmax(logits)
	if !isFinite(top) {
		return float64(top)
	}
	sum := 0.0
	for _, logit := range logits {
		if logit > top-negligible {
			sum += math.Exp(float64(logit - top))
		}
	}
	return float64(top) + math.Log(sum)
}
