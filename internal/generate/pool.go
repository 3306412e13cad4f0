package generate

import (
	"context"
	"math"
	"slices"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/exec"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// leastPages are the fewest that a pool has, once it has any.
const leastPages = 4

// pool is the memory of a decoder's pages. Kernels take each part of it as one array,
// so to grow or shrink it moves: to half as much again as is in use.
type pool struct {
	config    exec.Config
	pageBytes int // over all the parts
	moved     func()
	workspace *ops.Workspace
	// account, if set, is charged for all the pool's room.
	account *memory.Account
	// refusal is why it last could not grow, although its limits allowed that.
	refusal error

	// parts are the keys or the values of each layer, whose first axis is the pages.
	parts  []graph.Array
	owners []*page // by index, and nil where that is free
	used   int
}

// newPool returns an empty pool, for the inputs of a graph that are the parts of its cache.
func newPool(config exec.Config, inputs []*graph.Value, moved func()) *pool {
	p := &pool{config: config, moved: moved, workspace: config.Backend.NewWorkspace(1, config.Budget)}
	p.workspace.Context = context.Background()
	for _, v := range inputs {
		dims, _ := graph.Numbers(v.Dims[1:])
		p.pageBytes += graph.ByteSize(v.DType, dims, config.Budget)
		p.parts = append(p.parts, graph.Array{DType: v.DType, Dims: slices.Insert(dims, 0, 0)})
	}
	return p
}

// budget returns the most bytes that it may have. Of a budget that other jobs share, it may take half.
func (p *pool) budget(shared *memory.Pool) int {
	if shared != nil {
		return min(int(p.config.Budget), shared.Size()/2)
	}
	return int(p.config.Budget)
}

func (p *pool) mostPages(shared *memory.Pool) int { return p.budget(shared) / max(p.pageBytes, 1) }

// longestText returns the most tokens that one may have under that budget. Its last needs no position.
func (p *pool) longestText(shared *memory.Pool) int {
	return min(p.mostPages(shared), math.MaxInt32/ops.PageLength)*ops.PageLength + 1
}

func (p *pool) most() int   { return p.mostPages(p.account.Pool()) }
func (p *pool) bytes() int  { return len(p.owners) * p.pageBytes }
func (p *pool) vacant() int { return len(p.owners) - p.used }

// roomFor returns the size of a pool that has just moved, given the pages in use.
func (p *pool) roomFor(used int) int { return min(max(used+used/2, leastPages), p.most()) }

// makeRoom reports whether so many more pages fit, having grown if need be.
func (p *pool) makeRoom(count int) bool {
	needed := p.used + count
	return count <= p.vacant() || needed <= p.most() && (p.grow(p.roomFor(needed)) || p.grow(needed))
}

func (p *pool) grow(size int) bool {
	cost := size*p.pageBytes - p.bytes()
	p.refusal = p.account.Take(cost)
	if p.refusal != nil {
		return false
	}
	p.refusal = graph.Try(func() { p.move(size) })
	if p.refusal != nil {
		p.account.Give(cost)
	}
	return p.refusal == nil
}

// shrink does so if the pool is over half empty.
func (p *pool) shrink() {
	if len(p.owners) > max(2*p.used, leastPages) {
		p.shrinkTo(max(p.roomFor(p.used), p.used))
	}
}

// shrinkTo does nothing to a pool that is no larger.
func (p *pool) shrinkTo(size int) {
	before := p.bytes()
	if size < len(p.owners) {
		_ = graph.Try(func() { p.move(size) }) // with no memory for the smaller parts, the larger still serve
		p.account.Give(before - p.bytes())
	}
}

// place gives a page an index, for which there must be room.
func (p *pool) place(owner *page) {
	owner.index = slices.Index(p.owners, nil)
	p.owners[owner.index] = owner
	p.used++
}

func (p *pool) free(owner *page) {
	p.owners[owner.index] = nil
	p.used--
}

// copy gives one page the keys and values of another.
func (p *pool) copy(to, from int) {
	for i := range p.parts {
		p.copyPage(&p.parts[i], to, &p.parts[i], from)
	}
}

// move gives the pool another size. It goes part by part, so that only one is ever held twice.
// If it fails, the pool has the smaller of the two sizes.
func (p *pool) move(size int) {
	p.moved()
	if size < len(p.owners) {
		p.gatherBelow(size)
		p.owners = p.owners[:size]
	}
	defer p.trimParts()
	for i, old := range p.parts {
		part := p.newPart(old.DType, slices.Concat([]int{size}, old.Dims[1:]))
		for index, owner := range p.owners {
			if owner != nil && len(owner.ids) > 0 {
				p.copyPage(&part, index, &old, index)
			}
		}
		p.parts[i] = part
		release(old)
	}
	p.owners = append(p.owners, make([]*page, size-len(p.owners))...)
}

// gatherBelow moves the pages from some index on to free ones before it.
func (p *pool) gatherBelow(end int) {
	for from := end; from < len(p.owners); from++ {
		if owner := p.owners[from]; owner != nil {
			p.copy(slices.Index(p.owners, nil), from)
			p.free(owner)
			p.place(owner)
		}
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

func (p *pool) copyPage(dst *graph.Array, to int, src *graph.Array, from int) {
	elements := graph.Size(src.Dims[1:])
	region := ops.Region{From: from * elements, To: to * elements}
	region.Nest(elements, 1, 1)
	p.workspace.EndStep()
	p.workspace.Copy(region, dst, src)
}

func (p *pool) newPart(dtype tensor.DType, dims []int) graph.Array {
	if b := p.config.Backend; b.KeepsValues() {
		return graph.NewRemote(b.Place, dtype, dims)
	}
	return graph.NewArray(dtype, dims, p.config.Budget)
}

// release hands back a part's memory now, since beside large weights the collector seldom runs.
func release(part graph.Array) {
	if part.Remote != nil {
		part.Remote.Owner.Release()
	} else {
		memory.Discard(part.Bytes)
	}
}

// empty lets go of all the memory. No page may be in use.
func (p *pool) empty() {
	p.moved()
	for i, part := range p.parts {
		release(part)
		p.parts[i] = graph.Array{DType: part.DType, Dims: slices.Concat([]int{0}, part.Dims[1:])}
	}
	p.account.Give(p.bytes())
	p.owners = nil
}
