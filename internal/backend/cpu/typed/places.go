package typed

import (
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// places finds where the indices of a gather or a scatter point. Each points to a slice: a run of elements.
type places struct {
	count, run int
	indices    []int64

	// others pairs each slice with where it would start if its index were 0. It is not used for tuples.
	others ops.Region
	// repeats says that the same indices serve each row of others.
	repeats        bool
	length, stride int // of the axis that an index is along
	ids            bool

	// A tuple has an index for each of some axes. The batch axes before those have perBatch tuples each.
	tupleDims []int
	perBatch  int
}

// placeBatch is how many places are found at a time.
const placeBatch = 512

func (p *places) setFor(op graph.Op, c *ops.Call) {
	*p = places{indices: c.Indices(1)}
	switch op := op.(type) {
	case ops.Gather:
		outer, length, inner := ops.Around(c.In[0].Dims, op.Axis)
		p.count, p.run, p.length, p.stride = outer*len(p.indices), inner, length, inner
		p.repeats, p.ids = true, op.IDs
		p.others.Rank = 2
		p.others.Loops[0] = ops.Stride{Size: outer, From: length * inner}
		p.others.Loops[1] = ops.Stride{Size: len(p.indices)}
	case ops.GatherElements:
		p.setForElements(c, op.Axis)
	case ops.ScatterElements:
		p.setForElements(c, op.Axis)
	case ops.GatherND:
		p.setForTuples(c, op.Batch)
	default:
		p.setForTuples(c, 0)
	}
}

func (p *places) setForElements(c *ops.Call, axis int) {
	dims := c.In[0].Dims
	axis = graph.Axis(axis, len(dims))
	p.count, p.run, p.length, p.stride = len(p.indices), 1, dims[axis], graph.Size(dims[axis+1:])
	for i, size := range c.In[1].Dims {
		p.others.Nest(size, generic.Pick(i == axis, 0, graph.Size(dims[i+1:])), 0)
	}
}

func (p *places) setForTuples(c *ops.Call, batch int) {
	dims, shape := c.In[0].Dims, c.In[1].Dims
	last := len(shape) - 1
	p.tupleDims = dims[batch:][:shape[last]]
	p.count, p.run = graph.Size(shape[:last]), graph.Size(dims[batch+shape[last]:])
	p.perBatch = graph.Size(shape[batch:last])
}

// find fills starts with where the slices begin, from some slice on.
func (p *places) find(starts []int, first int) {
	if p.perBatch > 0 {
		p.findTuples(starts, first)
		return
	}
	for len(starts) > 0 {
		indices, start, step := p.runAt(first, len(starts))
		length, stride := p.length, p.stride
		for i, index := range indices {
			if uint64(index) >= uint64(length) {
				index = p.fromEnd(index, length)
			}
			starts[i] = start + i*step + int(index)*stride
		}
		starts, first = starts[len(indices):], first+len(indices)
	}
}

// runAt returns up to some indices from one on, whose slices would start a step apart if they were 0.
func (p *places) runAt(first, most int) (indices []int64, start, step int) {
	inner := p.others.Inner()
	row, col := first/inner.Size, first%inner.Size
	start = col * inner.From
	for i := p.others.Rank - 2; i >= 0; i-- {
		loop := &p.others.Loops[i]
		start += row % loop.Size * loop.From
		row /= loop.Size
	}
	return p.indices[generic.Pick(p.repeats, col, first):][:min(most, inner.Size-col)], start, inner.From
}

func (p *places) findTuples(starts []int, first int) {
	batch := first / p.perBatch
	for rest, left := starts, (batch+1)*p.perBatch-first; len(rest) > 0; batch, left = batch+1, p.perBatch {
		some := rest[:min(left, len(rest))]
		fill(some, batch*graph.Size(p.tupleDims)*p.run)
		rest = rest[len(some):]
	}
	depth, stride := len(p.tupleDims), p.run
	for axis, length := range slices.Backward(p.tupleDims) {
		p.addOffsets(starts, p.indices[first*depth+axis:], depth, length, stride)
		stride *= length
	}
}

func (p *places) addOffsets(starts []int, indices []int64, depth, length, stride int) {
	for i := 0; i < len(starts); i++ {
		// The inner loop calls nothing, so its variables stay in registers.
		for ; i < len(starts) && uint64(indices[i*depth]) < uint64(length); i++ {
			starts[i] += int(indices[i*depth]) * stride
		}
		if i < len(starts) {
			starts[i] += int(p.fromEnd(indices[i*depth], length)) * stride
		}
	}
}

// fromEnd returns the place of an index that is not one as it stands, or fails.
func (p *places) fromEnd(index int64, length int) int64 {
	if p.ids {
		graph.Failf("%s", ops.UnknownID(index, int64(length)))
	}
	return int64(ops.Position(index, length))
}
