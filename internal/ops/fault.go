package ops

import "github.com/skiff/skiff/internal/graph"

// Fault fails when it is run. It stands for a branch that cannot be built, in a
// model that may never take it.
type Fault struct {
	Reason string
	Types  []graph.Type // of the outputs that it never gives
}

func (Fault) sizing() {}

func (Fault) opaque() {}

func (o Fault) Infer(r *graph.Rule) { r.Out = append(r.Out, o.Types...) }

func (o Fault) Run(*Call) { graph.Failf("%s", o.Reason) }
