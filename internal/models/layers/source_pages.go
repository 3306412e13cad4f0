package layers

import (
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// An encoder-decoder generates with two graphs over one KV cache. A layer's cross-attention has the same heads as
// its self-attention, so a page holds the keys and values either of a source or of what the decoder has written.

// Sources are texts to encode, whose keys and values are kept for the decoder. Its inputs are those of [Packed], then
//
//	slots  int64 [tokens]: where each token's keys and values are to be written
//
// and then the pages, as in [Cached]. Those are its only outputs.
type Sources struct {
	Packed
	slots Value
}

// NewSources adds the inputs up to the slots.
func NewSources(m Module) Sources {
	b := Sources{Packed: NewPacked(m)}
	b.slots = m.Input("slots", tensor.Int64, graph.Named("tokens"))
	return b
}

// Keep writes the keys and values of the decoder's next layer.
func (b Sources) Keep(m Module, k, v Value) { writeLayer(m, k, v, b.slots) }

func writeLayer(m Module, k, v, slots Value) (keys, values Value) {
	cache := Cached{slots: slots}
	keys = cache.write(m, "keys", ops.WritePages{Keys: true}, k, Width(k), ops.PageLength)
	values = cache.write(m, "values", ops.WritePages{}, v, ops.PageLength, Width(v))
	return keys, values
}

// Beams are the next tokens of some texts, each of which has a source in the cache. The beams of one source
// are neighbours. Its inputs are those of [Packed], and then
//
//	wanted, slots, key_offsets, pages  as in [Cached]
//	source_offsets                     int64 [sources+1]: where the tokens of each source's beams start
//	source_key_offsets, source_pages   as key_offsets and pages, for the sources
//
// The pages follow, as in [Cached].
type Beams struct {
	Packed
	wanted, slots, keyOffsets, pages             Value
	sourceOffsets, sourceKeyOffsets, sourcePages Value
	// keys and values are the pages of the layer that attended last.
	keys, values Value
}

// NewBeams adds the inputs up to the sources' page table.
func NewBeams(m Module) *Beams {
	b := &Beams{Packed: NewPacked(m)}
	b.wanted = m.Input("wanted", tensor.Int64, graph.Named("rows"))
	b.slots = m.Input("slots", tensor.Int64, graph.Named("tokens"))
	b.keyOffsets = m.Input("key_offsets", tensor.Int64, graph.Named("offsets"))
	b.pages = m.Input("pages", tensor.Int64, graph.Named("texts"), graph.Named("most"))
	b.sourceOffsets = m.Input("source_offsets", tensor.Int64, graph.Named("source_offsets"))
	b.sourceKeyOffsets = m.Input("source_key_offsets", tensor.Int64, graph.Named("source_offsets"))
	b.sourcePages = m.Input("source_pages", tensor.Int64, graph.Named("sources"), graph.Named("source_most"))
	return b
}

func (b *Beams) Wanted(m Module, x Value) Value { return m.Op(ops.Gather{}, x, b.wanted) }

func (b *Beams) Attend(m Module, a Attention, q, k, v Value) Value {
	b.keys, b.values = writeLayer(m, k, v, b.slots)
	return a.amongSequences(m, true, q, b.keys, b.values, b.offsets, b.keyOffsets, b.pages)
}

func (b *Beams) CrossAttend(m Module, a Attention, q Value, _ Projector) Value {
	return a.amongSequences(m, true, q, b.keys, b.values, b.sourceOffsets, b.sourceKeyOffsets, b.sourcePages)
}
