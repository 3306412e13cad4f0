package grammar

import (
	"math/bits"
	"slices"
	"unicode"
	"unicode/utf8"
)

// A text is the lexeme of the characters that an automaton accepts, within some length. They are
// either bare UTF-8 or a JSON string.
//
// A cursor has the automaton's state and the count of characters. Within a character, it has how
// many bytes have been read and their bits. For UTF-8 it also has the size, which is 0 in an escape.
type text struct {
	*automaton
	length  span
	quoting quoting
	// shortest has a row for each n up to the least length. That holds for each state the length of the
	// shortest text of at least n characters that leads from there to acceptance, or never.
	shortest []int32
	// detour is the most by which one of those is longer than its n.
	detour int32
}

// These are the stages of a quoted text.
const (
	beforeQuotes = iota
	betweenQuotes
	afterQuotes
)

// newText returns nil if no text fits.
func newText(a *automaton, length span, q quoting, work *budget) *text {
	if length.isEmpty() {
		return nil
	}
	work.spend(len(a.accepts) + int(min(int64(length.least)*int64(len(a.transitions))/4, unlimited)))
	t := &text{automaton: a, length: length, quoting: q, shortest: slices.Clone(a.distance)}
	states := len(a.accepts)
	for n := range int(length.least) {
		previous := t.shortest[n*states:][:states]
		for state := range int32(states) {
			best := int32(never)
			for _, target := range a.row(state) {
				if target != dead {
					best = min(best, previous[target]+1)
				}
			}
			t.shortest = append(t.shortest, best)
		}
	}
	for i, n := range t.shortest {
		if n != never {
			t.detour = max(t.detour, n-int32(i/states))
		}
	}
	if !t.canFinish(0, 0) {
		return nil
	}
	return t
}

// canFinish reports whether a text of count characters that has led to a state can be completed.
func (t *text) canFinish(state, count int32) bool {
	if state == dead {
		return false
	}
	missing := int(max(t.length.least-count, 0))
	return count+t.shortest[missing*len(t.accepts)+int(state)] <= t.length.most
}

// lengthLeft returns how many more characters must and may come. It leaves out the differences that
// the next reach characters cannot show, so that more cursors share a scan.
func (t *text) lengthLeft(count, reach int32) span {
	left := span{max(t.length.least-count, 0), t.length.most - count}
	if left.most >= max(left.least, reach)+t.detour {
		left.most = unlimited
	}
	if t.automaton == anyText() && left.most == unlimited {
		left.least = min(left.least, reach+1)
	}
	return left
}

func (t *text) isQuoted() bool { return t.quoting != unquoted }

func (at cursor) isBetweenCharacters() bool { return at.read == 0 }
func (at cursor) isAfterBackslash() bool    { return at.read == 1 && at.size == 0 }

func (t *text) mayEnd(at cursor) bool {
	return at.isBetweenCharacters() && t.accepts[at.state] && at.count >= t.length.least
}

func (t *text) status(at cursor) (isWhole, isOpen bool) {
	if t.isQuoted() {
		return at.stage == afterQuotes, at.stage != afterQuotes
	}
	return t.mayEnd(at), true
}

func (t *text) withAhead(at cursor, set byteSet) byteSet {
	if t.isQuoted() && at.stage == beforeQuotes {
		set.add('"')
		return set
	}
	return allBytes
}

func (t *text) next(at cursor, b byte) (cursor, bool) {
	switch {
	case t.isQuoted() && at.stage != betweenQuotes:
		return cursor{stage: betweenQuotes}, at.stage == beforeQuotes && b == '"'
	case at.size > 0:
		return t.continueUTF8(at, b)
	case at.read > 0:
		return t.continueEscape(at, b)
	case b >= utf8.RuneSelf:
		return t.beginUTF8(at, b)
	case !t.isQuoted():
		return t.addCharacter(at, rune(b))
	case b == '"':
		return cursor{stage: afterQuotes}, t.mayEnd(at)
	case b == '\\':
		return t.beginEscape(at)
	case b < ' ':
		return at, false
	}
	return t.addCharacter(at, rune(b))
}

func (t *text) addCharacter(at cursor, r rune) (cursor, bool) {
	next := cursor{state: t.onSymbol(at.state, t.symbol(r)), count: t.length.after(at.count), stage: at.stage}
	return next, t.canFinish(next.state, next.count)
}

// canAddAny reports whether any character from first to last can come next.
func (t *text) canAddAny(at cursor, first, last rune) bool {
	if first > last {
		return false
	}
	count := t.length.after(at.count)
	for i := t.interval(first); i < len(t.starts) && t.starts[i] <= last; i++ {
		if t.canFinish(t.onSymbol(at.state, t.symbols[i]), count) {
			return true
		}
	}
	return false
}

func (t *text) beginUTF8(at cursor, b byte) (cursor, bool) {
	size := bits.LeadingZeros8(^b)
	if size < 2 || size > utf8.UTFMax {
		return at, false
	}
	at.size, at.read, at.bits = uint8(size), 1, uint32(b&(0x7F>>size))
	return at, t.canCompleteUTF8(at)
}

func (t *text) continueUTF8(at cursor, b byte) (cursor, bool) {
	if utf8.RuneStart(b) {
		return at, false
	}
	at.bits = at.bits<<6 | uint32(b&0x3F)
	at.read++
	if at.read == at.size {
		return t.addCharacter(at, rune(at.bits))
	}
	return at, t.canCompleteUTF8(at)
}

// firstOfSize is the first character that takes so many bytes. Longer spellings of earlier ones are not UTF-8.
var firstOfSize = [...]rune{2: 0x80, 3: 0x800, 4: 0x10000}

func (t *text) canCompleteUTF8(at cursor) bool {
	first, last := completions(at.bits, 6*(at.size-at.read))
	return t.canAddAny(at, max(first, firstOfSize[at.size]), min(last, unicode.MaxRune))
}

// completions returns the range of the numbers that begin with some bits.
func completions(known uint32, missingBits uint8) (first, last rune) {
	first = rune(known << missingBits)
	return first, first + 1<<missingBits - 1
}
