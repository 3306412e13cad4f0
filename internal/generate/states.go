package generate

import (
	"container/list"
	"context"
	"slices"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/models/layers"
	"github.com/skiff/skiff/internal/ops"
)

// Some layers carry a recurrent state along a text, and cannot go back to an earlier token. So a text with such
// layers has no drafts, and shares a beginning only up to a whole page after which a snapshot of the state was kept.

// states lays out those of a model's layers. A text has them end to end, and a pass has each layer's for all its texts.
type states struct {
	// ports are their places among the graph's outputs, and parts their types for one text.
	ports []int
	parts []graph.Array
	bytes int // of one text
	// before and after are the memory of a pass. It is never written in place, so a pass that fails can be run again.
	before, after []byte
}

// splitCache returns the inputs of a graph that are pages, and its states.
func splitCache(g *graph.Graph, budget memory.Budget) (pages []*graph.Value, s *states) {
	s = &states{}
	for i, v := range g.Inputs[firstCacheInput:] {
		if !layers.IsState(g.Outputs[i].Name) {
			pages = append(pages, v)
			continue
		}
		dims, _ := graph.Numbers(v.Dims[1:])
		s.ports = append(s.ports, i)
		s.parts = append(s.parts, graph.Array{DType: v.DType, Dims: dims})
		s.bytes += graph.ByteSize(v.DType, dims, budget)
	}
	return pages, s
}

func (s *states) exist() bool { return len(s.parts) > 0 }

// gather returns the memory that has the states of some feeds, and readies that for their next.
func (s *states) gather(ctx context.Context, feeds []feed, budget memory.Budget) []byte {
	size := len(feeds) * s.bytes
	graph.Check(budget.Check(3 * size)) // with the texts' own
	graph.Check(memory.AccountOf(ctx).Take(2 * size))
	for _, f := range feeds {
		if f.lease.state == nil {
			f.lease.state = memory.Zeroed(s.bytes)
		}
	}
	if len(s.after) != size {
		s.before, s.after = nil, memory.Raw(size)
	}
	if len(feeds) == 1 {
		return feeds[0].lease.state
	}
	if s.before == nil {
		s.before = memory.Raw(size)
	}
	s.eachPiece(feeds, s.before, func(own, inPass []byte) { copy(inPass, own) })
	return s.before
}

// scatter gives the feeds the states that their pass has made.
func (s *states) scatter(feeds []feed) {
	if len(feeds) == 1 {
		feeds[0].lease.state, s.after = s.after, feeds[0].lease.state
		return
	}
	s.eachPiece(feeds, s.after, func(own, inPass []byte) { copy(own, inPass) })
}

func (s *states) eachPiece(feeds []feed, pass []byte, visit func(own, inPass []byte)) {
	start := 0
	for _, part := range s.parts {
		size := part.Size() * part.DType.Bits() / 8
		for _, f := range feeds {
			visit(f.lease.state[start:][:size], pass[:size])
			pass = pass[size:]
		}
		start += size
	}
}

// place fills the ports of the cache: those of states from a pass's memory, and the others with pages.
func (s *states) place(ports, pages []graph.Array, pass []byte, texts int) {
	parts := s.parts
	for i := range len(pages) + len(parts) {
		if !slices.Contains(s.ports, i) {
			ports[i], pages = pages[0], pages[1:]
			continue
		}
		size := texts * parts[0].Size() * parts[0].DType.Bits() / 8
		dims := slices.Concat([]int{texts}, parts[0].Dims)
		ports[i] = graph.Array{DType: parts[0].DType, Dims: dims, Bytes: pass[:size]}
		parts, pass = parts[1:], pass[size:]
	}
}

// rest lets go of a pass's memory.
func (s *states) rest() { s.before, s.after = nil, nil }

// The states of texts may take this share of the cache's budget, beside the pages. One text's always may.
const stateShare = 2

// reserveState reports whether a lease has room for its state, which it then keeps until it is released.
// A text that waits for its reader or for its turn is in no pass, so passes cannot be charged for the states.
func (c *cache) reserveState(l *lease) bool {
	if c.stateBytes == 0 || l.isReserved {
		return true
	}
	most := max(c.budget(c.account.Pool())/stateShare/c.stateBytes, 1)
	if c.reserved >= most {
		return false
	}
	if err := c.account.Take(c.stateBytes); err != nil {
		c.refusal = err
		return false
	}
	l.isReserved = true
	c.reserved++
	return true
}

func (c *cache) freeState(l *lease) {
	if l.isReserved {
		c.reserved--
		c.account.Give(c.stateBytes)
	}
	l.state, l.isReserved = nil, false
}

// charged returns the bytes of the pages, the states and the snapshots.
func (c *cache) charged() int { return c.bytes() + (c.reserved+c.snapshots.Len())*c.stateBytes }

// Snapshots are kept up to this size, or this share of the cache's budget.
const maxSnapshotBytes, snapshotShare = 256 << 20, 16

// A snapshot is the state of a text after the last token of a page.
type snapshot struct {
	state []byte
	// isPassing says that it is from the middle of a reply, so that the next will serve better.
	isPassing bool
	use       *list.Element // in the cache's snapshots
}

// resume is catchUp for a text with recurrent states.
func (c *cache) resume(l *lease, ids []int64) {
	last, length := c.root.longestWithSnapshot(ids)
	if length <= l.length || !c.reserveState(l) {
		return
	}
	state, err := cloneState(last.snapshot.state)
	if err != nil {
		return
	}
	path := last.path()
	for _, p := range path {
		c.hold(p)
	}
	c.dropPages(l)
	*l = lease{pages: path, length: length, state: state, isReserved: true}
	c.snapshots.MoveToBack(last.snapshot.use)
	last.snapshot.isPassing = false
}

func cloneState(state []byte) (clone []byte, err error) {
	defer graph.Catch(&err)
	clone = memory.Raw(len(state))
	copy(clone, state)
	return clone, nil
}

// longestWithSnapshot is longest, for the whole pages that have one.
func (p *page) longestWithSnapshot(ids []int64) (last *page, length int) {
	for _, child := range p.children {
		if commonLength(child.ids, ids) < ops.PageLength {
			continue
		}
		end, n := child.longestWithSnapshot(ids[ops.PageLength:])
		if end == nil && child.snapshot != nil {
			end = child
		}
		if end != nil && n+ops.PageLength > length {
			last, length = end, n+ops.PageLength
		}
	}
	return last, length
}

// takeSnapshot keeps a lease's state, if it has just filled a page.
func (c *cache) takeSnapshot(l *lease, isPassing bool) {
	if l.length%ops.PageLength != 0 {
		return
	}
	p := l.pages[l.length/ops.PageLength-1]
	if earlier := p.parent.snapshot; earlier != nil && earlier.isPassing {
		c.dropSnapshot(p.parent)
	}
	most := min(maxSnapshotBytes, c.budget(c.account.Pool())/snapshotShare) / max(len(l.state), 1)
	for c.snapshots.Len() > 0 && c.snapshots.Len() >= most {
		c.dropSnapshot(c.snapshots.Front().Value.(*page))
	}
	if most == 0 || c.account.Take(c.stateBytes) != nil {
		return
	}
	state, err := cloneState(l.state)
	if err != nil {
		c.account.Give(c.stateBytes)
		return
	}
	p.snapshot = &snapshot{state: state, isPassing: isPassing, use: c.snapshots.PushBack(p)}
}

func (c *cache) dropSnapshot(p *page) {
	if p.snapshot != nil {
		c.snapshots.Remove(p.snapshot.use)
		p.snapshot = nil
		c.account.Give(c.stateBytes)
	}
}

// cutForSnapshot ends a slice of a prompt where a snapshot would serve later texts: where it parts
// from an earlier text, or else after its last whole page.
func (c *cache) cutForSnapshot(f *feed) {
	start, end := f.lease.length, f.lease.length+len(f.tokens)
	_, shared := c.root.longest(f.ids[:len(f.ids)-1])
	for _, position := range []int{shared, end} {
		if cut := position - position%ops.PageLength; start < cut && cut <= end {
			f.tokens = f.tokens[:cut-start]
			return
		}
	}
}
