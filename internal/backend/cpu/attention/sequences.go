package attention

import (
	"math"

	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/block"
	"github.com/skiff/skiff/internal/backend/cpu/gemm"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Sequences is the kernel of [ops.SequenceAttention].
func Sequences(n *graph.Node, s *backend.Setup) *backend.Kernel {
	op := n.Op.(ops.SequenceAttention)
	reads := []ops.Access{ops.Strided, ops.Strided, ops.Strided}
	shortcuts := s.Shortcuts
	if op.Paged {
		shortcuts = backend.Shortcuts{} // a token would have to round all the pages before it
		if keys := n.In[1]; keys.Rank() != 4 || keys.Dims[3] != graph.Int(ops.PageLength) {
			return nil
		}
		reads = reads[:1]
	}
	newRunner := func() backend.Runner { return &sequences{op: op, shortcuts: shortcuts} }
	return &backend.Kernel{Name: work.KernelName("sequence attention"), Reads: reads, New: newRunner}
}

const (
	// tileKeys go through the softmax together. Tiles start at multiples of it, so a
	// result depends on its query's position, and not on which others are computed with it.
	tileKeys = 4 * ops.PageLength
	// unitRows is about how many rows of scores a worker takes at a time. They and a tile
	// of keys stay in cache, however long the text.
	unitRows = 48
)

// sequences cuts attention into units: some queries of one sequence, with all the heads of
// one group, whose rows go through that group's keys and values together.
type sequences struct {
	op                   ops.SequenceAttention
	shortcuts            backend.Shortcuts
	groups, groupHeads   int
	depth, width         int
	q, k, v, y           matrices    // of [heads, elements] for each token
	halves               simd.Halves // of pages
	bias                 []float32
	unitQueries          int
	scorePitch, sumPitch int

	batch ops.Sequences
	// costs has that of all the sequences before each, and last the total.
	costs   []float64
	parts   int
	workers []worker
}

func (r *sequences) Bind(c *ops.Call) {
	q := c.In[0]
	r.groups = c.In[1].Dims[1]
	r.groupHeads = q.Dims[1] / r.groups
	r.depth = q.Dims[2]
	r.width = block.Width(c.Out[0])
	r.q.measure(q, 1)
	r.y.measure(c.Out[0], 1)
	if span := float64(r.q.batch[0])*unitRows + float64(r.q.stride)*float64(r.groupHeads); span > math.MaxInt32 {
		graph.Failf("the queries %v have rows too far apart", q.Type())
	}
	if !r.op.Paged {
		r.k.measure(c.In[1], 1)
		r.v.measure(c.In[2], 1)
	}
	r.halves = generic.Pick(c.In[1].DType == tensor.Float16, simd.F16Halves, simd.NoHalves)
	r.unitQueries = max(unitRows/r.groupHeads, 1)
	r.scorePitch = tileKeys + simd.Lanes() // which spreads the rows over the cache
	r.sumPitch = generic.RoundUp(r.width, simd.Lanes())
	if r.workers == nil {
		r.workers = make([]worker, c.Team.Size())
	}
}

func (r *sequences) Run(c *ops.Call) {
	r.batch = r.op.Sequences(c)
	r.q.data = c.In[0].Floats()
	r.k.data = memory.Cast[float32](c.In[1].Bytes)
	r.v.data = memory.Cast[float32](c.In[2].Bytes)
	r.y.data = c.Out[0].Floats()
	if r.op.Biased {
		r.bias = c.In[len(c.In)-1].Floats()
	}
	units, longest := r.findCosts(c.Workspace)
	costOfUnit := min(r.costs[r.batch.Count()]/float64(units), work.MinProducts)
	r.parts = work.Split(c.Workspace, units, int(costOfUnit), work.MinProducts)
	for i := range r.workers {
		r.workers[i].prepare(r, c.Workspace, longest)
	}
	c.Team.For(r.parts, r)
}

// findCosts also returns the number of units and the most keys that a sequence has.
func (r *sequences) findCosts(w *ops.Workspace) (units, longest int) {
	r.costs = ops.Scratch[float64](w, r.batch.Count()+1)
	r.costs[0] = 0
	for i := range r.batch.Count() {
		_, queries := r.batch.Queries(i)
		_, keys := r.batch.Keys(i)
		// Each unit reads its keys at least as slowly as a whole tile of rows would compute.
		rows := max(queries*r.groupHeads, min(queries, 1)*gemm.FloatTile.Rows)
		scores := float64(r.groups*rows) * float64(keys+1)
		r.costs[i+1] = r.costs[i] + scores*float64(r.depth+r.width)
		units += r.groups * r.blocks(i)
		longest = max(longest, keys)
	}
	return units, longest
}

// blocks returns how many units each group of a sequence has.
func (r *sequences) blocks(sequence int) int {
	_, queries := r.batch.Queries(sequence)
	return generic.CeilDiv(queries, r.unitQueries)
}

// unitsBefore returns how many of a sequence's units belong to the parts before one.
func (r *sequences) unitsBefore(sequence, part int) int {
	units := r.groups * r.blocks(sequence)
	if part == r.parts || units == 0 {
		return units
	}
	boundary := r.costs[r.batch.Count()] * float64(part) / float64(r.parts)
	share := (boundary - r.costs[sequence]) / (r.costs[sequence+1] - r.costs[sequence])
	return int(math.Round(min(max(share, 0), 1) * float64(units)))
}

func (r *sequences) Do(worker, part int) {
	w := &r.workers[worker]
	for sequence := range r.batch.Count() {
		first := r.unitsBefore(sequence, part)
		end := r.unitsBefore(sequence, part+1)
		blocks := r.blocks(sequence)
		_, queries := r.batch.Queries(sequence)
		for unit := first; unit < end; unit++ {
			if unit == first || unit%blocks == 0 {
				w.begin(sequence, unit/blocks)
			}
			w.attend(parallel.Share(queries, blocks, unit%blocks))
		}
	}
}
