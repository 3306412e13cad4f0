package exec

import (
	"time"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// Step describes one step of a plan.
type Step struct {
	Op     string `json:"op"`
	Kernel string `json:"kernel"`
	Origin string `json:"origin"`
	// Fallback says that the CPU does the work because the device has no kernel for it.
	Fallback bool `json:"fallback,omitempty"`
	// Node is the graph's node that the step is or is part of, or nil for a copy
	// between the host and a device. Output is the step's first.
	Node   *graph.Node  `json:"-"`
	Output *graph.Value `json:"-"`
}

// Event is one step of one run.
type Event struct {
	Step
	Index    int
	Start    time.Time
	Duration time.Duration
	Shape    string // of the first output
	Flops    float64
}

// Steps describes the steps that stand for the graph's nodes, in order. On the host
// there is one for each.
func (p *Plan) Steps() []Step {
	steps := make([]Step, len(p.steps)-p.outputs)
	for i := range steps {
		steps[i] = p.steps[i].describe()
	}
	return steps
}

func (s *step) describe() Step {
	d := Step{
		Op: graph.OpName(s.op), Kernel: "view or copy", Origin: s.origin,
		Fallback: s.fallsBack, Node: s.node, Output: s.output,
	}
	switch {
	case s.kernel != nil:
		d.Kernel = s.kernel.Name
	case s.crosses && s.remote:
		d.Op = "ToDevice"
	case s.crosses:
		d.Op = "ToHost"
	}
	if s.fallsBack {
		d.Kernel += ", on the CPU"
	}
	return d
}

func (b *boundStep) event(s *step, index int, start time.Time) Event {
	e := Event{Duration: time.Since(start), Step: s.describe(), Index: index, Start: start}
	e.Shape = b.call.Out[0].Type().String()
	e.Flops = ops.Flops(s.op, &b.call)
	if variant, ok := b.runner.(interface{ Variant() string }); ok {
		e.Kernel = variant.Variant()
	} else if b.runner == nil {
		e.Kernel = "copy"
	}
	return e
}
