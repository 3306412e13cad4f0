package generate

import (
	"cmp"
	"math/bits"
	"slices"
	"time"

	"github.com/skiff/skiff/internal/ops"
)

// maxTexts are the most in one pass. Others wait.
const maxTexts = 64

// plan returns the feeds of the next pass: a token of each text that is being written, and slices of prompts.
func (s *scheduler) plan() (feeds []feed) {
	var prompting []*text
	s.cache.refusal = nil
	for _, t := range s.texts {
		t.isPaused = t.unread() >= runAhead
	}
	for _, t := range s.admit() {
		if len(t.pending()) == 1 {
			feeds = append(feeds, feed{text: t, tokens: t.pending()})
		} else {
			prompting = append(prompting, t)
		}
	}
	if len(prompting) == 0 {
		s.addDrafts(feeds)
		return feeds
	}
	for _, f := range slice(prompting, s.pace.promptTokens(len(s.texts) > 1)) {
		if s.isRecurrent {
			s.cache.cutForSnapshot(&f)
		}
		feeds = append(feeds, f)
	}
	return feeds
}

// admit returns the texts that can go on, with pages for all their tokens. They get pages in
// the order in which they came, so the oldest that has begun always goes on.
func (s *scheduler) admit() (ready []*text) {
	isFull := false // so that a new text waits for those before it
	for i, t := range s.texts {
		s.markIfLong(t)
		hadPages := t.lease.pages != nil
		if t.isPaused || len(ready) == s.pace.within(maxTexts) || isFull && !t.isUnderWay() {
			continue
		}
		mayPreempt := t.isUnderWay()
		if len(t.pending()) > 1 {
			s.catchUp(t)
		}
		if slices.ContainsFunc(ready, t.repeats) {
			continue
		}
		fits := s.cache.fit(t)
		isFull = isFull || !fits
		for !fits && s.preempt(ready, i, mayPreempt) {
			fits = s.cache.fit(t)
		}
		if fits {
			t.admitted.Store(true)
			ready = append(ready, t)
		} else if !hadPages {
			s.cache.release(&t.lease)
		}
	}
	return ready
}

// catchUp spares a text what others have computed, but for its last token, which must give logits.
func (s *scheduler) catchUp(t *text) {
	if known := t.ids[:len(t.ids)-1]; s.isRecurrent {
		s.cache.resume(&t.lease, known)
	} else {
		s.cache.catchUp(&t.lease, known)
	}
}

// preempt takes a text's pages for the one at some index, and reports whether there were any to take. The
// loser computes them again later. It waits for its reader, or else is the youngest, and gives way only
// to a text that is under way.
func (s *scheduler) preempt(ready []*text, index int, isUnderWay bool) bool {
	var loser *text
	for i, t := range s.texts {
		if i == index || t.lease.pages == nil || slices.Contains(ready, t) {
			continue
		}
		if t.isPaused {
			loser = t
			break
		}
		if isUnderWay && i > index {
			loser = t
		}
	}
	if loser != nil {
		s.cache.release(&loser.lease)
	}
	return loser != nil
}

// slice shares some tokens between prompts. The oldest is sure of a quarter, and
// the shortest have the rest, so a short prompt never waits for a long one.
func slice(prompting []*text, tokens int) (feeds []feed) {
	for _, t := range prompting {
		feeds = append(feeds, feed{text: t})
	}
	give := func(f *feed, most int) {
		more := min(most, len(f.pending())-len(f.tokens))
		f.tokens = f.pending()[:len(f.tokens)+more]
		tokens -= more
	}
	give(&feeds[0], max(tokens/4, 1))
	slices.SortStableFunc(feeds, func(a, b feed) int { return cmp.Compare(len(a.pending()), len(b.pending())) })
	for i := range feeds {
		give(&feeds[i], tokens)
	}
	return slices.DeleteFunc(feeds, func(f feed) bool { return len(f.tokens) == 0 })
}

// repeats reports whether another text is about to compute a page's worth of t's next tokens, which t can then share.
func (t *text) repeats(other *text) bool {
	length := t.lease.length
	return other.lease.length == length && commonLength(t.ids, other.ids) >= length+ops.PageLength
}

// addDrafts fills a pass of few rows with guesses.
func (s *scheduler) addDrafts(feeds []feed) {
	if len(feeds) == 0 || len(feeds) > maxDraftRows/2 || s.isRecurrent {
		return
	}
	rows := maxDraftRows >> bits.Len(uint(len(feeds)-1)) // for each
	for i := range feeds {
		f := &feeds[i]
		if f.NoDrafts || s.pace.limit > 0 {
			continue
		}
		room := min(len(f.lease.pages)*ops.PageLength, s.longest()-1, s.sameUpTo(f.text)) - len(f.ids)
		f.draft = f.drafter.guess(f.ids, max(min(rows-1, room), 0))
	}
}

// pace sizes the slices of prompts by how long passes take, which changes no result.
type pace struct {
	perToken time.Duration
	// limit, if set, is the most tokens that there has been working memory for.
	limit int
}

const (
	// A new request waits for the pass under way, and a text that shares the passes waits for each.
	longPass, shortPass = 250 * time.Millisecond, 100 * time.Millisecond
	// Slices are multiples of leastSlice. With nobody to hold up, they have at least fullSpeedSlice.
	leastSlice, fullSpeedSlice, mostSlice = 16, 64, 512
)

// promptTokens returns how many the next pass should have, which other texts may have to wait for.
func (p *pace) promptTokens(isShared bool) int {
	length, least := longPass, fullSpeedSlice
	if isShared {
		length, least = shortPass, leastSlice
	}
	tokens := least
	if p.perToken > 0 {
		tokens = min(max(int(length/p.perToken)/leastSlice*leastSlice, least), mostSlice)
	}
	return p.within(tokens)
}

func (p *pace) within(tokens int) int { return min(tokens, cmp.Or(p.limit, tokens)) }

func tokensIn(feeds []feed) (n int) {
	for _, f := range feeds {
		n += len(f.tokens) + len(f.draft)
	}
	return n
}

func (p *pace) learn(feeds []feed, took time.Duration) {
	if tokens := tokensIn(feeds); tokens >= leastSlice {
		p.perToken = max(took/time.Duration(tokens), 1)
	}
	if p.limit > 0 {
		p.limit += p.limit/8 + 1
	}
	if p.limit >= mostSlice {
		p.limit = 0
	}
}

// halve follows a pass that had too little memory. It reports whether a smaller one can be tried.
func (p *pace) halve(feeds []feed) bool {
	tried := p.within(tokensIn(feeds))
	p.limit = max(tried/2, 1)
	return tried > 1
}
