package tokenizer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

type modelSpec struct {
	Type         string
	Vocab        json.RawMessage
	Merges       json.RawMessage
	UnknownToken *string `json:"unk_token"`
	UnknownID    *int32  `json:"unk_id"`
	Prefix       *string `json:"continuing_subword_prefix"`
	Suffix       string  `json:"end_of_word_suffix"`
	MaxWordRunes *int    `json:"max_input_chars_per_word"`
	Dropout      float64
	FuseUnknown  bool `json:"fuse_unk"`
	ByteFallback bool `json:"byte_fallback"`
	IgnoreMerges bool `json:"ignore_merges"`
}

// kind tells the type of model from its fields where, as in old files, it isn't stated.
func (s *modelSpec) kind() string {
	switch {
	case s.Type != "":
		return s.Type
	case bytes.HasPrefix(s.Vocab, []byte("[")):
		return "Unigram"
	case s.Merges != nil:
		return "BPE"
	case s.MaxWordRunes != nil:
		return "WordPiece"
	}
	return "WordLevel"
}

func newModel(spec *modelSpec) (m model, v vocabulary, err error) {
	switch spec.kind() {
	case "WordPiece":
		m, v, err = newWordPiece(spec)
	case "BPE":
		m, v, err = newBPE(spec)
	case "Unigram":
		m, v, err = newUnigram(spec)
	case "WordLevel":
		v, err = readVocabulary(spec.Vocab)
		m = wordLevel{v, v.unknown(spec.UnknownToken)}
	default:
		err = errUnsupported
	}
	if err != nil {
		return nil, nil, fmt.Errorf("model %q: %w", spec.kind(), err)
	}
	return m, v, nil
}

// noID stands where a token is absent.
const noID = -1

type vocabulary map[string]int32

var errNoVocabulary = errors.New(`it has no "vocab"`)

func readVocabulary(raw json.RawMessage) (v vocabulary, err error) {
	if raw == nil {
		return nil, errNoVocabulary
	}
	if err := json.Unmarshal(raw, &v); err != nil {
		return nil, fmt.Errorf("vocab: %w", err)
	}
	return v, v.check()
}

func (v vocabulary) check() error {
	if len(v) == 0 {
		return errNoVocabulary
	}
	for token, id := range v {
		if id < 0 {
			return fmt.Errorf("token %.40q has the negative id %d", token, id)
		}
		if len(token) > maxTokenBytes {
			return fmt.Errorf("token %.40q is longer than %d bytes", token, maxTokenBytes)
		}
	}
	return nil
}

func (v vocabulary) id(token string) int32 {
	if id, ok := v[token]; ok {
		return id
	}
	return noID
}

func (v vocabulary) unknown(token *string) int32 {
	if token == nil {
		return noID
	}
	return v.id(*token)
}

func (v vocabulary) invert() map[int32]string {
	tokens := make(map[int32]string, len(v))
	for token, id := range v {
		if other, taken := tokens[id]; !taken || token < other { // whatever the map's order
			tokens[id] = token
		}
	}
	return tokens
}

// byteTokens holds the ids of <0x00> to <0xFF>, which spell text that has no token.
type byteTokens []int32

func (v vocabulary) byteTokens(enabled bool) (ids byteTokens) {
	for b := 0; enabled && b < 256; b++ {
		ids = append(ids, v.id(fmt.Sprintf("<0x%02X>", b)))
	}
	return ids
}

func (ids byteTokens) cover(text string) bool {
	for i := range len(text) {
		if ids == nil || ids[text[i]] == noID {
			return false
		}
	}
	return true
}

func errNoUnknown(text string) error {
	return fmt.Errorf("no token spells %.40q, and the vocabulary lacks an unknown token", text)
}

// appendUnknown takes the text that starts at a position in its word.
func (w *workspace) appendUnknown(id int32, text string, start int) error {
	if id == noID {
		return errNoUnknown(text)
	}
	w.add(id, start, start+len(text))
	return nil
}

// wordLevel has one token for each word.
type wordLevel struct {
	vocabulary vocabulary
	unknown    int32
}

func (m wordLevel) encode(w *workspace, word string) error {
	id, ok := m.vocabulary[word]
	if !ok {
		return w.appendUnknown(m.unknown, word, 0)
	}
	w.add(id, 0, len(word))
	return nil
}
