package generate

import "slices"

const (
	// maxDraftRows are the most in a pass with drafts. So many cost little more than one, which waits for memory.
	maxDraftRows = 8
	// A draft needs the text to end in at least leastMatch tokens that it has had before. After
	// drafts that fail it needs more, up to mostMatch.
	leastMatch, mostMatch = 3, 9
)

// drafter guesses that a text goes on as it did the last time that it had its latest tokens,
// as in Saxena's "prompt lookup decoding" (2023).
type drafter struct {
	// follows has, for each run of tokens, the position after its latest use that is indexed.
	follows map[[leastMatch]int64]int
	indexed int
	// source is where the last draft would have gone on from, if it was all right.
	source int
	doubt  int // is added to leastMatch
}

// guess returns up to some tokens that may follow a text, which must begin with the last that it was given.
func (d *drafter) guess(ids []int64, most int) []int64 {
	if d.follows == nil {
		d.follows = map[[leastMatch]int64]int{}
	}
	for d.indexed = max(d.indexed, leastMatch); d.indexed < len(ids); d.indexed++ {
		d.follows[[leastMatch]int64(ids[d.indexed-leastMatch:])] = d.indexed
	}
	if len(ids) < leastMatch {
		return nil
	}
	latest := d.follows[[leastMatch]int64(ids[len(ids)-leastMatch:])]
	if matchAt(ids, d.source) < matchAt(ids, latest) {
		d.source = latest
	}
	matched := matchAt(ids, d.source)
	if matched < leastMatch+d.doubt {
		return nil
	}
	if matched < mostMatch {
		most = min(most, maxDraftRows/2-1)
	}
	// A text that repeats itself within the draft goes on through the draft.
	draft := slices.Clone(ids[d.source:min(d.source+most, len(ids))])
	for period := len(draft); len(draft) < most; {
		draft = append(draft, draft[len(draft)-period])
	}
	return draft
}

// matchAt returns how many of a text's last tokens come before a position too, up to twice mostMatch.
func matchAt(ids []int64, position int) (n int) {
	for position < len(ids) && n < min(position, 2*mostMatch) && ids[position-1-n] == ids[len(ids)-1-n] {
		n++
	}
	return n
}

// learn is told how many tokens of the last draft were right.
func (d *drafter) learn(right int) {
	d.source += right + 1
	if right == 0 {
		d.doubt = min(d.doubt+1, mostMatch-leastMatch)
	} else {
		d.doubt = max(d.doubt-right, 0)
	}
}
