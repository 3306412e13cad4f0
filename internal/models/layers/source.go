package layers

import (
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Source is the encoded text that the decoder of an encoder-decoder attends to, beside its own tokens.
type Source interface {
	// CrossAttend is [Batch.Attend] over the whole source. It follows the Attend of the same layer.
	CrossAttend(m Module, a Attention, q Value, project Projector) Value
}

// A Projector gives the heads of keys and of values that one layer makes of the encoder's states.
type Projector func(states Value) (k, v Value)

// Encoded is a source whose states are in the same graph. If its texts are packed,
// each must have as many tokens in the decoder as in the encoder.
type Encoded struct {
	Texts  Batch
	States Value
}

func (s Encoded) CrossAttend(m Module, a Attention, q Value, project Projector) Value {
	k, v := project(s.States)
	return s.Texts.Attend(m, a, q, k, v)
}

// NewPaddedTargets adds the input decoder_input_ids. Any padding must be on the right, where no token sees it.
func NewPaddedTargets(m Module) Padded {
	ids := m.Input("decoder_input_ids", tensor.Int64, graph.Named("batch"), graph.Named("decoder_sequence"))
	return Padded{root: m, ids: ids}
}

// Shifted returns texts for a decoder to read: each begins with a start token, and loses its last.
func (m Module) Shifted(texts WholeTexts, start int) WholeTexts {
	axis := texts.IDs().Rank() - 1
	places := m.UpTo(m.Dim(texts.IDs(), axis))
	before := m.Op(ops.Max, m.Sub(places, ops.Int(1)), ops.Int(0))
	previous := m.Op(ops.Gather{Axis: axis}, texts.IDs(), before)
	ids := m.Where(m.Op(ops.Equal, texts.Positions(), ops.Int(0)), ops.Int(start), previous)
	if packed, ok := texts.(Packed); ok {
		packed.ids = ids
		return packed
	}
	return Padded{root: m, ids: ids} // transformers gives the decoder no mask
}

// AtLast returns the state of the last token with some id in each text. A run fails if a text has none.
func (m Module) AtLast(texts WholeTexts, x Value, id int) Value {
	const nowhere = -1 << 31 // out of range, even when it counts from the end
	ids := texts.IDs()
	places := m.UpTo(m.ProductOf(m.Shape(ids)))
	found := m.Op(ops.Equal, ids, ops.Int(id))
	if packed, ok := texts.(Packed); ok {
		ends := m.Unsqueeze(m.Slice(packed.offsets, 0, 1, -nowhere-1), 1)
		starts := m.Unsqueeze(m.Slice(packed.offsets, 0, 0, -1), 1)
		isOwn := m.Op(ops.And, m.Op(ops.LessOrEqual, starts, places), m.Op(ops.Less, places, ends))
		found = m.Op(ops.And, found, isOwn)
	} else {
		places = m.ReshapeTo(places, m.Shape(ids))
	}
	last := m.Squeeze(m.Reduce(ops.Maximum, m.Where(found, places, ops.Int(nowhere)), 1), 1)
	return m.Op(ops.Gather{}, m.Reshape(x, -1, Width(x)), last)
}

// TiedTo returns the module that holds this one's weight: the shared one, unless the checkpoint has one that differs.
func (m Module) TiedTo(shared Module) Module {
	if m.Has("weight") && !m.network.Weights.Equal(m.In("weight").Origin, shared.In("weight").Origin) {
		return m
	}
	return shared
}
