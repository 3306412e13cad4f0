package grammar

import (
	"bytes"
	"fmt"
)

// Mask returns a set of tokens, in which bit id%64 of word id/64 says whether token id may come
// next. It is valid until the next call.
func (m *Matcher) Mask() ([]uint64, error) {
	v := m.vocabulary
	if m.mask == nil {
		m.mask, m.part, m.follow = v.newBitset(), v.newBitset(), v.newBitset()
	}
	clear(m.mask)
	m.parser.steps = 0
	m.others = m.others[:0]
	for _, t := range m.at.threads {
		if !m.addFromScan(t) {
			m.others = append(m.others, t)
		}
	}
	m.walk(v.all, v.all.root(), m.others, 0, m.mask)
	if m.isOverLimit() {
		return nil, fmt.Errorf("the text can be read in too many ways: a mask is over the limit of %d steps",
			maxMaskSteps)
	}
	return m.mask, nil
}

func (m *Matcher) isOverLimit() bool { return m.parser.steps > maxMaskSteps }

// fewChildren is how many bytes are as quick to try as to look ahead for.
const fewChildren = 4

// walk adds to a set the tokens at and below a node that some threads can read on into.
func (m *Matcher) walk(t *trie, n *node, threads []thread, depth int, allowed bitset) {
	allowed.add(t.endingAt(n))
	children := t.children(n)
	if len(threads) == 0 || m.isOverLimit() {
		return
	}
	ahead := allBytes
	if len(children) > fewChildren {
		ahead = bytesAhead(threads)
	}
	p, next := m.parser, m.level(depth)
	for i := range children {
		child := &children[i]
		if !ahead.has(child.label) {
			continue
		}
		if child.isLeaf() {
			if p.canRead(threads, child.label) {
				allowed.add(t.endingAt(child))
			}
			continue
		}
		p.text = append(p.text, child.label)
		if p.step(threads, next) {
			m.walk(t, child, next.threads, depth+1, allowed)
		}
		p.text = p.text[:len(p.text)-1]
	}
}

// addFromScan adds the tokens that a thread allows, if it is within a string or a final pattern.
func (m *Matcher) addFromScan(t thread) bool {
	lexeme, isText := t.lexeme.(*text)
	if !isText || lexeme.isQuoted() && t.at.stage != betweenQuotes {
		return false
	}
	following := m.parser.after(t.call)
	if !lexeme.isQuoted() && len(following.threads) > 0 {
		return false // with no quote to end it, any token might run on into what follows
	}
	if m.isOverLimit() {
		return true
	}
	found := m.vocabulary.scan(lexeme, t.at)
	m.parser.steps += found.steps
	copy(m.part, found.within)
	m.addClosing(t, found.closing, following)
	if t.except != nil {
		m.removeRepeats(t, m.vocabulary.all.root())
	}
	m.mask.addAll(m.part)
	return true
}

// addClosing adds to m.part those tokens that close a string and go on with what may follow it.
func (m *Matcher) addClosing(t thread, closing []int32, following position) {
	if len(closing) == 0 {
		return
	}
	v := m.vocabulary
	clear(m.follow)
	m.walk(v.tails, v.tails.root(), following.threads, 0, m.follow)
	// After a backslash, a token's tail may start at another quote than the trie supposes.
	knowsTails := !t.at.isAfterBackslash()
	for i, id := range closing {
		if knowsTails && !m.follow.has(id) {
			continue
		}
		// What may follow a comma depends on the key or the unique item that is being closed.
		needsReading := !knowsTails || t.call.records && bytes.IndexByte(v.tokens[id], ',') >= 0
		if !needsReading || m.canReadToken(t, v.tokens[id]) {
			m.part.add(closing[i : i+1])
		}
	}
}

func (m *Matcher) canReadToken(t thread, token []byte) bool {
	length := len(m.parser.text)
	_, ok := m.read(position{threads: []thread{t}}, token)
	m.parser.text = m.parser.text[:length]
	return ok
}

// removeRepeats takes out of m.part the tokens below a node after which a thread could only spell
// one of its exceptions.
func (m *Matcher) removeRepeats(t thread, n *node) {
	all := m.vocabulary.all
	for _, b := range t.except.firsts {
		child := all.child(n, b)
		if child == nil {
			continue
		}
		at, except, ok := t.next(b)
		if !ok {
			m.part.remove(all.below(child))
			continue
		}
		m.removeRepeats(thread{lexeme: t.lexeme, at: at, except: except}, child)
	}
}
