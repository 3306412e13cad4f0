package exec

import (
	"slices"

	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// placement decides which nodes of a graph run on a device, and how.
type placement struct {
	config Config
	setup  *backend.Setup
	// shapes holds the small values that the host has before the device does any work.
	shapes map[*graph.Value]bool
	routes map[*graph.Node]*route
}

// route is how a node runs on the device: by a kernel, by other nodes that give
// its outputs, or else by moving data.
type route struct {
	kernel  *backend.Kernel
	parts   []*graph.Node
	outputs []*graph.Value
}

func newPlacement(g *graph.Graph, config Config, setup *backend.Setup) *placement {
	p := &placement{config: config, setup: setup, shapes: map[*graph.Value]bool{}, routes: map[*graph.Node]*route{}}
	for _, v := range g.Inputs {
		p.shapes[v] = !config.Resident && isSmall(v) && !v.DType.IsFloat()
	}
	return p
}

func isSmall(v *graph.Value) bool {
	size := v.Size()
	return size.IsConst() && size.Int() <= graph.MaxElems
}

// isShapeArithmetic reports whether a node is better left on the host, where
// shape rules can read its result. It is asked of producers first.
func (p *placement) isShapeArithmetic(n *graph.Node) bool {
	_, measures := n.Op.(ops.Measuring)
	needsDevice := func(v *graph.Value) bool { return !p.shapes[v] && (v.Constant == nil || !isSmall(v)) }
	isLarge := func(v *graph.Value) bool { return !isSmall(v) }
	if !measures && (slices.ContainsFunc(n.In, needsDevice) || slices.ContainsFunc(n.Out, isLarge)) {
		return false
	}
	for _, v := range n.Out {
		p.shapes[v] = true
	}
	return true
}

// route returns nil for a node that runs on the host.
func (p *placement) route(n *graph.Node) *route {
	r, known := p.routes[n]
	if !known && !p.isShapeArithmetic(n) {
		r = p.find(n)
		p.routes[n] = r
	}
	return r
}

func (p *placement) find(n *graph.Node) *route {
	staysOnHost := func(v *graph.Value) bool { return !graph.CanBeRemote(v.Kind, v.DType) }
	if slices.ContainsFunc(n.In, staysOnHost) || slices.ContainsFunc(n.Out, staysOnHost) {
		return nil
	}
	if k := p.config.Backend.Device.Kernel(n, p.setup); k != nil {
		return &route{kernel: k}
	}
	if custom, ok := n.Op.(ops.Custom); ok && p.config.Backend.CustomKernel(n, custom) != nil {
		return nil
	}
	switch op := n.Op.(type) {
	case ops.Viewer, ops.Concat:
		return &route{}
	case ops.Composite:
		return p.decompose(n, op)
	}
	return nil
}

// decompose gives up if any part would be computed on the host, whose own kernel
// for the whole is then the faster.
func (p *placement) decompose(n *graph.Node, op ops.Composite) *route {
	if slices.ContainsFunc(n.In, func(v *graph.Value) bool { return !v.Ranked }) {
		return nil
	}
	r := &route{outputs: op.Expand(&ops.Builder{Origin: n.Origin}, n.In)}
	r.parts = graph.Between(n.In, r.outputs)
	for _, part := range r.parts {
		if p.route(part) == nil && !p.shapes[part.Out[0]] {
			return nil
		}
	}
	return r
}
