package exec

import (
	"slices"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
)

// A run's budget covers its arena, its new outputs, the memory that steps make for
// themselves, and the same of every body that is running inside it.

// retainedShare is the part of the budget that the arenas of idle bodies may keep for their next runs.
const retainedShare = 16

// beginAccount charges a run with what the frame has kept. With no room for that, it starts afresh.
func (f *Frame) beginAccount(account *memory.Account) {
	f.spare.Forget()
	f.spare = nil
	f.loose, f.results = 0, 0
	if f.workspace.Meter.Begin(account) != nil {
		f.shed()
	}
}

// shed lets go of all the memory that the frame keeps between runs.
func (f *Frame) shed() {
	f.Close()
	f.workspace.DropScratch()
}

// endAccount leaves the results on the run's account, and the frame as a spare of its pool.
func (f *Frame) endAccount() {
	meter := &f.workspace.Meter
	if !meter.Charging() {
		return
	}
	results := f.results + f.loose
	pinned := results // kernels point at the tensors of their last run
	for i := range f.plan.inputs {
		// One that is also an output lives on in its owner's hands, and on that account.
		input := storageOf(&f.In[i])
		if !slices.ContainsFunc(f.Out, func(out graph.Array) bool { return input.startsWith(storageOf(&out)) }) {
			pinned += f.values[i].Footprint()
		}
	}
	if meter.Oversized() {
		f.shed()
		meter.Shrink(results)
	}
	f.spare = meter.End(results, pinned, f.evict)
}

// count holds the frame, with those around it, and some bytes more, to the budget. It comes before allocating.
func (f *Frame) count(what string, more int) {
	meter := &f.workspace.Meter
	meter.InUse = f.outside + f.arena.top + f.loose + f.results + more
	if err := f.workspace.Budget.Check(meter.InUse); err != nil {
		graph.Failf("%s %w", what, err)
	}
	graph.Check(meter.Cover(f.arena.outgrown))
}

// countOutputs takes in the new outputs that are bound so far.
func (f *Frame) countOutputs(bound int) {
	f.results = 0
	outputs := 0
	for i := range f.Out {
		slot := f.plan.firstResult() + i
		v := &f.values[slot]
		if f.plan.slots[slot].producer < bound && !f.given(i) && !v.remote && v.own.loose == 0 {
			outputs = min(outputs+v.span, int(f.workspace.Budget)+1) // the sum must not overflow
		}
	}
	f.count("the run, with its outputs,", outputs)
	f.results = outputs
}

// runInside runs the frame of a body or a decomposition, within a step that holds some bytes of its own.
func (f *Frame) runInside(held int) {
	meter := &f.workspace.Meter
	around := meter.InUse
	f.outside = around + held
	meter.Retained -= f.retained
	f.retained = 0
	defer func() {
		meter.InUse = around
		f.retained = f.arena.size
		meter.Retained += f.retained
	}()
	f.run()
}

// rest follows the last of a step's calls of runInside. It returns the frame, or nil if there is no room to keep it.
func (f *Frame) rest() *Frame {
	pinned := f.loose // its kernels point at the tensors of their last run
	for _, a := range slices.Concat(f.In, f.Out) {
		pinned += a.Footprint()
	}
	f.retained += pinned
	f.workspace.Meter.Retained += pinned
	if f.workspace.Meter.Retained <= int(f.workspace.Budget)/retainedShare {
		return f
	}
	f.Close()
	return nil
}

// holdLoose takes in the outputs of a step that gave them their memory.
func (f *Frame) holdLoose(s *step) {
	for _, slot := range s.out {
		v := &f.values[slot]
		v.adopt(v.Array)
		v.own.loose = v.Footprint()
		f.loose += v.own.loose
	}
	f.count("the run", 0)
}

// dropLoose lets go of such memory once a step has been the last to read it.
func (f *Frame) dropLoose(s *step) {
	if f.loose == 0 {
		return
	}
	for _, slot := range s.frees {
		v := &f.values[slot]
		if b := v.block; b != nil && b.loose > 0 {
			v.Bytes = nil
			v.Strings = nil
			v.Items = nil
			if b.last == f.current {
				f.loose -= b.loose
				f.workspace.Meter.InUse -= b.loose
				b.loose = 0
				b.memory = storage{}
			}
		}
	}
}
