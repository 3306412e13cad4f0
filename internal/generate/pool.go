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
	closed bool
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

// give takes pages back, and shrinks the pool if it is then over half empty.
func (p *pool) give(pages []*page) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return
	}
	for _, given := range pages {
		p.owners[given.index] = nil
	}
	p.used -= len(pages)
	if len(p.owners) > max(2*p.used, leastPages) {
		// With no memory for the smaller pool, the larger still serves.
		_ = graph.Try(func() { p.move(p.roomFor(p.used)) })
	}
}

// move puts the pages that are in use at the start of a pool of another size. If it fails, nothing has changed.
func (p *pool) move(size int) {
	p.moving.Lock()
	defer p.moving.Unlock()
	live := slices.DeleteFunc(slices.Clone(p.owners), func(owner *page) bool { return owner == nil })
	parts := p.copyPages(live, size)
	p.owners = append(live, make([]*page, size-len(live))...)
	for index, owner := range live {
		owner.index = index
	}
	p.moved()
	release(p.parts)
	p.parts = parts
}

// copyPages returns new parts with room for some pages, which begin with copies of the given ones.
func (p *pool) copyPages(pages []*page, size int) (parts []graph.Array) {
	workspace := p.config.Backend.NewWorkspace(1, p.config.Budget)
	workspace.Context = context.Background()
	defer func() {
		if len(parts) < len(p.parts) {
			release(parts)
		}
	}()
	for _, old := range p.parts {
		part := p.newPart(old.DType, slices.Concat([]int{size}, old.Dims[1:]))
		elements := graph.Size(old.Dims[1:])
		for index, owner := range pages {
			region := ops.Region{From: owner.index * elements, To: index * elements}
			region.Nest(elements, 1, 1)
			workspace.EndStep()
			workspace.Copy(region, &part, &old)
		}
		parts = append(parts, part)
	}
	return parts
}

func (p *pool) newPart(dtype tensor.DType, dims []int) graph.Array {
	if b := p.config.Backend; b.KeepsValues() {
		return graph.NewRemote(b.Place, dtype, dims)
	}
	return graph.NewArray(dtype, dims, p.config.Budget)
}

// release hands back a device's memory. The collector has the host's.
func release(parts []graph.Array) {
	for _, part := range parts {
		if part.Remote != nil {
			part.Remote.Owner.Release()
		}
	}
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.moving.Lock()
	defer p.moving.Unlock()
	release(p.parts)
	p.parts, p.owners = nil, nil
	p.closed = true
}
