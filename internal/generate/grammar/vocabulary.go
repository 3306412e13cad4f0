package grammar

import (
	"bytes"
	"sync"
)

// A Vocabulary is a model's tokens, arranged for making masks. It is safe for any number of
// goroutines. Keep one for each model: it remembers work that serves any grammar.
type Vocabulary struct {
	tokens [][]byte
	all    *trie
	// tails holds the tokens that could close a string, by what they have after the quote.
	tails *trie

	// Each token is in one of the slices, or else in unsliced.
	slices   []*slice
	unsliced *trie
	lengths  tokenLengths

	mutex      sync.Mutex
	scans      map[scanKey]*scan
	cacheBytes int
}

// NewVocabulary takes the bytes of each token, by id. A token with none is never allowed.
func NewVocabulary(tokens [][]byte) *Vocabulary {
	v := &Vocabulary{tokens: make([][]byte, len(tokens)), scans: map[scanKey]*scan{}}
	copied := bytes.Join(tokens, nil)
	tails := make([][]byte, len(tokens))
	var ids, closing []int32
	for id, token := range tokens {
		v.tokens[id], copied = copied[:len(token)], copied[len(token):]
		if len(token) > 0 {
			ids = append(ids, int32(id))
		}
		tail, closes := cutAtClosingQuote(v.tokens[id])
		if closes {
			tails[id] = tail
			closing = append(closing, int32(id))
		}
	}
	sortByBytes(ids, v.tokens)
	v.all = newTrie(ids, v.tokens)
	sortByBytes(closing, tails)
	v.tails = newTrie(closing, tails)
	v.measureTokens(ids)
	v.cutIntoSlices(ids)
	return v
}

func (v *Vocabulary) newBitset() bitset { return make(bitset, (len(v.tokens)+63)/64) }

// cutAtClosingQuote returns what follows the first quote that is not escaped.
func cutAtClosingQuote(token []byte) (tail []byte, found bool) {
	for i := 0; i < len(token); i++ {
		switch token[i] {
		case '\\':
			i++
		case '"':
			return token[i+1:], true
		}
	}
	return nil, false
}
