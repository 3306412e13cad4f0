package tokenizer

import (
	"fmt"
	"slices"
	"sort"
	"strings"
	"unicode/utf8"
)

// A Span is the bytes of a text from Start up to End.
type Span struct{ Start, End int }

// literals are the parts of one text that must not turn into special tokens.
type literals struct {
	spans    []Span
	added    *addedTokens
	reserved func(token string) bool
}

// forbids reports whether an id is of a token that a literal part must not give.
func (l literals) forbids(id int32) bool {
	token, isAdded := l.added.tokens[id]
	return isAdded && (token.Special || l.reserved != nil && l.reserved(token.Content))
}

// from returns the spans that end after a position.
func from(spans []Span, position int) []Span {
	first := sort.Search(len(spans), func(i int) bool { return spans[i].End > position })
	return spans[first:]
}

func overlaps(spans []Span, start, end int) bool {
	rest := from(spans, start)
	return len(rest) > 0 && rest[0].Start < end
}

// clip returns the spans of the stretch of a text from start to end.
func clip(spans []Span, start, end int) (clipped []Span) {
	for _, s := range from(spans, start) {
		if s.Start >= end {
			break
		}
		clipped = append(clipped, Span{max(s.Start, start) - start, min(s.End, end) - start})
	}
	return clipped
}

// repairWithSpans is [repairUTF8], which may lengthen the text, with spans that follow it.
// They come out within the text, in order and not empty, however they were given.
func repairWithSpans(text string, spans []Span) (string, []Span) {
	if len(spans) == 0 {
		return repairUTF8(text), nil
	}
	var repaired strings.Builder
	var moved []Span
	done := 0
	sorted := slices.SortedFunc(slices.Values(spans), func(a, b Span) int { return a.Start - b.Start })
	for _, s := range sorted {
		start := runeBoundary(text, max(s.Start, done))
		end := runeBoundary(text, max(s.End, start))
		if start == end {
			continue
		}
		repaired.WriteString(repairUTF8(text[done:start]))
		movedStart := repaired.Len()
		repaired.WriteString(repairUTF8(text[start:end]))
		moved = append(moved, Span{movedStart, repaired.Len()})
		done = end
	}
	repaired.WriteString(repairUTF8(text[done:]))
	return repaired.String(), moved
}

// runeBoundary returns the first position, from one on, that is not inside a character.
func runeBoundary(text string, position int) int {
	position = min(position, len(text))
	for position < len(text) && !utf8.RuneStart(text[position]) {
		position++
	}
	return position
}

// normalizedSpans returns where the spans of a text lie once it is normalised. It finds
// each bound by normalising all that comes before, so it does that only where it matters.
func (t *Tokenizer) normalizedSpans(w *workspace, text, normalized string, spans []Span) ([]Span, error) {
	if len(spans) == 0 || !t.added.normalized.findsAny(normalized, w.literal.forbids) {
		return nil, nil
	}
	const guard = "a" // keeps white space at the cut from being stripped
	moved := make([]Span, len(spans))
	for i, s := range spans {
		before, err := t.normalize(text[:s.Start] + guard)
		if err != nil {
			return nil, err
		}
		through, err := t.normalize(text[:s.End] + guard)
		if err != nil {
			return nil, err
		}
		if err := w.pace.check(); err != nil {
			return nil, err
		}
		moved[i] = Span{len(before) - len(guard), len(through) - len(guard)}
	}
	return moved, nil
}

// encodeWord gives a word to the model. Some models have special tokens in their own
// vocabulary, so a literal that comes back as one is cut apart and encoded again.
func (t *Tokenizer) encodeWord(w *workspace, word piece) error {
	first := len(w.ids)
	if err := t.model.encode(w, word.text); err != nil {
		return err
	}
	if w.locates {
		t.locate(w, first, word)
	}
	if len(w.literal.spans) == 0 {
		return nil
	}
	for _, id := range w.ids[first:] {
		token := t.added.tokens[int32(id)].Content
		// An id that the word doesn't spell stands for something unknown.
		if w.literal.forbids(int32(id)) && strings.Contains(word.text, token) {
			w.keep(first)
			return t.encodeApart(w, word, token)
		}
	}
	return nil
}

// encodeApart encodes a word with a cut after the first character of each token in it.
func (t *Tokenizer) encodeApart(w *workspace, word piece, token string) error {
	_, head := utf8.DecodeRuneInString(token)
	if head == len(token) {
		return fmt.Errorf("the text holds %q, which the model has only as a special token", token)
	}
	for {
		at := strings.Index(word.text, token)
		if at < 0 {
			return t.encodeWord(w, word)
		}
		if err := t.encodeWord(w, word.slice(0, at+head)); err != nil {
			return err
		}
		word = word.slice(at+head, len(word.text))
	}
}
