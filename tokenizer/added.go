package tokenizer

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// An addedToken is found in the text before the model sees it.
type addedToken struct {
	Content        string
	SingleWord     bool `json:"single_word"` // no match inside a word
	LStrip, RStrip bool // a match takes the white space beside it
	Normalized     bool // matched after normalisation
	Special        bool
}

type addedTokens struct {
	ids             vocabulary
	text            map[int32]string // as matched and decoded
	tokens          map[int32]addedToken
	raw, normalized addedMatcher
}

// newAddedTokens numbers tokens as the tokenizers library does, whatever ids the
// file gives them: by the model's vocabulary, and then in order after it.
func newAddedTokens(tokens []addedToken, v vocabulary, normalize func(string) (string, error)) (addedTokens, error) {
	a := addedTokens{ids: vocabulary{}, text: map[int32]string{}, tokens: map[int32]addedToken{}}
	raw, normalized := vocabulary{}, vocabulary{}
	next := int32(len(v))
	for _, token := range tokens {
		if token.Content == "" {
			continue
		}
		id := max(a.ids.id(token.Content), v.id(token.Content))
		if id == noID {
			id = next
			next++
		}
		text := token.Content
		patterns := raw
		if token.Normalized {
			var err error
			text, err = normalize(text)
			if err != nil {
				return a, fmt.Errorf("added token %.40q: %w", token.Content, err)
			}
			patterns = normalized
		}
		if len(text) > maxTokenBytes {
			return a, fmt.Errorf("added token %.40q is longer than %d bytes", token.Content, maxTokenBytes)
		}
		a.ids[token.Content] = id
		a.text[id] = text
		a.tokens[id] = token
		patterns[text] = id
	}
	a.raw = addedMatcher{newTrie(raw), a.tokens}
	a.normalized = addedMatcher{newTrie(normalized), a.tokens}
	return a, nil
}

type addedMatcher struct {
	tokens *trie
	flags  map[int32]addedToken
}

// findsAny reports whether a text holds a token that is wanted.
func (m addedMatcher) findsAny(text string, wanted func(id int32) bool) bool {
	for at := range len(text) {
		if id, length := m.tokens.longest(trieRoot, text[at:]); length > 0 && wanted(id) {
			return true
		}
	}
	return false
}

// split goes through a text in order. It appends the ids of added tokens, leftmost
// and longest first, and gives the bounds of each stretch between them to between.
func (m addedMatcher) split(w *workspace, p piece, literal []Span, between func(start, end int) error) error {
	text := p.text
	done := 0
	flush := func(end int) error {
		if done >= end {
			return nil
		}
		return between(done, end)
	}
	for at := 0; at < len(text); {
		if m.tokens.fromRoot[text[at]] == noNode {
			at++
			continue
		}
		id, length := m.tokens.longest(trieRoot, text[at:])
		start, end := at, at+length
		if length == 0 || overlaps(literal, start, end) && w.literal.forbids(id) {
			at++
			continue
		}
		at = end
		token := m.flags[id]
		if token.SingleWord && touchesWord(text[:start], text[end:]) {
			continue
		}
		if token.LStrip && start > done {
			start = done + len(strings.TrimRightFunc(text[done:start], unicode.IsSpace))
		}
		if token.RStrip { // from done, so that no run of spaces is read twice
			rest := strings.TrimLeftFunc(text[max(end, done):], unicode.IsSpace)
			end = len(text) - len(rest)
		}
		if err := flush(start); err != nil {
			return err
		}
		if token.LStrip && done < end { // the token before may have taken the spaces that this one starts with
			start = max(start, done)
		}
		w.addWhole(id, p.slice(start, end))
		if err := w.settle(); err != nil {
			return err
		}
		done = max(done, end)
	}
	return flush(len(text))
}

func touchesWord(before, after string) bool {
	last, _ := utf8.DecodeLastRuneInString(before)
	next, _ := utf8.DecodeRuneInString(after)
	return isWordRune(last) || isWordRune(next)
}
