package layers

import (
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Cached is the next tokens of some texts, whose earlier keys and values are in a KV cache.
// Its inputs are those of [Packed], and then
//
//	wanted       int64 [rows]: the tokens whose logits are wanted
//	slots        int64 [tokens]: where each token's keys and values are to be written
//	key_offsets  int64 [texts+1]: the running sum of the texts' lengths, new tokens included
//	long         int64 [tokens]: 1 where the token's whole text is past the model's short context, and otherwise 0
//	pages        int64 [texts, most]: the pages of each text, in order
//
// The pages of keys and of values follow, for each attention in turn. Each of those is an
// output too, in the same order, which a run is to write in place. Among them may be recurrent
// states, [texts, ...], which [IsState] tells apart and which are not written in place. The last output is the model's.
type Cached struct {
	Packed
	wanted, slots, keyOffsets, long, pages Value
}

// NewCached adds the inputs up to the page table.
func NewCached(m Module) Cached {
	b := Cached{Packed: NewPacked(m)}
	b.wanted = m.Input("wanted", tensor.Int64, graph.Named("rows"))
	b.slots = m.Input("slots", tensor.Int64, graph.Named("tokens"))
	b.keyOffsets = m.Input("key_offsets", tensor.Int64, graph.Named("offsets"))
	b.long = m.Input("long", tensor.Int64, graph.Named("tokens"))
	b.pages = m.Input("pages", tensor.Int64, graph.Named("texts"), graph.Named("most"))
	return b
}

func (b Cached) Wanted(m Module, x Value) Value { return m.Op(ops.Gather{}, x, b.wanted) }

func (b Cached) Attend(m Module, a Attention, q, k, v Value) Value {
	keys := b.write(m, "keys", ops.WritePages{Keys: true}, k, Width(k), ops.PageLength)
	values := b.write(m, "values", ops.WritePages{}, v, ops.PageLength, Width(v))
	return a.amongSequences(m, true, q, keys, values, b.offsets, b.keyOffsets, b.pages)
}

// write adds a part of the cache, in which each head of a page has some rows and columns.
func (b Cached) write(m Module, part string, op ops.WritePages, x Value, rows, columns int) Value {
	name := m.In(part).Origin
	page := graph.Dims([]int{headsOf(x), rows, columns})
	before := m.Input(name, tensor.Float32, slices.Insert(page, 0, graph.Named("pool"))...)
	after := m.Op(op, before, x, b.slots)
	m.Output(name, after)
	return after
}
