package ops_test

import (
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

var _ = table(func() []testCase {
	link := func(op graph.Op, args ...int) ops.Link { return ops.Link{Op: op, Args: args} }
	chain := func(dtype tensor.DType, links ...ops.Link) ops.Chain {
		links[len(links)-1].DType = dtype
		return ops.Chain{Links: links}
	}
	gated := chain(tensor.Float32, link(ops.Sub, 0, 1), link(ops.Relu, 2), link(ops.Mul, 3, 0)) // relu(x - y)·x
	lesser := chain(tensor.Float32, link(ops.Less, 0, 1), link(ops.Where{}, 2, 0, 1))
	halved := chain(tensor.Float16, link(ops.Div, 0, 1), link(ops.Cast{To: tensor.Float16}, 2))
	return []testCase{
		gives(gated, in{f32(2, 5).as(2, 1), f32(1, 3)}, f32(2, 0, 20, 10).as(2, 2)),
		gives(gated, in{ramp(0, 2), f32(1, 3)}, ramp(0, 2)),
		gives(lesser, in{f32(1, 5, nan), f32(3).as()}, f32(1, 3, 3)),
		gives(halved, in{f32(1, 3), f32(2)}, f16(0.5, 1.5)),
		refuses(gated, in{ramp(2), ramp(3)}, "do not broadcast"),
		refuses(gated, in{f32(1), i32(1)}, "element types float32 and int32 differ"),
		refuses(gated, in{}, "wrong number of inputs: 0"),
	}
})
