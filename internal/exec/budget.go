package exec

import "github.com/skiff/skiff/internal/graph"

// The arena holds itself to the budget. What follows adds the run's other memory.

// checkOutputs holds the new outputs that are bound so far, and all else, to the budget.
func (f *Frame) checkOutputs(bound int) {
	size := f.arena.top + f.loose
	for i := range f.Out {
		slot := f.plan.firstResult() + i
		if v := &f.values[slot]; f.plan.slots[slot].producer < bound && !f.given(i) && !v.remote && v.own.loose == 0 {
			size += v.span
			if err := f.workspace.Budget.Check(size); err != nil {
				graph.Failf("the run, with its outputs, %w", err)
			}
		}
	}
}

// holdLoose takes in the outputs of a step that gave them their memory.
func (f *Frame) holdLoose(s *step) {
	for _, slot := range s.out {
		v := &f.values[slot]
		v.adopt(v.Array)
		v.own.loose = v.Footprint()
		f.loose += v.own.loose
	}
	if err := f.workspace.Budget.Check(f.arena.top + f.loose); err != nil {
		graph.Failf("the run %w", err)
	}
}

// dropLoose lets go of such memory once a step has been the last to read it.
func (f *Frame) dropLoose(s *step) {
	if f.loose == 0 {
		return
	}
	for _, slot := range s.frees {
		v := &f.values[slot]
		if b := v.block; b != nil && b.loose > 0 {
			v.Bytes, v.Strings, v.Items = nil, nil, nil
			if b.last == f.current {
				f.loose, b.loose, b.memory = f.loose-b.loose, 0, storage{}
			}
		}
	}
}
