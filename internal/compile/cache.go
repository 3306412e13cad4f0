package compile

import (
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// narrowCache gives a KV cache 16 bits if products take their inputs in 8, beside which that loses nothing.
// It changes the types of the graph's inputs and outputs that are pages.
func narrowCache(g *graph.Graph) *graph.Graph {
	if !slices.ContainsFunc(g.Nodes, roundsInputToBytes) {
		return g
	}
	var w graph.Rewriter
	for _, n := range g.Nodes {
		if _, writes := n.Op.(ops.WritePages); writes && slices.Contains(g.Inputs, n.In[0]) && isFloat32(n.In[0]) {
			pages := n.In[0]
			w.Replace(pages, &graph.Value{Name: pages.Name, Type: graph.TensorType(tensor.Float16, pages.Dims...)})
		}
	}
	w.Walk(g, func(*graph.Node) []value { return nil })
	return w.Graph(g)
}

func roundsInputToBytes(n *graph.Node) bool {
	fused, _ := ops.AsFused(n.Op)
	product, _ := fused.Core.(ops.EncodedProduct)
	return product.Arithmetic.Input == tensor.Int8
}
