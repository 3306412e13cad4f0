// Package tokenizer turns text into token ids and back, as a model's
// tokenizer.json describes and the Hugging Face tokenizers library does.
//
// A text is cut at its added tokens, normalised and split into words. The
// file's model (WordPiece, BPE, Unigram or WordLevel) turns each word into ids,
// and a template adds the special tokens. A file that needs a step this package
// lacks is refused, by the step's name.
package tokenizer

import (
	"cmp"
	"fmt"
	"math"
	"strings"
)

// maxTextBytes keeps positions in a word within 32 bits, however it is normalised.
const maxTextBytes = 64 << 20

// A Tokenizer is immutable, and safe for any number of goroutines.
type Tokenizer struct {
	vocabulary    vocabulary
	added         addedTokens
	tokensByID    func() map[int32]string // built on first use, since few callers decode
	normalizers   []normalizer
	preTokenizers []preTokenizer
	model         model
	single, pair  template
	decoders      []decoder
	maxLength     int
	truncateLeft  bool
}

// A model appends the ids of a word to w.ids.
type model interface {
	encode(w *workspace, word string) error
}

// A workspace holds the result of one call, and buffers that its words share.
type workspace struct {
	ids     []int64
	symbols []symbol
	queue   mergeQueue
	lattice []latticeNode
	pace    pace
}

// EncodeOptions adjust an encoding. The zero value adds special tokens and cuts nothing.
type EncodeOptions struct {
	// MaxLength limits the number of ids, special tokens included; 0 is no
	// limit. Of a pair, the longer text is cut first. Tokens go from the end,
	// unless the file says to truncate on the left.
	MaxLength int
	// NoSpecialTokens leaves out those that frame the text, such as [CLS].
	// Special tokens written in the text are recognised either way.
	NoSpecialTokens bool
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

// MaxLength returns the file's truncation length, or 0 if it has none. Encoding
// doesn't apply it, since it often differs from the model's own limit.
func (t *Tokenizer) MaxLength() int { return t.maxLength }

// ID returns the id of a token as the file spells it, such as "[PAD]".
func (t *Tokenizer) ID(token string) (id int64, ok bool) {
	found, ok := t.added.ids[token]
	if !ok {
		found, ok = t.vocabulary[token]
	}
	return int64(found), ok
}

// DecodeOptions adjust a decoding. The zero value drops special tokens.
type DecodeOptions struct {
	// KeepSpecialTokens writes out those such as [CLS].
	KeepSpecialTokens bool
}

// Decode turns ids into text.
func (t *Tokenizer) Decode(ids []int64, options DecodeOptions) (string, error) {
	byID := t.tokensByID()
	tokens := make([]string, 0, len(ids))
	for _, id := range ids {
		token, ok := byID[int32(id)]
		if !ok || id != int64(int32(id)) {
			return "", fmt.Errorf("token id %d is not in the vocabulary", id)
		}
		if options.KeepSpecialTokens || !t.added.special[int32(id)] {
			tokens = append(tokens, token)
		}
	}
	if t.decoders == nil {
		return strings.Join(tokens, " "), nil
	}
	size := totalLength(tokens)
	for _, decode := range t.decoders {
		var err error
		if tokens, err = decode(tokens); err != nil {
			return "", err
		}
		if err := checkGrowth(size, totalLength(tokens)); err != nil {
			return "", err
		}
	}
	return strings.Join(tokens, ""), nil
}

func (t *Tokenizer) encode(frame template, options EncodeOptions, texts ...string) (Encoding, error) {
	room := math.MaxInt
	if options.MaxLength != 0 {
		room = options.MaxLength
		special := 0
		if !options.NoSpecialTokens {
			special = frame.specialCount()
		}
		if room < special {
			return Encoding{}, fmt.Errorf("a length limit of %d is less than the %d special tokens", room, special)
		}
		room -= special
	}
	enough := room
	if len(texts) > 1 || t.truncateLeft {
		enough = math.MaxInt // the cut depends on all of the text
	}
	var sequences [2][]int64
	for i, text := range texts {
		if len(text) > maxTextBytes {
			return Encoding{}, fmt.Errorf("a text of %d bytes is over the limit of %d", len(text), maxTextBytes)
		}
		w := workspace{ids: make([]int64, 0, min(len(text)/3+1, enough)), pace: newPace(len(text))}
		if err := t.tokenize(&w, repairUTF8(text), enough); err != nil {
			return Encoding{}, err
		}
		sequences[i] = w.ids
	}
	for i, keep := range shareRoom(len(sequences[0]), len(sequences[1]), room) {
		if t.truncateLeft {
			sequences[i] = sequences[i][len(sequences[i])-keep:]
		}
		sequences[i] = sequences[i][:keep]
	}
	return frame.apply(sequences, !options.NoSpecialTokens), nil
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

// tokenize may stop once it has enough ids.
func (t *Tokenizer) tokenize(w *workspace, text string, enough int) error {
	return t.added.raw.split(w, piece{text, true}, func(p piece) error {
		normalized, err := t.normalize(p.text)
		if err = cmp.Or(err, w.pace.check()); err != nil {
			return err
		}
		return t.added.normalized.split(w, piece{normalized, p.first && t.keepsFirstRune(p.text)}, func(p piece) error {
			words := []piece{p}
			for _, step := range t.preTokenizers {
				parts := make([]piece, 0, len(p.text)/4+1)
				for _, word := range words {
					parts, err = step(parts, word)
					if err = cmp.Or(err, w.pace.check()); err != nil {
						return err
					}
				}
				words = parts
			}
			for _, word := range words {
				if len(w.ids) >= enough {
					break
				}
				if err := t.model.encode(w, word.text); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

func totalLength(tokens []string) (n int) {
	for _, token := range tokens {
		n += len(token)
	}
	return n
}
