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
}

// An Encoding is a model's input for one text or pair. It has no padding.
type Encoding struct {
	IDs     []int64
	TypeIDs []int64 // for each id, the segment that it belongs to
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
	var sequences [2][]int64
	var lengths [2]int
	for i, text := range texts {
		if len(text) > maxTextBytes {
			return Encoding{}, fmt.Errorf("a text of %d bytes is over the limit of %d", len(text), maxTextBytes)
		}
		w := workspace{room: room, keepsEnd: t.truncateLeft, enough: math.MaxInt, pace: newPace(len(text))}
		switch {
		case options.NoTruncation:
			w.enough = room - lengths[0]
			w.refuses = true
		case !t.truncateLeft && i == len(texts)-1:
			w.enough = max(room, lengths[0]) // the cut of a pair depends on which text is the longer
		}
		text, spans := repairWithSpans(text, options.Literal)
		w.ids = make([]int64, 0, min(len(text)/3+1, room))
		w.literal = literals{spans: spans, added: &t.added, reserved: options.Reserved}
		err := t.tokenize(&w, text)
		if err != nil && !errors.Is(err, errEnough) {
			return Encoding{}, err
		}
		if w.refuses && (err != nil || w.length() > w.enough) {
			return Encoding{}, fmt.Errorf("%w: the limit is %d", ErrTooLong, options.MaxLength)
		}
		sequences[i] = w.ids
		lengths[i] = w.length()
	}
	for i, keep := range shareRoom(lengths[0], lengths[1], room) {
		if t.truncateLeft {
			sequences[i] = sequences[i][len(sequences[i])-keep:]
		}
		sequences[i] = sequences[i][:keep]
	}
	return frame.apply(sequences, !options.NoSpecialTokens), nil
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

	// Ids past the room are only counted: the last ones, or with keepsEnd the first.
	room, dropped int
	keepsEnd      bool
	// The work ends once there are more ids than enough. With refuses, they are then of no use.
	enough  int
	refuses bool

	symbols []symbol
	queue   mergeQueue
	lattice []latticeNode
}

// errEnough ends the work on a text whose further ids are not wanted.
var errEnough = errors.New("enough ids")

func (w *workspace) length() int { return w.dropped + len(w.ids) }

// settle follows each word and each added token, so that a long text takes no more memory than a short one.
func (w *workspace) settle() error {
	if w.length() > w.enough {
		return errEnough
	}
	if excess := len(w.ids) - w.room; excess > w.room {
		if w.keepsEnd {
			copy(w.ids, w.ids[excess:])
		}
		w.ids = w.ids[:w.room]
		w.dropped += excess
	}
	return nil
}

// tokenize takes a text through every stage, a word at a time.
func (t *Tokenizer) tokenize(w *workspace, text string) error {
	splitWords := t.pipeline(w)
	whole := piece{text, true}
	return t.added.raw.split(w, text, w.literal.spans, func(start, end int) error {
		raw := whole.slice(start, end)
		normalized, err := t.normalize(raw.text)
		err = cmp.Or(err, w.pace.check())
		if err != nil {
			return err
		}
		spans, err := t.normalizedSpans(w, raw.text, normalized, clip(w.literal.spans, start, end))
		if err != nil {
			return err
		}
		p := piece{normalized, raw.first && t.keepsFirstRune(raw.text)}
		return t.added.normalized.split(w, normalized, spans, func(start, end int) error {
			return splitWords(p.slice(start, end))
		})
	})
}

// pipeline joins the pre-tokenizers to each other, and the last to the model.
func (t *Tokenizer) pipeline(w *workspace) sink {
	next := func(word piece) error {
		if err := t.encodeWord(w, word.text); err != nil {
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
