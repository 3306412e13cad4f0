package layers

import (
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Spectrograms adds the input input_features, [batch, mels, frames], and returns it with the mels last.
func (m Module) Spectrograms(mels, frames int) Value {
	features := m.Input("input_features", tensor.Float32, graph.Named("batch"), graph.Int(mels), graph.Int(frames))
	return m.Transpose(features, 0, 2, 1)
}

// Sounds are [Sources] that are windows of sound, all of one length. Its inputs are input_features, then
//
//	slots  int64 [batch, positions]: where each position's keys and values are to be written
//
// and then the pages.
type Sounds struct {
	Spectrograms Value
	slots        Value
}

// NewSounds adds the inputs up to the slots.
func NewSounds(m Module, mels, frames, positions int) Sounds {
	b := Sounds{Spectrograms: m.Spectrograms(mels, frames)}
	b.slots = m.Reshape(m.Input("slots", tensor.Int64, graph.Named("batch"), graph.Int(positions)), -1)
	return b
}

// Keep writes the keys and values of the decoder's next layer.
func (b Sounds) Keep(m Module, k, v Value) { writeLayer(m, k, v, b.slots) }
