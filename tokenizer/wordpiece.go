package tokenizer

import "unicode/utf8"

// wordPiece takes the longest token again and again. A word that it can't finish is unknown as a whole.
type wordPiece struct {
	tokens       *trie
	continuation int32 // the node of "##", under which lie the tokens for the rest of a word
	unknown      int32
	maxWordRunes int
}

func newWordPiece(spec *modelSpec) (model, vocabulary, error) {
	v, err := readVocabulary(spec.Vocab)
	if err != nil {
		return nil, nil, err
	}
	return wordPieceOf(spec, v), v, nil
}

// wordPieceOf takes a spec's options.
func wordPieceOf(spec *modelSpec, v vocabulary) *wordPiece {
	m := &wordPiece{tokens: newTrie(v), unknown: v.unknown(spec.UnknownToken), maxWordRunes: 100}
	m.continuation = m.tokens.walk("##")
	if spec.Prefix != nil {
		m.continuation = m.tokens.walk(*spec.Prefix)
	}
	if spec.MaxWordRunes != nil {
		m.maxWordRunes = *spec.MaxWordRunes
	}
	return m
}

func (m *wordPiece) encode(w *workspace, word string) error {
	if len(word) > m.maxWordRunes && utf8.RuneCountInString(word) > m.maxWordRunes {
		return w.appendUnknown(m.unknown, word, 0)
	}
	first := len(w.ids)
	node := int32(trieRoot)
	for at := 0; at < len(word); {
		id, length := m.tokens.longest(node, word[at:])
		if length == 0 {
			w.keep(first)
			return w.appendUnknown(m.unknown, word, 0)
		}
		w.add(id, at, at+length)
		at += length
		node = m.continuation
	}
	return nil
}
