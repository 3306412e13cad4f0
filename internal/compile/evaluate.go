package compile

import (
	"context"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/exec"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// leastTunedBytes is the size of a result from which planning a node costs less than its plain kernel would.
const leastTunedBytes = 64 << 10

// foldsTuned reports whether a node of constants is one for the host's tuned kernels. DeBERTa has such nodes:
// each layer multiplies one normalised table by its weights, which would take the plain kernel seconds.
func (c *folder) foldsTuned(n *graph.Node) bool {
	switch n.Op.(type) {
	case ops.MatMul, ops.Norm:
		return c.host != nil && isFloat32(n.Out[0]) && n.Out[0].Static() && c.bytes(n.Out[0]) >= leastTunedBytes
	}
	return false
}

// compute returns the outputs of a node of constants.
func (c *folder) compute(n *graph.Node) []*graph.Array {
	in := make([]*graph.Array, len(n.In))
	for i, v := range n.In {
		in[i] = v.Constant.Load(c.budget)
	}
	if !c.foldsTuned(n) {
		return ops.Evaluate(n.Op, in, c.budget)
	}
	var scope graph.Scope
	inputs := make([]value, len(in))
	for i, a := range in {
		inputs[i] = scope.Input("", a.Type())
	}
	result := graph.NewNode(n.Origin, n.Op, inputs...).Out[0]
	config := exec.Config{Backend: c.host, Precision: device.High, Threads: 1, Budget: c.budget}
	plan, err := exec.NewPlan(graph.New(inputs, []graph.Output{{Value: result}}), config)
	graph.Check(err)
	defer plan.Close()
	frame := plan.Acquire()
	defer plan.Release(frame)
	for i, a := range in {
		frame.In[i] = *a
	}
	graph.Check(frame.Run(context.Background()))
	return []*graph.Array{new(frame.Out[0])}
}
