package grammar

import (
	"slices"
	"sync"
	"unicode"
	"unicode/utf8"
)

// A slice is the tokens that have a simple form. Where a lexeme allows every text of that form up
// to some length, they can all be allowed without reading them.
type slice struct {
	form
	members bitset
	trie    *trie
	// longest counts characters.
	longest int32
}

// A form is a character of one set, and then any number of another.
type form struct{ first, rest charset }

// forms go from narrow to wide, and a token has the first that fits. They follow the classes that
// patterns use. All their characters stand for themselves in a JSON string.
var forms = sync.OnceValue(func() []form {
	var (
		digits  = charset{'0', '9'}
		lower   = charset{'a', 'z'}
		upper   = charset{'A', 'Z'}
		latin   = charset{'A', 'Z', 'a', 'z'}
		space   = charset{' ', ' '}
		chinese = charset{0x4E00, 0x9FA5}
		letters = charsetOf(unicode.Letter)
		ascii   = charset{' ', '!', '#', '[', ']', '~'}
		// A pattern's dot does not match the separators of lines and paragraphs.
		wide = charset{' ', '!', '#', '[', ']', 0x2027, 0x202A, 0xD7FF, 0xE000, unicode.MaxRune}
	)
	list := []form{{digits, digits}, {lower, lower}, {upper, lower}, {upper, upper}, {latin, latin}, {space, lower}}
	for _, first := range " _.-/" {
		list = append(list, form{charset{first, first}, latin})
	}
	return append(list, form{ascii, ascii}, form{chinese, chinese}, form{letters, letters}, form{space, letters},
		form{wide, wide})
})

func (f form) fits(token []byte) bool {
	allowed := f.first
	for _, r := range string(token) {
		if !allowed.has(r) {
			return false
		}
		allowed = f.rest
	}
	return utf8.Valid(token)
}

// cutIntoSlices takes ids that are sorted by their bytes.
func (v *Vocabulary) cutIntoSlices(ids []int32) {
	members := make([][]int32, len(forms()))
	var others []int32
	for _, id := range ids {
		i := slices.IndexFunc(forms(), func(f form) bool { return f.fits(v.tokens[id]) })
		if i < 0 {
			others = append(others, id)
			continue
		}
		members[i] = append(members[i], id)
	}
	for i, some := range members {
		if len(some) > 0 {
			v.addSlice(forms()[i], some)
		}
	}
	v.unsliced = newTrie(others, v.tokens)
}

func (v *Vocabulary) addSlice(f form, ids []int32) {
	s := &slice{form: f, members: v.newBitset(), trie: newTrie(ids, v.tokens)}
	s.members.add(ids)
	for _, id := range ids {
		s.longest = max(s.longest, v.lengths.byID[id])
	}
	v.slices = append(v.slices, s)
}

// maxFrontier bounds the states that sureLength follows at once.
const maxFrontier = 32

// sureLength returns a length up to which a lexeme allows every text of the slice's form, from a
// cursor between characters. If isExact, it allows no longer one.
func (s *slice) sureLength(t *text, at cursor) (length int32, isExact bool) {
	symbols, restSymbols := t.symbolsOf(s.first), t.symbolsOf(s.rest)
	frontier := []int32{at.state}
	var reached []int32
	for count := at.count; length < s.longest; length++ {
		count = t.length.after(count)
		reached = reached[:0]
		someFail := false
		for _, state := range frontier {
			for _, symbol := range symbols {
				next := t.onSymbol(state, symbol)
				if !t.canFinish(next, count) {
					someFail = true
				} else if !slices.Contains(reached, next) {
					reached = append(reached, next)
				}
			}
		}
		if someFail || len(reached) > maxFrontier {
			return length, len(reached) == 0
		}
		frontier, reached, symbols = reached, frontier, restSymbols
	}
	return length, true
}
