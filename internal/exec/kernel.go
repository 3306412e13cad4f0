package exec

import (
	"slices"

	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// chooseKernel returns the best way to compute a node in host memory, or nil if it
// only moves data.
func chooseKernel(n *graph.Node, config Config, setup *backend.Setup) *backend.Kernel {
	if k := config.Backend.Host.Kernel(n, setup); k != nil {
		if group, ok := n.Op.(ops.Group); ok {
			return orDecomposed(*k, group, config)
		}
		return k
	}
	if custom, ok := n.Op.(ops.Custom); ok {
		if k := config.Backend.CustomKernel(n, custom); k != nil {
			return k
		}
	}
	switch op := n.Op.(type) {
	case ops.Viewer, ops.Concat:
		return nil
	case ops.Nested:
		return controlKernel(op, config, setup)
	case ops.Composite:
		if config.Backend.KeepsValues() {
			config.Backend = config.Backend.OnHost()
		}
		newRunner := func() backend.Runner { return &decomposed{op: op, config: config} }
		return &backend.Kernel{Name: "decomposed", New: newRunner}
	case ops.Updater:
		newRunner := func() backend.Runner { return plain{op} }
		return &backend.Kernel{Name: "plain", Aliases: backend.UpdatesFirstInput, New: newRunner}
	case ops.Plain:
		return &backend.Kernel{Name: "plain", New: func() backend.Runner { return plain{op} }}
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
	sameDims := func(a, b graph.Type) bool { return slices.Equal(a.Dims, b.Dims) }
	if d.frame != nil && slices.EqualFunc(d.types, c.Rule.In, sameDims) {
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
	plan := newPlan(graph.New(inputs, outputs), d.config, d.config.newSetup())
	d.frame = plan.newFrame(c.Workspace)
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

// orDecomposed has the CPU compute a group on the runs that its own kernel declines.
func orDecomposed(k backend.Kernel, group ops.Group, config Config) *backend.Kernel {
	config.Backend = config.Backend.OnHost()
	newOwn := k.New
	k.New = func() backend.Runner {
		return &declinable{Decliner: newOwn().(backend.Decliner), fallback: decomposed{op: group, config: config}}
	}
	return &k
}

type declinable struct {
	backend.Decliner
	fallback decomposed
}

func (d *declinable) Run(c *ops.Call) {
	d.Decliner.Run(c)
	if d.Declined() {
		d.fallback.Bind(c)
		d.fallback.Run(c)
	}
}

func (d *declinable) close() { d.fallback.close() }
