package ops_test

import (
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

var _ = table(func() []testCase {
	var b ops.Builder
	vector := func() ops.Value { return new(graph.Scope).Input("", graph.TensorType(tensor.Float32, graph.Unknown)) }
	x, y := vector(), vector()
	sum := b.Add(x, y)
	product := b.Mul(sum, x)
	group, _ := ops.NewGroup([]*graph.Node{sum.Node, product.Node}, []ops.Value{product, sum})
	return []testCase{
		gives(group, in{f32(1, 2), f32(10)}, f32(11, 24), f32(11, 12)),
		refuses(group, in{f32(1, 2), f32(1, 2, 3)}, "do not broadcast"),
		refuses(group, in{f32(1)}, "wrong number of inputs"),
	}
})
