package grammar

import (
	"bytes"
	"slices"
)

// spellings is an immutable set of texts, as a trie. The empty set is nil. It keeps keys and unique
// items from coming twice, which works because each of those can be spelled in only one way.
type spellings struct {
	hasEmpty bool
	firsts   []byte
	rests    []*spellings // for each of firsts
}

// with returns a set that also has a text, and that shares the other branches.
func (s *spellings) with(text string) *spellings {
	var grown spellings
	if s != nil {
		grown = *s
	}
	if text == "" {
		grown.hasEmpty = true
		return &grown
	}
	rest := s.after(text[0]).with(text[1:])
	i := bytes.IndexByte(grown.firsts, text[0])
	if i < 0 {
		grown.firsts = append(slices.Clip(grown.firsts), text[0])
		grown.rests = append(slices.Clip(grown.rests), rest)
		return &grown
	}
	grown.rests = slices.Clone(grown.rests)
	grown.rests[i] = rest
	return &grown
}

// after returns the rests of the texts that begin with a byte.
func (s *spellings) after(b byte) *spellings {
	if s == nil {
		return nil
	}
	i := bytes.IndexByte(s.firsts, b)
	if i < 0 {
		return nil
	}
	return s.rests[i]
}

// canAvoid reports whether a lexeme can be completed from a cursor by a text that is not in the set.
func (s *spellings) canAvoid(l lexeme, at cursor) bool {
	if s == nil {
		return true
	}
	isWhole, isOpen := l.status(at)
	if isWhole && !s.hasEmpty {
		return true
	}
	for i := 0; isOpen && i < 256; i++ {
		b := byte(i + ' ') // control characters seldom fit, so they come last
		next, ok := l.next(at, b)
		if ok && s.after(b).canAvoid(l, next) {
			return true
		}
	}
	return false
}

// countTexts returns how many texts a lexeme has besides some, or enough if there are more.
func countTexts(l lexeme, except *spellings, enough int32, work *budget) int32 {
	type prefix struct {
		at     cursor
		except *spellings
	}
	count := int32(0)
	// Each prefix that is clear of the exceptions leads to a text of its own.
	for level := []prefix{{except: except}}; len(level) > 0 && count < enough; {
		var longer []prefix
		promised := int32(0)
		for _, p := range level {
			work.spend(64)
			isWhole, _ := l.status(p.at)
			if isWhole && (p.except == nil || !p.except.hasEmpty) {
				count++
			}
			for b := range 256 {
				next, ok := l.next(p.at, byte(b))
				if !ok {
					continue
				}
				rest := p.except.after(byte(b))
				longer = append(longer, prefix{next, rest})
				if rest == nil {
					promised++
				}
			}
			if count+promised >= enough {
				return enough
			}
		}
		level = longer
	}
	return count
}
