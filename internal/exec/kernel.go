package exec

import (
	"slices"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// chooseKernel returns the best way to compute a node in host memory, or nil if it
// only moves data.
func chooseKernel(n *graph.Node, config Config, setup *ops.Setup) *ops.Kernel {
	if k := ops.Tuned(n, config.hostKind(), setup); k != nil {
		return k
	}
	if custom, ok := n.Op.(ops.Custom); ok {
		if k := custom.Kernel(n, config.Place); k != nil {
			return k
		}
	}
	switch op := n.Op.(type) {
	case ops.Viewer, ops.Concat:
		return nil
	case ops.Nested:
		return controlKernel(op, config, setup)
	case ops.Composite:
		if ops.Accelerated(config.Place) {
			config.Place = device.CPU
		}
		return &ops.Kernel{Name: "decomposed", New: func() ops.Runner { return &decomposed{op: op, config: config} }}
	case ops.Plain:
		return &ops.Kernel{Name: "plain", New: func() ops.Runner { return plain{op} }}
	}
	graph.Failf("no kernel for %s", graph.OpName(n.Op))
	return nil
}

type plain struct{ ops.Plain }

func (plain) Bind(*ops.Call) {}

// decomposed runs a composite by its definition, which it expands for the
// shapes at hand, since ranks may not be known sooner.
type decomposed struct {
	op     ops.Composite
	config Config
	types  []graph.Type
	frame  *Frame
}

func (d *decomposed) Bind(c *ops.Call) {
	if d.frame != nil && slices.EqualFunc(d.types, c.Rule.In, func(a, b graph.Type) bool { return slices.Equal(a.Dims, b.Dims) }) {
		return
	}
	d.close()
	var scope graph.Scope
	var inputs []*graph.Value
	for _, t := range c.Rule.In {
		inputs = append(inputs, scope.Input("", t))
	}
	var outputs []graph.Output
	for _, v := range d.op.Expand(&ops.Builder{}, inputs) {
		outputs = append(outputs, graph.Output{Value: v})
	}
	d.frame = newPlan(graph.New(inputs, outputs), d.config, d.config.setup()).newFrame(c.Workspace)
	d.types = slices.Clone(c.Rule.In)
}

func (d *decomposed) Run(c *ops.Call) {
	for i, a := range c.In {
		d.frame.In[i] = *a
	}
	for i, a := range c.Out {
		d.frame.Out[i] = *a
	}
	d.frame.runInside(0)
}

func (d *decomposed) close() {
	if d.frame != nil {
		d.frame.Close()
	}
}
