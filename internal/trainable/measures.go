package trainable

import (
	"context"
	"io"
	"strings"

	"github.com/skiff/skiff/internal/format"
)

// BytesPerToken estimates the memory that a step keeps for each token until its backward pass. A product has
// its input and its output, and about as much again goes to the norms and activations between products.
func (n *Network) BytesPerToken() int {
	const bytesPerFloat, copies = 4, 2
	floats := 0
	for _, weight := range n.contents.Weights {
		shape := weight.Value.Meta().Shape
		givesLogits := n.job == format.Answering // through a table that may be tied
		if shape.Rank() == 2 && (givesLogits || !strings.Contains(weight.Name, "embed")) {
			floats += shape.At(0) + shape.At(1)
		}
	}
	return max(copies*bytesPerFloat*floats, 1)
}

// Identify writes what tells this checkpoint from others, before any training: its config, and the
// weights of its last layers, which any tuning changes. To read all would take long for a large model.
func (c *Checkpoint) Identify(ctx context.Context, w io.Writer) error {
	const last, largest = 32, 1 << 24
	if _, err := w.Write(c.contents.Config); err != nil {
		return err
	}
	all := c.contents.Weights
	for _, weight := range all[max(len(all)-last, 0):] {
		if weight.Value.Constant == nil || weight.Value.Meta().Shape.Size() > largest {
			continue
		}
		contents, err := c.present(ctx, weight.Value)
		if err != nil {
			return err
		}
		if _, err := w.Write(contents.Bytes()); err != nil {
			return err
		}
	}
	return nil
}

// Context returns the most tokens that a chat model takes.
func (n *Network) Context() int { return n.context }

// Width returns the length of a row of [Network.Output].
func (n *Network) Width() int { return n.width }
