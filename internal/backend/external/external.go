// Package external is the back end of a place that a program adds from outside.
//
// Such a place has kernels for some of Paddle's operators, added with op.AddKernel. The
// compiler groups the nodes that those can compute, and the CPU does all the rest.
package external

import (
	"slices"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Backend returns that of a place whose driver brings none.
func Backend(place device.Place) *backend.Backend {
	b := *cpu.Backend()
	b.Place = place
	b.Host = b.Host.Clone()
	backend.Add[ops.Group](b.Host, groupKernel, backend.AnyType)
	b.Offloads = func(n *graph.Node) (operands []int, ok bool) {
		c, ok := findCall(n, place.Kind)
		return c.operands(), ok
	}
	return &b
}

// findCall returns the first way to spell a node that a kind of place has a kernel for.
func findCall(n *graph.Node, kind device.Kind) (call, bool) {
	isUnfit := func(v *graph.Value) bool { return !v.Ranked || !graph.CanBeRemote(v.Kind, v.DType) }
	if len(n.In) == 0 || slices.ContainsFunc(n.In, isUnfit) || slices.ContainsFunc(n.Out, isUnfit) {
		return call{}, false
	}
	// Arithmetic on a few integers is mostly on shapes, which the host needs.
	if y := n.Out[0]; y.DType == tensor.Int64 && y.Rank() <= 1 && graph.Int(graph.MaxElems).AtLeast(y.Size()) {
		return call{}, false
	}
	for _, c := range spellings(n) {
		c.kernel = backend.Named(c.operator, kind, n.In[c.operands()[0]].DType)
		if c.kernel != nil {
			return c, true
		}
	}
	return call{}, false
}
