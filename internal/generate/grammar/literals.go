package grammar

import (
	"slices"
	"sort"
)

// literals is the lexeme of some fixed texts. They are sorted, so those that begin with what has
// been read are a range. A cursor has how many come before that range in state, how many come after
// it in bits, and the bytes read in count.
type literals struct{ texts []string }

// newLiterals needs at least one text.
func newLiterals(texts ...string) *literals {
	sorted := slices.Clone(texts)
	slices.Sort(sorted)
	return &literals{slices.Compact(sorted)}
}

// longer returns the range of the texts that go on from a cursor.
func (l *literals) longer(at cursor) (first, end int) {
	first, end = int(at.state), len(l.texts)-int(at.bits)
	if len(l.texts[first]) == int(at.count) {
		first++
	}
	return first, end
}

// firstAbove searches a range for the first text whose byte at an offset is above b.
func (l *literals) firstAbove(first, end int, offset int32, b int) int {
	return first + sort.Search(end-first, func(i int) bool { return int(l.texts[first+i][offset]) > b })
}

func (l *literals) next(at cursor, b byte) (cursor, bool) {
	first, end := l.longer(at)
	if first == end || b < l.texts[first][at.count] || b > l.texts[end-1][at.count] {
		return at, false
	}
	if end-first > 1 {
		first = l.firstAbove(first, end, at.count, int(b)-1)
		end = l.firstAbove(first, end, at.count, int(b))
	}
	return cursor{state: int32(first), bits: uint32(len(l.texts) - end), count: at.count + 1}, first < end
}

func (l *literals) status(at cursor) (isWhole, isOpen bool) {
	first, end := l.longer(at)
	return first > int(at.state), first < end
}

func (l *literals) withAhead(at cursor, set byteSet) byteSet {
	for first, end := l.longer(at); first < end; {
		b := l.texts[first][at.count]
		set.add(b)
		first = l.firstAbove(first, end, at.count, int(b))
	}
	return set
}
