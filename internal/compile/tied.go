package compile

import (
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

var lookedUp = node(func(op ops.Gather) bool { return op.Axis == 0 && op.IDs }, constant("table"), anything("ids"))

// readTiedRows has embeddings come from the weights that the logits' kernel has packed, so that they are held once.
func readTiedRows(g *graph.Graph, ties map[*graph.Constant]ops.EncodedProduct) *graph.Graph {
	if len(ties) == 0 {
		return g
	}
	rows := as("y", oneOf(widened(lookedUp), node[ops.DecodeBlocks](nil, lookedUp), lookedUp))
	return replace(g, []rule{{rows, func(m *match) value {
		product, isTied := ties[m.old("table").Constant]
		if !isTied || !isFloat32(m.old("y")) {
			return nil
		}
		return m.Op(ops.TiedRows{Product: product}, m.get("table"), m.get("ids"))
	}}})
}
