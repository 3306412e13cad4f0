package models

import "github.com/skiff/skiff/internal/models/layers"

// decoderLayer is the two halves of a layer. Each gives what is to be added to the states.
type decoderLayer interface {
	attention(layer module, b layers.Batch, x value, index int) value
	feedForward(layer module, x value) value
}

// decoderLayers takes states through the numbered layers within m, and returns those that are wanted.
func decoderLayers(m module, b layers.Batch, x value, count int, halves decoderLayer) value {
	if count == 0 {
		return b.Wanted(m, x)
	}
	for i := range count {
		layer := m.In(i)
		x = layer.Add(x, halves.attention(layer, b, x, i))
		if i == count-1 {
			x = b.Wanted(layer, x)
		}
		x = layer.Add(x, halves.feedForward(layer, x))
	}
	return x
}
