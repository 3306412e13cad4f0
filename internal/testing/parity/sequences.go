package parity

import (
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// ragged is the sizes of attention over some sequences.
type ragged struct {
	op                          ops.SequenceAttention
	heads, groups, depth, width int
	queries, keys               []int // offsets
}

func (c *Case) ragged() ragged {
	r := ragged{groups: oneOf(c, 1, 2, 3), depth: oneOf(c, 1, 8, 20, 32, 64), width: oneOf(c, 3, 16, 40, 80)}
	r.heads = r.groups * oneOf(c, 1, 1, 2, 7)
	r.op = ops.SequenceAttention{
		Scale:   oneOf(c, 0.3, 0.3, 1, -0.5),
		Causal:  c.coin(),
		Window:  oneOf(c, 0, 0, 1, 5, 70),
		SoftCap: oneOf(c, 0, 0, 1.5),
		Biased:  c.rarely(),
	}
	r.queries = []int{0}
	r.keys = []int{0}
	for i := range oneOf(c, 1, 2, 4) {
		keys := oneOf(c, 0, 1, 7, 64, 65, 130, 256, 300, 520)
		queries := oneOf(c, 0, 1, 1, 3, min(keys, 110))
		r.queries = append(r.queries, r.queries[i]+queries)
		r.keys = append(r.keys, r.keys[i]+keys)
	}
	c.limit(16<<20, graph.Dims([]int{slices.Max(r.queries), slices.Max(r.keys), r.heads, r.depth + r.width})...)
	return r
}

func (c *Case) attend(r ragged, keys, values value, pages ...value) {
	queries := c.strided(graph.Dims([]int{slices.Max(r.queries), r.heads, r.depth})...)
	in := append([]value{queries, keys, values, ops.Ints(r.queries...), ops.Ints(r.keys...)}, pages...)
	if r.op.Biased {
		in = append(in, c.Weights(r.heads, oneOf(c, 1, 9, 301)))
	}
	c.Output(c.Op(r.op, in...))
}

func (c *Case) packedAttention() {
	c.retry(func() {
		r := c.ragged()
		rows := func(elements int) value {
			return c.strided(graph.Dims([]int{slices.Max(r.keys), r.groups, elements})...)
		}
		c.attend(r, rows(r.depth), rows(r.width))
	})
}

func (c *Case) pagedAttention() { c.attendToPages(tensor.Float32) }

// attendToPages scatters the pages over the pool, and first writes the last key of each sequence.
func (c *Case) attendToPages(dtype tensor.DType) {
	c.retry(func() {
		r := c.ragged()
		r.op.Paged = true
		count := len(r.keys) - 1
		most := generic.CeilDiv(slices.Max(r.keys), ops.PageLength) + 1
		table := c.Perm(count * most)
		var slots []int
		for i := range count {
			if last := r.keys[i+1] - r.keys[i] - 1; last >= 0 {
				slots = append(slots, table[i*most+last/ops.PageLength]*ops.PageLength+last%ops.PageLength)
			}
		}
		written := func(op ops.WritePages, elements, rows, columns int) value {
			pages := c.Cast(c.Input(len(table), r.groups, rows, columns), dtype)
			return c.Op(op, pages, c.strided(graph.Dims([]int{len(slots), r.groups, elements})...), ops.Ints(slots...))
		}
		keys := written(ops.WritePages{Keys: true}, r.depth, r.depth, ops.PageLength)
		values := written(ops.WritePages{}, r.width, ops.PageLength, r.width)
		c.attend(r, keys, values, c.Reshape(ops.Ints(table...), count, most))
		if c.coin() {
			c.Output(keys, values)
		}
	})
}

func (c *Case) rotary() {
	half := oneOf(c, 1, 4, 16, 25, 64)
	rows := append(c.batch(), c.length(1, 3, 9, 200))
	angles := func() value { return c.operand(append(c.narrowed(rows), graph.Int(half))...) }
	x := c.strided(append(slices.Clone(rows), graph.Int(2*half))...)
	c.Output(c.Op(ops.Rotary{Interleaved: c.rarely()}, x, angles(), angles()))
}
