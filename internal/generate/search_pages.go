package generate

import (
	"cmp"
	"slices"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// anyTokens stand for those of a search's page. They only tell the pool to keep its contents when it moves.
var anyTokens = []int64{0}

func (r *searcher) newPage() *page {
	if !r.pool.makeRoom(1) {
		graph.Check(cmp.Or(r.pool.refusal, memory.ErrTooLarge))
	}
	p := &page{ids: anyTokens, holders: 1}
	r.pool.place(p)
	return p
}

func (r *searcher) release(pages []*page) {
	for _, p := range pages {
		p.holders--
		if p.holders == 0 {
			r.pool.free(p)
		}
	}
}

// makeWritable gives a beam pages of its own for its pending tokens. It copies the one that it shares and has begun.
func (r *searcher) makeWritable(b *beam) {
	if next := b.length / ops.PageLength; next < len(b.pages) && b.pages[next].holders > 1 {
		shared := b.pages[next]
		b.pages[next] = r.newPage()
		shared.holders--
		r.pool.copy(b.pages[next].index, shared.index)
	}
	for len(b.pages) < pagesFor(b.length+len(b.pending)) {
		b.pages = append(b.pages, r.newPage())
	}
}

// branch replaces a search's beams, whose pending tokens have been written.
func (r *searcher) branch(s *search, branches []Branch) {
	var beams []*beam
	for _, next := range branches {
		parent := s.parentOf(next)
		for _, p := range parent.pages {
			p.holders++
		}
		length := parent.length + len(parent.pending)
		beams = append(beams, &beam{pages: slices.Clone(parent.pages), length: length, pending: next.IDs})
	}
	for _, parent := range s.beams {
		r.release(parent.pages)
	}
	s.beams = beams
}
