package generate

import (
	"context"
	"slices"
	"sync"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/exec"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// leastPages are the fewest that a pool has, once it has any.
const leastPages = 4

// pool holds the pages of all a decoder's caches. Kernels take each part of it as one array,
// so to grow or shrink it moves: to half as much again as is in use.
type pool struct {
	config    exec.Config
	pageBytes int // over all the parts
	most      int // pages within the budget
	moved     func()

	// moving is held to read by each pass, and to write while parts and the pages' indices change.
	moving sync.RWMutex
	// parts are the keys or the values of each layer, whose first axis is the pages.
	parts []graph.Array

	// mu guards the rest, and is taken before moving.
	mu     sync.Mutex
	owners []*page // by index, and nil where that is free
	used   int
	// resting are the leases whose pages may be taken away, the longest unused first.
	resting []*lease
	closed  bool
}

// page is a claim on one index of the pool.
type page struct{ index int }

// newPool returns an empty pool, for the inputs of a graph that are the parts of its cache.
func newPool(config exec.Config, inputs []*graph.Value, moved func()) *pool {
	p := &pool{config: config, moved: moved}
	for _, v := range inputs {
		dims, _ := graph.Numbers(v.Dims[1:])
		p.pageBytes += graph.ByteSize(v.DType, dims, config.Budget)
		p.parts = append(p.parts, graph.Array{DType: v.DType, Dims: slices.Insert(dims, 0, 0)})
	}
	p.most = int(config.Budget) / max(p.pageBytes, 1)
	return p
}

// roomFor returns the size of a pool that has just moved, given the pages in use.
func (p *pool) roomFor(used int) int { return min(max(used+used/2, leastPages), p.most) }

// chargePerPage is a page with its share of the free ones, of which the pool keeps at most as many again.
func (p *pool) chargePerPage() int { return 2 * p.pageBytes }

// take returns some free pages.
func (p *pool) take(count int) []*page {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.used+count > p.most && len(p.resting) > 0 && !p.closed {
		p.free(p.resting[0])
	}
	switch needed := p.used + count; {
	case p.closed:
		graph.Check(engine.ErrModelClosed)
	case needed > p.most:
		graph.Failf("%w: the caches of all texts together would take over the memory limit of %d bytes",
			memory.ErrBusy, p.config.Budget)
	case needed > len(p.owners):
		p.move(p.roomFor(needed))
	}
	var pages []*page
	for index := 0; len(pages) < count; index++ {
		if p.owners[index] == nil {
			p.owners[index] = &page{index}
			pages = append(pages, p.owners[index])
		}
	}
	p.used += count
	return pages
}

// rest lets a lease's pages be taken away until it is woken.
func (p *pool) rest(l *lease) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unlist(l)
	p.resting = append(p.resting, l)
}

// wake ends a lease's rest, and reports whether it still has any pages.
func (p *pool) wake(l *lease) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unlist(l)
	return len(l.pages) > 0
}

func (p *pool) unlist(l *lease) {
	if i := slices.Index(p.resting, l); i >= 0 {
		p.resting = slices.Delete(p.resting, i, i+1)
	}
}

func (p *pool) free(l *lease) {
	p.unlist(l)
	for _, given := range l.pages {
		p.owners[given.index] = nil
	}
	p.used -= len(l.pages)
	l.pages = nil
}

// give takes a lease's pages back, and shrinks the pool if it is then over half empty.
func (p *pool) give(l *lease) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return
	}
	p.free(l)
	if len(p.owners) > max(2*p.used, leastPages) {
		// With no memory for the smaller parts, the larger still serve.
		_ = graph.Try(func() { p.move(p.roomFor(p.used)) })
	}
}

// move gives the pool another size. It goes part by part, so that only one is ever held twice.
// If it fails, the pool has the smaller of the two sizes.
func (p *pool) move(size int) {
	p.moving.Lock()
	defer p.moving.Unlock()
	p.moved()
	workspace := p.config.Backend.NewWorkspace(1, p.config.Budget)
	workspace.Context = context.Background()
	if size < len(p.owners) {
		p.gatherBelow(workspace, size)
		p.owners = p.owners[:size]
	}
	defer p.trimParts()
	for i, old := range p.parts {
		part := p.newPart(old.DType, slices.Concat([]int{size}, old.Dims[1:]))
		for index, owner := range p.owners {
			if owner != nil {
				copyPage(workspace, &part, index, &old, index)
			}
		}
		p.parts[i] = part
		release(old)
	}
	p.owners = append(p.owners, make([]*page, size-len(p.owners))...)
}

// gatherBelow moves the pages from some index on to free ones before it.
func (p *pool) gatherBelow(workspace *ops.Workspace, end int) {
	for _, owner := range p.owners[end:] {
		if owner == nil {
			continue
		}
		free := slices.Index(p.owners, nil)
		for i := range p.parts {
			copyPage(workspace, &p.parts[i], free, &p.parts[i], owner.index)
		}
		p.owners[owner.index] = nil
		p.owners[free] = owner
		owner.index = free
	}
}

// trimParts hides the pages that only some parts have, after a move that failed.
func (p *pool) trimParts() {
	for i := range p.parts {
		part := &p.parts[i]
		part.Dims[0] = len(p.owners)
		if part.Remote == nil {
			part.Bytes = part.Bytes[:part.Size()*part.DType.Bits()/8]
		}
	}
}

func copyPage(workspace *ops.Workspace, dst *graph.Array, to int, src *graph.Array, from int) {
	elements := graph.Size(src.Dims[1:])
	region := ops.Region{From: from * elements, To: to * elements}
	region.Nest(elements, 1, 1)
	workspace.EndStep()
	workspace.Copy(region, dst, src)
}

func (p *pool) newPart(dtype tensor.DType, dims []int) graph.Array {
	if b := p.config.Backend; b.KeepsValues() {
		return graph.NewRemote(b.Place, dtype, dims)
	}
	return graph.NewArray(dtype, dims, p.config.Budget)
}

// release hands back a device's memory. The collector has the host's.
func release(part graph.Array) {
	if part.Remote != nil {
		part.Remote.Owner.Release()
	}
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.moving.Lock()
	defer p.moving.Unlock()
	for _, part := range p.parts {
		release(part)
	}
	p.parts, p.owners, p.resting = nil, nil, nil
	p.closed = true
}
