package grammar

import (
	"slices"
	"unicode"
)

// A charset is the first and the last character of each of some ranges, in order, as in regexp/syntax.
type charset []rune

var (
	allCharacters = charset{0, unicode.MaxRune}
	surrogates    = charset{0xD800, 0xDFFF}
)

func charsetOf(table *unicode.RangeTable) charset {
	var set charset
	addRange := func(first, last, stride rune) {
		if stride == 1 {
			set = append(set, first, last)
			return
		}
		for r := first; r <= last; r += stride {
			set = append(set, r, r)
		}
	}
	for _, r := range table.R16 {
		addRange(rune(r.Lo), rune(r.Hi), rune(r.Stride))
	}
	for _, r := range table.R32 {
		addRange(rune(r.Lo), rune(r.Hi), rune(r.Stride))
	}
	return set
}

func (s charset) has(r rune) bool { return s.hasAny(r, r) }

// hasAny reports whether the set has a character from first to last.
func (s charset) hasAny(first, last rune) bool {
	i, _ := slices.BinarySearch(s, first)
	isWithinRange := i%2 == 1
	return isWithinRange || i < len(s) && s[i] <= last
}

func (s charset) overlaps(other charset) bool {
	if len(s) > len(other) {
		s, other = other, s
	}
	for i := 0; i < len(s); i += 2 {
		if other.hasAny(s[i], s[i+1]) {
			return true
		}
	}
	return false
}
