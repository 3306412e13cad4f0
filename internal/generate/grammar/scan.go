package grammar

// A scan is what the tokens do to a text lexeme at one cursor. It does not depend on the grammar
// around the lexeme, so the vocabulary keeps it for all grammars.
type scan struct {
	// within holds the tokens that the lexeme can read to their end, short of a closing quote.
	within bitset
	// closing lists those that it can read up to its closing quote.
	closing []int32
	// steps is about the work of making it.
	steps int
}

// A scanKey is all that a scan depends on.
type scanKey struct {
	automaton digest
	quoting   quoting
	at        cursor // with no count
	left      span
}

func (s *scan) size() int {
	const overhead = 200
	return overhead + 8*len(s.within) + 4*cap(s.closing)
}

func (v *Vocabulary) scan(t *text, at cursor) *scan {
	key := scanKey{t.digest, t.quoting, at, t.lengthLeft(at.count, v.all.root().longest)}
	key.at.count = 0
	v.mutex.Lock()
	found := v.scans[key]
	v.mutex.Unlock()
	if found != nil {
		return found
	}
	if t.automaton == anyText() && at.isBetweenCharacters() && key.left != anyLength {
		free := *t
		free.length = anyLength
		found = v.limitScan(v.scan(&free, key.at), key.left)
	} else {
		found = v.newScan(t, at)
	}
	v.remember(key, found)
	return found
}

// remember makes room by forgetting scans at random.
func (v *Vocabulary) remember(key scanKey, s *scan) {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	if v.scans[key] != nil {
		return
	}
	v.cacheBytes += s.size()
	for oldKey, old := range v.scans {
		if v.cacheBytes <= maxCacheBytes {
			break
		}
		delete(v.scans, oldKey)
		v.cacheBytes -= old.size()
	}
	v.scans[key] = s
}

func (v *Vocabulary) newScan(t *text, at cursor) *scan {
	s := &scan{within: v.newBitset()}
	s.steps = len(s.within)
	if !at.isBetweenCharacters() {
		s.walk(t, at, v.all, v.all.root(), 0)
		return s
	}
	for _, part := range v.slices {
		sure, isExact := part.sureLength(t, at)
		if sure == part.longest {
			s.within.addAll(part.members)
			continue
		}
		inBulk := min(sure, maxBulkLength)
		if inBulk > 0 {
			s.within.addCommon(part.members, v.lengths.upTo[inBulk])
		}
		if !isExact || inBulk < sure {
			s.walk(t, at, part.trie, part.trie.root(), inBulk)
		}
	}
	s.walk(t, at, v.unsliced, v.unsliced.root(), 0)
	return s
}

// walk reads the tokens below a node. It may skip those of up to known bytes.
func (s *scan) walk(t *text, at cursor, tokens *trie, n *node, known int32) {
	children := tokens.children(n)
	s.steps += len(children)
	for i := range children {
		child := &children[i]
		if child.longest <= known {
			continue
		}
		next, ok := t.next(at, child.label)
		if !ok {
			continue
		}
		if next.stage == afterQuotes {
			s.closing = append(s.closing, tokens.below(child)...)
			continue
		}
		s.within.add(tokens.endingAt(child))
		if !child.isLeaf() {
			s.walk(t, next, tokens, child, known)
		}
	}
}
