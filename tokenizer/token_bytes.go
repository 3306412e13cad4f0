package tokenizer

import (
	"errors"
	"fmt"
	"strings"
)

// TokenBytes returns, for each id, the bytes that its token adds in the middle of a text. They may
// be part of a character. Special tokens, and ids that have no token, have nil. The result is the
// caller's to change.
//
// It is an error if a token's text depends on its neighbours, as it does for WordPiece.
func (t *Tokenizer) TokenBytes() ([][]byte, error) {
	spell, err := t.speller()
	if err != nil {
		return nil, err
	}
	size, err := t.idCount()
	if err != nil {
		return nil, err
	}
	all := make([][]byte, size)
	for id := range size {
		token, isKnown := t.tokenOf(id)
		if !isKnown || t.added.tokens[id].Special {
			continue
		}
		text, err := spell(token)
		if err != nil {
			return nil, err
		}
		all[id] = []byte(text)
	}
	return all, nil
}

// maxUnusedIDs keeps a small file from asking for a huge list.
const maxUnusedIDs = 1 << 20

func (t *Tokenizer) idCount() (int32, error) {
	last := int32(-1)
	for _, id := range t.vocabulary {
		last = max(last, id)
	}
	for _, id := range t.added.ids {
		last = max(last, id)
	}
	if tokens := len(t.vocabulary) + len(t.added.ids); int(last) > tokens+maxUnusedIDs {
		return 0, fmt.Errorf("the ids go up to %d, with only %d tokens", last, tokens)
	}
	// A GGUF file may spell a token twice, and then only decoding knows both ids.
	for {
		if _, isKnown := t.tokenOf(last + 1); !isKnown {
			return last + 1, nil
		}
		last++
	}
}

// A speller rewrites one token in the middle of a text.
type speller func(token string) (string, error)

// speller returns what the decoders do to each token.
func (t *Tokenizer) speller() (speller, error) {
	if _, err := t.Decode(nil, DecodeOptions{}); err != nil {
		return nil, err // the settings refuse all decoding
	}
	if t.decoderSteps == nil {
		return nil, errors.New("the tokenizer has no decoder, so its tokens are words and not parts of a text")
	}
	var steps []speller
	// Once tokens may have been joined, a step can reach from one into the next.
	isJoined, isOneText := false, false
	for _, spec := range t.decoderSteps {
		switch {
		case spec.Type == "Fuse":
			isJoined, isOneText = true, true
		case spec.Type == "Strip" && isOneText: // it changes only the ends of the text
		case spec.Type == "ByteLevel" && !isJoined:
			steps = append(steps, spellByteLevel)
			isJoined, isOneText = true, true
		case spec.Type == "ByteFallback" && !isOneText:
			steps = append(steps, spellByteToken)
			isJoined = true
		case spec.Type == "Metaspace" && !isOneText:
			steps = append(steps, func(token string) (string, error) {
				return strings.ReplaceAll(token, spec.Replacement, " "), nil
			})
		case spec.Type == "Replace" && !isJoined:
			replace, err := newReplacer(spec)
			if err != nil {
				return nil, err
			}
			steps = append(steps, speller(replace))
		default:
			return nil, fmt.Errorf("with the decoder %q, the text of a token depends on its neighbours", spec.Type)
		}
	}
	return func(token string) (text string, err error) {
		text = token
		for i := 0; i < len(steps) && err == nil; i++ {
			text, err = steps[i](text)
			err = errors.Join(err, checkGrowth(len(token), len(text)))
		}
		return text, err
	}, nil
}

func spellByteLevel(token string) (string, error) { return string(appendByteLevel(nil, token)), nil }

func spellByteToken(token string) (string, error) {
	if b, ok := parseByteToken(token); ok {
		return string([]byte{b}), nil
	}
	return token, nil
}
