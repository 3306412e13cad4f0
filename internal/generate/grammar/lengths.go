package grammar

// maxBulkLength is the most characters for which a vocabulary has the set of the tokens that are no longer.
const maxBulkLength = 32

// tokenLengths says how many characters each token begins in a JSON string, before any closing quote.
type tokenLengths struct {
	byID []int32
	// upTo[n] holds the tokens of at most n characters, and longer lists those that none of them has.
	upTo   [maxBulkLength + 1]bitset
	longer []int32
}

func (v *Vocabulary) measureTokens(ids []int32) {
	l := &v.lengths
	l.byID = make([]int32, len(v.tokens))
	for n := range l.upTo {
		l.upTo[n] = v.newBitset()
	}
	counter := newText(anyText(), span{0, unlimited - 1}, anyEscapes, newBudget()) // a limit makes it count
	for i, id := range ids {
		length := charactersBegun(counter, v.tokens[id])
		l.byID[id] = length
		if length > maxBulkLength {
			l.longer = append(l.longer, id)
			continue
		}
		l.upTo[length].add(ids[i : i+1])
	}
	for n := 1; n <= maxBulkLength; n++ {
		l.upTo[n].addAll(l.upTo[n-1])
	}
}

func charactersBegun(counter *text, token []byte) int32 {
	at := cursor{stage: betweenQuotes}
	for _, b := range token {
		next, ok := counter.next(at, b)
		if !ok || next.stage == afterQuotes {
			break
		}
		at = next
	}
	if at.isBetweenCharacters() {
		return at.count
	}
	return at.count + 1
}

// limitScan narrows the scan of a string that may hold anything to how many more characters must
// and may come. That reads no tokens.
func (v *Vocabulary) limitScan(free *scan, left span) *scan {
	l := &v.lengths
	s := &scan{within: v.newBitset(), closing: make([]int32, 0, len(free.closing)), steps: free.steps}
	s.within.addCommon(free.within, l.upTo[min(left.most, maxBulkLength)])
	for i, id := range l.longer {
		if l.byID[id] <= left.most && free.within.has(id) {
			s.within.add(l.longer[i : i+1])
		}
	}
	for _, id := range free.closing {
		if left.has(l.byID[id]) {
			s.closing = append(s.closing, id)
		}
	}
	return s
}
