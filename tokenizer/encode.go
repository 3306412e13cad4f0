package tokenizer

import (
	"cmp"
	"errors"
	"fmt"
	"math"
)

// maxTextBytes keeps positions in a word within 32 bits, however it is normalised.
const maxTextBytes = 64 << 20

// ErrTooLong is the error for a text past its limit, where [EncodeOptions] forbid cutting it.
var ErrTooLong = errors.New("the text has too many tokens")

// EncodeOptions adjust an encoding. The zero value adds special tokens and cuts nothing.
type EncodeOptions struct {
	// MaxLength limits the number of ids, special tokens included; 0 is no
	// limit. Of a pair, the longer text is cut first. Tokens go from the end,
	// unless the file says to truncate on the left.
	MaxLength int
	// TruncateLeft has tokens go from the start, whatever the file says.
	TruncateLeft bool
	// NoTruncation gives [ErrTooLong] for a text past MaxLength, as soon as that is sure.
	NoTruncation bool
	// NoSpecialTokens leaves out those that frame the text, such as [CLS].
	// Special tokens written in the text are recognised either way.
	NoSpecialTokens bool
	// Literal lists, in order, the parts of the text in which a special token is
	// plain text, such as what a user typed. Of a pair, it holds for each text.
	Literal []Span
	// Reserved, if set, says which other added tokens are plain text there too.
	Reserved func(token string) bool `json:"-"`
	// Offsets fills the encoding's Offsets, Words and Sequences.
	Offsets bool
}

// An Encoding is a model's input for one text or pair. It has no padding.
type Encoding struct {
	IDs     []int64
	TypeIDs []int64 // for each id, the segment that it belongs to

	// The rest is nil unless [EncodeOptions] ask for offsets.

	// Offsets has, for each id, the bytes of its text that it came from, as the caller gave that
	// text. Ids that share a character each have all of it. One that frames the texts has {0, 0}.
	Offsets []Span
	// Words numbers, from 0 in each text, the word that each id is part of. It has -1 for the frame.
	Words []int
	// Sequences says which text of a pair each id came from: 0, 1, or -1 for the frame.
	Sequences []int
}

// Encode tokenizes a text of up to 64 MiB. Invalid UTF-8 reads as U+FFFD.
func (t *Tokenizer) Encode(text string, options EncodeOptions) (Encoding, error) {
	return t.encode(t.single, options, text)
}

// EncodePair tokenizes two texts as one input, such as a query and a passage.
func (t *Tokenizer) EncodePair(first, second string, options EncodeOptions) (Encoding, error) {
	return t.encode(t.pair, options, first, second)
}

func (t *Tokenizer) encode(frame template, options EncodeOptions, texts ...string) (Encoding, error) {
	room, err := options.room(frame)
	if err != nil {
		return Encoding{}, err
	}
	left := t.truncateLeft || options.TruncateLeft
	var works [2]*workspace
	var repaired [2]string
	var lengths [2]int
	for i, text := range texts {
		if len(text) > maxTextBytes {
			return Encoding{}, fmt.Errorf("a text of %d bytes is over the limit of %d", len(text), maxTextBytes)
		}
		w := &workspace{room: room, keepsEnd: left, enough: math.MaxInt, pace: newPace(len(text))}
		switch {
		case options.NoTruncation:
			w.enough = room - lengths[0]
			w.refuses = true
		case !left && i == len(texts)-1:
			w.enough = max(room, lengths[0]) // the cut of a pair depends on which text is the longer
		}
		text, spans := repairWithSpans(text, options.Literal)
		repaired[i] = text
		w.locates = options.Offsets
		w.ids = make([]int64, 0, min(len(text)/3+1, room))
		w.literal = literals{spans: spans, added: &t.added, reserved: options.Reserved}
		err := t.tokenize(w, text)
		if err != nil && !errors.Is(err, errEnough) {
			return Encoding{}, err
		}
		if w.refuses && (err != nil || w.length() > w.enough) {
			return Encoding{}, fmt.Errorf("%w: the limit is %d", ErrTooLong, options.MaxLength)
		}
		works[i] = w
		lengths[i] = w.length()
	}
	kept := shareRoom(lengths[0], lengths[1], room)
	var ids [2][]int64
	var locations [2][]location
	for i, w := range works[:len(texts)] {
		w.cut(kept[i])
		ids[i], locations[i] = w.ids, w.locations
	}
	encoding := frame.apply(ids, !options.NoSpecialTokens)
	if options.Offsets {
		for i, text := range texts {
			for _, step := range t.trims {
				step.apply(repaired[i], locations[i])
			}
			undoRepair(text, locations[i])
		}
		frame.addOffsets(&encoding, locations, !options.NoSpecialTokens)
	}
	return encoding, nil
}

// room returns how many ids the texts may have together, beside those that frame them.
func (o EncodeOptions) room(frame template) (int, error) {
	if o.MaxLength == 0 {
		return math.MaxInt, nil
	}
	special := 0
	if !o.NoSpecialTokens {
		special = frame.specialCount()
	}
	if o.MaxLength < special {
		return 0, fmt.Errorf("a length limit of %d is less than the %d special tokens", o.MaxLength, special)
	}
	return o.MaxLength - special, nil
}

// shareRoom returns how much of two sequences to keep. The shorter gets up to
// half of the room, and the longer the rest.
func shareRoom(a, b, room int) [2]int {
	if a > b {
		b = min(b, room/2)
		return [2]int{min(a, room-b), b}
	}
	a = min(a, room/2)
	return [2]int{a, min(b, room-a)}
}

// A workspace holds the ids of one text, and buffers that its words share.
type workspace struct {
	ids     []int64
	literal literals
	pace    pace

	// With locates, each id has a location.
	locates   bool
	locations []location
	words     int // so far

	// Ids past the room are only counted: the last ones, or with keepsEnd the first.
	room, dropped int
	keepsEnd      bool
	// The work ends once there are more ids than enough. With refuses, they are then of no use.
	enough  int
	refuses bool

	symbols []symbol
	gaps    []gap
	queue   mergeQueue
	lattice []latticeNode
}

// errEnough ends the work on a text whose further ids are not wanted.
var errEnough = errors.New("enough ids")

func (w *workspace) length() int { return w.dropped + len(w.ids) }

// settle follows each word and each added token, so that a long text takes no more memory than a short one.
func (w *workspace) settle() error {
	w.words++
	if w.length() > w.enough {
		return errEnough
	}
	if excess := len(w.ids) - w.room; excess > w.room {
		w.cut(w.room)
		w.dropped += excess
	}
	return nil
}

// cut leaves n tokens.
func (w *workspace) cut(n int) {
	if w.keepsEnd {
		w.keepLast(n)
	} else {
		w.keep(n)
	}
}

// tokenize takes a text through every stage, a word at a time.
func (t *Tokenizer) tokenize(w *workspace, text string) error {
	splitWords := t.pipeline(w)
	whole := piece{text: text, first: true}
	if w.locates {
		whole.origins = originsOf(text)
	}
	return t.added.raw.split(w, whole, w.literal.spans, func(start, end int) error {
		raw := whole.slice(start, end)
		p, err := t.normalizePiece(raw)
		err = cmp.Or(err, w.pace.check())
		if err != nil {
			return err
		}
		spans, err := t.normalizedSpans(w, raw.text, p.text, clip(w.literal.spans, start, end))
		if err != nil {
			return err
		}
		p.first = raw.first && t.keepsFirstRune(raw.text)
		return t.added.normalized.split(w, p, spans, func(start, end int) error {
			return splitWords(p.slice(start, end))
		})
	})
}

// pipeline joins the pre-tokenizers to each other, and the last to the model.
func (t *Tokenizer) pipeline(w *workspace) sink {
	next := func(word piece) error {
		if err := t.encodeWord(w, word); err != nil {
			return err
		}
		return w.settle()
	}
	for i := len(t.preTokenizers) - 1; i >= 0; i-- {
		step := t.preTokenizers[i]
		emit := next
		next = func(p piece) error { return cmp.Or(step(p, emit), w.pace.check()) }
	}
	return next
}
