// Package tokenizer turns text into token ids and back, as a model's
// tokenizer.json describes and the Hugging Face tokenizers library does. It also
// reads vocab.txt, vocab.json with merges.txt, and the tokenizer in a GGUF file.
// It can say where in the text each token lies, and cut a document into chunks.
//
// A text is cut at its added tokens, normalised and split into words. The
// file's model (WordPiece, BPE, Unigram or WordLevel) turns each word into ids,
// and a template adds the special tokens. A file that needs a step this package
// lacks is refused, by the step's name.
package tokenizer

import (
	"fmt"
	"maps"
	"math"
	"strings"
)

// A Tokenizer is immutable, and safe for any number of goroutines.
type Tokenizer struct {
	vocabulary    vocabulary
	added         addedTokens
	tokenOf       func(id int32) (string, bool)
	normalizers   []normalizer
	preTokenizers []preTokenizer
	model         model
	single, pair  template
	trims         []trim
	decoders      []decoder
	decoderSteps  []*stepSpec
	maxLength     int
	truncateLeft  bool
	cleansUp      bool
	named         map[string]string
	special       []string
}

// A model appends the ids of a word to w.ids, and if w.locates, their spans in the word to w.locations.
type model interface {
	encode(w *workspace, word string) error
}

// MaxLength returns the file's truncation length, or 0 if it has none. Encoding
// doesn't apply it, since it often differs from the model's own limit.
func (t *Tokenizer) MaxLength() int { return t.maxLength }

// NamedTokens returns the special tokens that [Settings] give a role, by names such as "eos_token".
func (t *Tokenizer) NamedTokens() map[string]string { return maps.Clone(t.named) }

// MarksSubwords reports whether the tokens that go on with a word have a mark, such as WordPiece's ##.
func (t *Tokenizer) MarksSubwords() bool {
	switch m := t.model.(type) {
	case *wordPiece:
		return m.continuation != trieRoot
	case *bpe:
		return m.prefix != ""
	}
	return false
}

// ID returns the id of a token as the file spells it, such as "[PAD]".
func (t *Tokenizer) ID(token string) (id int64, ok bool) {
	found, ok := t.added.ids[token]
	if !ok {
		found, ok = t.vocabulary[token]
	}
	return int64(found), ok
}

// Token returns the token that has an id, as the file spells it.
func (t *Tokenizer) Token(id int64) (token string, ok bool) {
	if id < 0 || id > math.MaxInt32 {
		return "", false
	}
	return t.tokenOf(int32(id))
}

// DecodeOptions adjust a decoding. The zero value drops special tokens.
type DecodeOptions struct {
	// KeepSpecialTokens writes out those such as [CLS].
	KeepSpecialTokens bool
}

// Decode turns ids into text.
func (t *Tokenizer) Decode(ids []int64, options DecodeOptions) (string, error) {
	text, err := t.spell(ids, options)
	return t.cleanUp(text), err
}

// spell is Decode before any spaces are cleaned up.
func (t *Tokenizer) spell(ids []int64, options DecodeOptions) (string, error) {
	tokens := make([]string, 0, len(ids))
	for _, id := range ids {
		token, ok := t.tokenOf(int32(id))
		if !ok || id != int64(int32(id)) {
			return "", fmt.Errorf("token id %d is not in the vocabulary", id)
		}
		if options.KeepSpecialTokens || !t.added.tokens[int32(id)].Special {
			tokens = append(tokens, token)
		}
	}
	if t.decoders == nil {
		return strings.Join(tokens, " "), nil
	}
	size := totalLength(tokens)
	for _, decode := range t.decoders {
		var err error
		tokens, err = decode(tokens)
		if err != nil {
			return "", err
		}
		if err := checkGrowth(size, totalLength(tokens)); err != nil {
			return "", err
		}
	}
	return strings.Join(tokens, ""), nil
}

func totalLength(tokens []string) (n int) {
	for _, token := range tokens {
		n += len(token)
	}
	return n
}
