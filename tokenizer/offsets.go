package tokenizer

import (
	"sort"
	"unicode"
	"unicode/utf8"
)

// A location is where a token lies.
type location struct {
	// Span is in the token's word while the model works on that, and then in the text.
	Span
	word int
	// These count the spaces at each end of the token, which a post-processor may trim from the span.
	leading, trailing int32
}

// add appends a token that spells its word from start up to end.
func (w *workspace) add(id int32, start, end int) {
	w.ids = append(w.ids, int64(id))
	if w.locates {
		w.locations = append(w.locations, location{Span: Span{start, end}})
	}
}

// keep drops all but the first n tokens.
func (w *workspace) keep(n int) {
	w.ids = w.ids[:n]
	if w.locates {
		w.locations = w.locations[:n]
	}
}

// keepLast drops all but the last n tokens.
func (w *workspace) keepLast(n int) {
	excess := len(w.ids) - n
	copy(w.ids, w.ids[excess:])
	if w.locates {
		copy(w.locations, w.locations[excess:])
	}
	w.keep(n)
}

// locate moves the spans of the tokens from first on out of their word, and into the text.
func (t *Tokenizer) locate(w *workspace, first int, word piece) {
	last := len(word.text) - 1 // the bytes that spell a BPE's suffix lie past it
	for i := first; i < len(w.ids); i++ {
		l := &w.locations[i]
		l.Start = int(word.origins[min(l.Start, last)].start)
		l.End = int(word.origins[min(l.End-1, last)].end)
		l.word = w.words
		if len(t.trims) > 0 {
			token, _ := t.tokenOf(int32(w.ids[i]))
			l.countSpaces(token)
		}
	}
}

// addWhole appends an added token, which is a word of its own.
func (w *workspace) addWhole(id int32, match piece) {
	w.ids = append(w.ids, int64(id))
	if w.locates {
		l := location{Span: match.span(), word: w.words}
		l.countSpaces(match.text)
		w.locations = append(w.locations, l)
	}
}

func (p piece) span() Span {
	return Span{int(p.origins[0].start), int(p.origins[len(p.origins)-1].end)}
}

func (l *location) countSpaces(token string) {
	inLeading := true
	for _, r := range token {
		if r != byteRunes[' '] && !unicode.IsSpace(r) {
			inLeading = false
			l.trailing = 0
			continue
		}
		if inLeading {
			l.leading++
		}
		l.trailing++
	}
}

// A trim is a post-processor's trim_offsets: it takes the spaces of a token out of its span.
type trim struct {
	// addedSpace says that one space before the first token was not in the text.
	addedSpace bool
}

func (t trim) apply(text string, locations []location) {
	for i := range locations {
		l := &locations[i]
		leading := l.leading
		if isFirst := i == 0 || l.Start == 0; isFirst && t.addedSpace && leading == 1 {
			leading = 0
		}
		for range leading {
			_, size := utf8.DecodeRuneInString(text[l.Start:l.End])
			l.Start += size
		}
		for range l.trailing {
			_, size := utf8.DecodeLastRuneInString(text[l.Start:l.End])
			l.End -= size
		}
	}
}

// undoRepair moves spans from what [repairUTF8] made of a text to the text itself.
func undoRepair(text string, locations []location) {
	if utf8.ValidString(text) {
		return
	}
	// From a position in the repaired text on, that is ahead of the text by some bytes.
	type shift struct{ from, ahead int }
	shifts := []shift{{}}
	for at, ahead := 0, 0; at < len(text); {
		r, size := decodeLeniently(text[at:])
		at += size
		if growth := utf8.RuneLen(r) - size; growth != 0 {
			ahead += growth
			shifts = append(shifts, shift{at + ahead, ahead})
		}
	}
	undo := func(position int) int {
		next := sort.Search(len(shifts), func(i int) bool { return shifts[i].from > position })
		return position - shifts[next-1].ahead
	}
	for i, l := range locations {
		locations[i].Span = Span{undo(l.Start), undo(l.End)}
	}
}

// addOffsets gives an encoding the locations of its texts' tokens, in the order of [template.apply].
func (t template) addOffsets(e *Encoding, texts [2][]location, special bool) {
	e.Offsets = make([]Span, 0, len(e.IDs))
	e.Words = make([]int, 0, len(e.IDs))
	e.Sequences = make([]int, 0, len(e.IDs))
	add := func(l location, text int) {
		e.Offsets = append(e.Offsets, l.Span)
		e.Words = append(e.Words, l.word)
		e.Sequences = append(e.Sequences, text)
	}
	for _, s := range t {
		switch {
		case s.text != specialSlot:
			for _, l := range texts[s.text] {
				add(l, s.text)
			}
		case special:
			add(location{word: -1}, -1)
		}
	}
}
