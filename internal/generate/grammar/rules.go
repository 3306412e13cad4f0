package grammar

// A rule is a lexeme or a phrase. It is a pointer, so it can be the key of a map.
type rule any

// A lexeme reads bytes. It starts at the zero cursor.
type lexeme interface {
	// next reads a byte, unless the lexeme could then not be completed.
	next(at cursor, b byte) (cursor, bool)
	// status says whether the lexeme may end here. If isOpen is false, no byte can follow.
	status(at cursor) (isWhole, isOpen bool)
	// withAhead adds to a set at least the bytes that can follow.
	withAhead(at cursor, set byteSet) byteSet
}

// A cursor is how far a lexeme has come. Each kind of lexeme says what it keeps in the fields.
type cursor struct {
	state, count int32
	bits         uint32
	stage        uint8
	size, read   uint8
}

type byteSet [4]uint64

var allBytes = byteSet{^uint64(0), ^uint64(0), ^uint64(0), ^uint64(0)}

func (s *byteSet) add(b byte)      { s[b/64] |= 1 << (b % 64) }
func (s *byteSet) has(b byte) bool { return s[b/64]&(1<<(b%64)) != 0 }

// A phrase calls other rules. It starts at the zero place.
type phrase interface {
	// moves appends the calls that can come next, and says whether the phrase may end here.
	moves(at place, list []move) (_ []move, isWhole bool)
}

// A place is how far a phrase has come.
type place struct {
	step, index, count int32
	// recorded is the text of the last move that asked for it.
	recorded string
	// taken holds an object's keys, or an array's unique items.
	taken *spellings
	// colon and indent are an object's white space, once it has shown them.
	colon, indent *literals
}

// A move calls a rule, and says where its phrase then goes on.
type move struct {
	callee
	then place
	// needsText rules out the empty text.
	needsText bool
}

// A callee is a rule and the terms on which it is called. Only a lexeme takes terms.
type callee struct {
	rule rule
	// records asks for the lexeme's text.
	records bool
	// except holds texts that the lexeme must not spell. It needs records.
	except *spellings
}

func moveTo(r rule, then place) move { return move{callee: callee{rule: r}, then: then} }

func recordingMoveTo(l lexeme, except *spellings, then place) move {
	return move{callee: callee{rule: l, records: true, except: except}, then: then}
}

// A span is a range of counts, with both its ends.
type span struct{ least, most int32 }

// unlimited is more than any text has of anything, and leaves room for sums.
const unlimited = 1 << 29

var anyLength = span{0, unlimited}

func (s span) has(n int32) bool { return s.least <= n && n <= s.most }

func (s span) intersect(other span) span {
	return span{max(s.least, other.least), min(s.most, other.most)}
}

func (s span) isEmpty() bool { return s.least > s.most }

// after returns count+1, but stops counting where that makes no more difference.
func (s span) after(count int32) int32 {
	if s.most == unlimited {
		return min(count+1, s.least)
	}
	return count + 1
}

type sequence struct{ parts []rule }

func (s *sequence) moves(at place, list []move) ([]move, bool) {
	if int(at.index) == len(s.parts) {
		return list, true
	}
	return append(list, moveTo(s.parts[at.index], place{index: at.index + 1})), false
}

type choice struct {
	options []rule
	// isSatisfiable is what pruning a schema found.
	isSatisfiable bool
}

func (c *choice) moves(at place, list []move) ([]move, bool) {
	if at.step > 0 {
		return list, true
	}
	for _, option := range c.options {
		list = append(list, moveTo(option, place{step: 1}))
	}
	return list, false
}

type repetition struct {
	body  rule
	times span
}

func (r *repetition) moves(at place, list []move) ([]move, bool) {
	if at.count < r.times.most {
		again := moveTo(r.body, place{count: r.times.after(at.count)})
		again.needsText = true // or else it would count up to its limit on the spot
		list = append(list, again)
	}
	return list, at.count >= r.times.least
}
