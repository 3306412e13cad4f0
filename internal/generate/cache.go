package generate

import (
	"container/list"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// Pages that no text holds are kept for later texts up to these limits, and those of the last text always.
const (
	maxIdleBytes  = 512 << 20
	maxIdleTokens = 32 << 10
	idleShare     = 4 // of the most pages
)

// cache is a tree of pages, in which texts that begin alike share the pages of that beginning.
type cache struct {
	*pool
	root page
	// idle has the pages that no text holds, the longest unused first. So each comes before its parent.
	idle list.List
	// resting are the leases of conversations between their turns, the longest unused first.
	resting []*lease
	// snapshots has the pages that have one, the longest unused first.
	snapshots list.List
	// stateBytes is the size of a text's recurrent state, or 0. reserved counts the leases that have room for one.
	stateBytes, reserved int
}

// page holds the keys and values of some tokens, which follow those of its parent.
type page struct {
	index    int     // in the pool
	ids      []int64 // of the positions that are written
	parent   *page
	children []*page
	holders  int
	waiting  *list.Element // in idle
	snapshot *snapshot
}

// A lease is the pages that one text holds, in order, and how many positions of them it has written.
// Only whole pages are shared, so it alone holds the page that it writes next.
type lease struct {
	pages  []*page
	length int
	// state is that of any recurrent layers after those positions. Nil stands for zeros.
	state []byte
	// isReserved says that the cache has counted the state.
	isReserved bool
}

func commonLength(a, b []int64) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// longest returns how many of some tokens the pages below p begin with, and the page of the last.
func (p *page) longest(ids []int64) (last *page, length int) {
	for _, child := range p.children {
		end, n := child, commonLength(child.ids, ids)
		if n == ops.PageLength {
			if deeper, more := child.longest(ids[n:]); more > 0 {
				end, n = deeper, n+more
			}
		}
		if n > length {
			last, length = end, n
		}
	}
	return last, length
}

// path returns the pages from the root's child down to p.
func (p *page) path() (pages []*page) {
	for ; p.parent != nil; p = p.parent {
		pages = append(pages, p)
	}
	slices.Reverse(pages)
	return pages
}

// catchUp gives a lease the longest beginning of some tokens that has been computed, if that is more than it has.
func (c *cache) catchUp(l *lease, ids []int64) {
	last, length := c.root.longest(ids)
	if length <= l.length {
		return
	}
	path := last.path()
	for _, p := range path {
		c.hold(p)
	}
	c.release(l)
	*l = lease{pages: path, length: length}
	within := length - (len(path)-1)*ops.PageLength
	if within == ops.PageLength || last.holders == 1 && within == len(last.ids) {
		return
	}
	// The page goes on in another way, or is another text's to write.
	defer c.drop(last)
	*l = lease{pages: path[:len(path)-1], length: length - within}
	if c.extend(l, length) && graph.Try(func() { c.copy(l.pages[len(path)-1].index, last.index) }) == nil {
		l.commit(ids[:length])
	}
}

// extend reports whether a lease has room for some positions in all. For that it takes, if it
// must, the pages that no text holds, and then those of conversations at rest.
func (c *cache) extend(l *lease, positions int) bool {
	count := generic.CeilDiv(positions, ops.PageLength) - len(l.pages)
	if count > 0 && !c.makeRoom(count) && !c.makeRoom(count-c.reclaimable()) {
		return false
	}
	for count > 0 && !c.makeRoom(count) {
		switch {
		case c.idle.Len() > 0:
			c.evict()
		case len(c.resting) > 0:
			c.wake(c.resting[0])
		default:
			return false
		}
	}
	for range count {
		p := &page{parent: c.parentAt(l, len(l.pages)), holders: 1}
		p.parent.children = append(p.parent.children, p)
		c.place(p)
		l.pages = append(l.pages, p)
	}
	return true
}

// fit reports whether a text has room for all its tokens, and for any recurrent state. The state comes first,
// so that a text which must wait for one evicts no pages.
func (c *cache) fit(t *text) bool { return c.reserveState(&t.lease) && c.extend(&t.lease, len(t.ids)) }

// reclaimable returns at least as many pages as extend could take.
func (c *cache) reclaimable() int {
	pages := c.idle.Len()
	for _, l := range c.resting {
		pages += len(l.pages)
	}
	return pages
}

// parentAt returns that of a lease's page with some number.
func (c *cache) parentAt(l *lease, number int) *page {
	if number == 0 {
		return &c.root
	}
	return l.pages[number-1]
}

// commit notes that all of some tokens are written, of which the lease had the first.
func (l *lease) commit(ids []int64) {
	for ; l.length < len(ids); l.length++ {
		p := l.pages[l.length/ops.PageLength]
		p.ids = append(p.ids, ids[l.length])
	}
}

// release empties a lease. Its pages stay until their room is needed.
func (c *cache) release(l *lease) {
	c.dropPages(l)
	c.freeState(l)
	*l = lease{}
}

func (c *cache) dropPages(l *lease) {
	for _, p := range slices.Backward(l.pages) {
		c.drop(p)
	}
}

// rest moves a text's pages to a lease that keeps them until it is woken, unless texts need the room.
func (c *cache) rest(from, to *lease) {
	c.wake(to)
	*to, *from = *from, lease{}
	c.freeState(to) // its next turn starts from a snapshot
	c.resting = append(c.resting, to)
}

// wake releases a lease that may be at rest.
func (c *cache) wake(l *lease) {
	c.resting = slices.DeleteFunc(c.resting, func(other *lease) bool { return other == l })
	c.release(l)
}

func (c *cache) hold(p *page) {
	p.holders++
	if p.waiting != nil {
		c.idle.Remove(p.waiting)
		p.waiting = nil
	}
}

func (c *cache) drop(p *page) {
	p.holders--
	if p.holders > 0 {
		return
	}
	repeats := func(twin *page) bool { return twin != p && commonLength(twin.ids, p.ids) == len(p.ids) }
	if len(p.children) == 0 && (len(p.ids) == 0 || slices.ContainsFunc(p.parent.children, repeats)) {
		c.remove(p)
		return
	}
	p.waiting = c.idle.PushBack(p)
}

// evict removes the page that has been idle the longest.
func (c *cache) evict() { c.remove(c.idle.Remove(c.idle.Front()).(*page)) }

func (c *cache) remove(p *page) {
	p.parent.children = slices.DeleteFunc(p.parent.children, func(child *page) bool { return child == p })
	c.dropSnapshot(p)
	c.free(p)
}

// trim holds the idle pages to their limits, or to some number if that is more.
func (c *cache) trim(least int) {
	limit := min(maxIdleBytes/max(c.pageBytes, 1), maxIdleTokens/ops.PageLength, c.most()/idleShare)
	for c.idle.Len() > max(limit, least) {
		c.evict()
	}
	c.shrink()
}

// forgetUnused removes all pages but those of texts under way.
func (c *cache) forgetUnused() {
	for len(c.resting) > 0 {
		c.wake(c.resting[0])
	}
	for c.idle.Len() > 0 {
		c.evict()
	}
}

// clear forgets all, and frees the memory. No text may hold a page.
func (c *cache) clear() {
	c.forgetUnused()
	c.empty()
}
