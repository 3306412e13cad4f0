package task

import (
	"fmt"

	"github.com/skiff/skiff/tensor"
)

// stackOutputs makes [batch, sequence, 2] of the network's two outputs, which have a number for each token.
func (e *encoder) stackOutputs(outputs map[string]*tensor.Tensor) (*tensor.Tensor, error) {
	first, second := outputs[e.output], outputs[e.secondOutput]
	if first.Shape() != second.Shape() || first.Shape().Rank() != 2 {
		return nil, fmt.Errorf("outputs %q and %q: want the shape [batch, sequence] for both, got %v and %v",
			e.output, e.secondOutput, first.Meta(), second.Meta())
	}
	return tensor.Of(interleave(floats(first), floats(second)), first.Shape().At(0), first.Shape().At(1), 2), nil
}

func interleave(first, second []float32) []float32 {
	both := make([]float32, 0, 2*len(first))
	for i := range first {
		both = append(both, first[i], second[i])
	}
	return both
}
