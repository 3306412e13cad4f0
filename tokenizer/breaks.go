package tokenizer

import (
	"iter"
	"slices"
	"strings"
	"unicode"

	"github.com/clipperhouse/uax29/v2/graphemes"
	"github.com/clipperhouse/uax29/v2/sentences"
	"github.com/clipperhouse/uax29/v2/words"
)

// A breakKind yields, in order, the positions at which a text may be cut.
type breakKind func(text string) iter.Seq[int]

// These have the best kind first. Sentences come before lines, since prose is often wrapped.
var (
	naturalBreaks = []breakKind{spaceBreaks(2), sentenceBreaks, spaceBreaks(1), spaceBreaks(0), wordBreaks}
	allBreaks     = slices.Concat(naturalBreaks, []breakKind{graphemeBreaks, runeBreaks})
)

// lastBreak returns the last break of the best kind that leaves more than least bytes
// of a text before it and at most limit, apart from white space. It returns 0 if there is none.
func lastBreak(kinds []breakKind, text string, least, limit int) int {
	least = skipSpace(text, least)
	limit = skipSpace(text, limit)
	for _, kind := range kinds {
		last := 0
		for at := range kind(text) {
			if at > limit {
				break
			}
			last = at
		}
		if last > least {
			return last
		}
	}
	return 0
}

// firstBreak returns the first break of the best kind from a position on, or else the end of the text.
func firstBreak(kinds []breakKind, text string, earliest int) int {
	for _, kind := range kinds {
		for at := range kind(text) {
			if at >= earliest && at < len(text) {
				return at
			}
		}
	}
	return len(text)
}

// spaceBreaks are the starts of the runs of white space that end at least some number of lines.
func spaceBreaks(lines int) breakKind {
	return func(text string) iter.Seq[int] {
		return func(yield func(int) bool) {
			for end := 0; ; {
				gap := strings.IndexFunc(text[end:], unicode.IsSpace)
				if gap < 0 {
					return
				}
				start := end + gap
				end = skipSpace(text, start)
				if lineEnds(text[start:end]) >= lines && !yield(start) {
					return
				}
			}
		}
	}
}

// lineEnds counts a new page or paragraph as two.
func lineEnds(space string) int {
	if strings.ContainsAny(space, "\f\u2029") {
		return 2
	}
	return max(strings.Count(space, "\n"), strings.Count(space, "\r")) + strings.Count(space, "\u2028")
}

// unwrap hides the ends of lines, at each of which Unicode's rules would end a sentence.
var unwrap = strings.NewReplacer("\n", " ", "\r", " ")

func sentenceBreaks(text string) iter.Seq[int] {
	return starts(sentences.FromString(unwrap.Replace(text)))
}
func wordBreaks(text string) iter.Seq[int]     { return starts(words.FromString(text)) }
func graphemeBreaks(text string) iter.Seq[int] { return starts(graphemes.FromString(text)) }

// segments go through a text by one of the rules of Unicode's Annex 29.
type segments interface {
	Next() bool
	Start() int
}

func starts(s segments) iter.Seq[int] {
	return func(yield func(int) bool) {
		for s.Next() {
			if !yield(s.Start()) {
				return
			}
		}
	}
}

func runeBreaks(text string) iter.Seq[int] {
	return func(yield func(int) bool) {
		for at := range text {
			if !yield(at) {
				return
			}
		}
	}
}
