package gpu

import (
	"context"
	"math"

	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// selfCheck compares with the plain kernels a few that between them use tiles,
// shared memory, barriers, the maths library and the vendor's products.
func (u *unit) selfCheck() (err error) {
	defer graph.Catch(&err)
	waves := func(dims ...int) *graph.Array {
		data := make([]float32, graph.Size(dims))
		for i := range data {
			data[i] = float32(math.Sin(float64(i * i % 997)))
		}
		return graph.ArrayOf(data, dims...)
	}
	u.compare(ops.Unary{Fn: ops.Gelu}, waves(300))
	u.compare(ops.Reduce{Fn: ops.Sum}, waves(2000))
	u.compare(ops.MatMul{}, waves(67, 35), waves(35, 70))
	return nil
}

func (u *unit) compare(op graph.Op, in ...*graph.Array) {
	defer graph.Blame(func() string { return graph.OpName(op) })
	budget := memory.DefaultBudget()
	workspace := u.backend.NewWorkspace(1, budget)
	workspace.Context = context.Background()
	want := ops.Evaluate(op, in, budget)[0]
	owner := &queue{unit: u} // of the operands, which outlast the step
	defer owner.endStep()
	y := owner.scratch(want.DType, want.Dims...)
	c := &ops.Call{Out: []*graph.Array{y}, Workspace: workspace}
	var values []*graph.Value
	for _, a := range in {
		x := owner.upload(a)
		c.In = append(c.In, x)
		c.Rule.In = append(c.Rule.In, a.Type())
		values = append(values, &graph.Value{Type: a.Type()})
	}
	u.backend.Device.Kernel(graph.NewNode("", op, values...), &backend.Setup{Budget: budget}).New().Run(c)
	got := graph.NewArray(want.DType, want.Dims, budget)
	graph.Check(u.Download(c.Context, got.Bytes, y.Remote.Buffer))
	for i, x := range want.Floats() {
		if found := got.Floats()[i]; !(math.Abs(float64(found-x)) <= 1e-4*max(math.Abs(float64(x)), 1)) {
			graph.Failf("element %d is %v, but the CPU gives %v", i, found, x)
		}
	}
}
