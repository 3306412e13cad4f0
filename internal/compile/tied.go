package compile

import (
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// A tie is a product by a table whose rows are also looked up.
type tie struct {
	product ops.EncodedProduct
	centred *centred // or nil
}

var lookedUp = node(func(op ops.Gather) bool { return op.Axis == 0 && op.IDs }, constant("table"), anything("ids"))

// readTiedRows has embeddings come from the weights that the logits' kernel has packed, so that they are held once.
func readTiedRows(g *graph.Graph, ties map[*graph.Constant]tie) *graph.Graph {
	if len(ties) == 0 {
		return g
	}
	rows := as("y", oneOf(widened(lookedUp), node[ops.DecodeBlocks](nil, lookedUp), lookedUp))
	return replace(g, []rule{{rows, func(m *match) value {
		t, isTied := ties[m.old("table").Constant]
		if !isTied || !isFloat32(m.old("y")) {
			return nil
		}
		if t.centred != nil {
			rows := m.Op(ops.TiedRows{Product: t.product}, t.centred.weights, m.get("ids"))
			return m.Add(m.Mul(rows, t.centred.factors), m.Squeeze(t.centred.centres, 0))
		}
		return m.Op(ops.TiedRows{Product: t.product}, m.get("table"), m.get("ids"))
	}}})
}
