package grammar

import "slices"

// A Matcher follows one text through a grammar. It serves one goroutine at a time.
type Matcher struct {
	vocabulary *Vocabulary
	parser     *parser
	at         position

	// The rest is memory that is reused. levels has a position for each byte that is being tried.
	levels             []*position
	others             []thread
	mask, part, follow bitset
}

// Start returns a matcher that has read nothing yet.
func (g *Grammar) Start(v *Vocabulary) *Matcher {
	p, at := newParser(g.rule)
	return &Matcher{vocabulary: v, parser: p, at: at}
}

// Accept reads some bytes, if the text can then still be completed. If not, nothing changes.
func (m *Matcher) Accept(bytes []byte) bool {
	length := len(m.parser.text)
	reached, ok := m.read(m.at, bytes)
	if !ok {
		m.parser.text = m.parser.text[:length]
		return false
	}
	m.at = position{append(m.at.threads[:0], reached.threads...), reached.isWhole}
	return true
}

// read adds bytes to the parser's text. Its result is valid until the levels are used again.
func (m *Matcher) read(from position, bytes []byte) (position, bool) {
	for i, b := range bytes {
		to := m.level(i % 2)
		m.parser.text = append(m.parser.text, b)
		if !m.parser.step(from.threads, to) {
			return position{}, false
		}
		from = *to
	}
	return from, true
}

func (m *Matcher) level(depth int) *position {
	for len(m.levels) <= depth {
		m.levels = append(m.levels, &position{})
	}
	return m.levels[depth]
}

// CanEnd reports whether the text so far is whole.
func (m *Matcher) CanEnd() bool { return m.at.isWhole }

// MustEnd reports whether the text so far is whole, and nothing may follow.
func (m *Matcher) MustEnd() bool {
	if !m.at.isWhole {
		return false
	}
	_, count := m.nextByte(m.at.threads)
	return count == 0
}

// Forced returns up to 256 bytes that must come next. They may end within a character.
func (m *Matcher) Forced() []byte {
	p := m.parser
	length := len(p.text)
	for at := m.at; !at.isWhole && len(p.text)-length < maxForcedBytes; {
		b, count := m.nextByte(at.threads)
		if count != 1 {
			break
		}
		to := m.level(len(p.text) % 2)
		p.text = append(p.text, b)
		p.step(at.threads, to)
		at = *to
	}
	forced := slices.Clone(p.text[length:])
	p.text = p.text[:length]
	return forced
}

// nextByte returns a byte that can come next, and whether 0, 1 or at least 2 can.
func (m *Matcher) nextByte(threads []thread) (found byte, count int) {
	ahead := bytesAhead(threads)
	for b := 0; b < 256 && count < 2; b++ {
		if ahead.has(byte(b)) && m.parser.canRead(threads, byte(b)) {
			found = byte(b)
			count++
		}
	}
	return found, count
}

// bytesAhead returns at least the bytes that can come next.
func bytesAhead(threads []thread) byteSet {
	var ahead byteSet
	for i := range threads {
		ahead = threads[i].lexeme.withAhead(threads[i].at, ahead)
	}
	return ahead
}
